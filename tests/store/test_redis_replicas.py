"""A managed Redis: one address, no append-only file, no CONFIG, and a replica that takes over."""

import asyncio
import time
from types import SimpleNamespace

import pytest
from structlog.testing import capture_logs

from pbig.errors import PbigError, UnavailableError
from pbig.jobs.broker import BrokerSettings, celery_app
from pbig.store import interface as op
from pbig.store import redis_replication
from pbig.store.redis import RedisStore
from tests.store.servers import Endpoint, Valkey
from tests.support.client import Session, assert_problem
from tests.support.processes import Redis, Service, eventually, operator

AT_ONCE = ("--repl-diskless-sync-delay", 0)
NO_FILE = ("--appendonly", "no", *AT_ONCE, "--repl-diskless-load", "swapdb")
MANAGED = (*NO_FILE, "--rename-command", "CONFIG", "")


def follow(replica, primary, replicas=1):
    replica.client.replicaof("127.0.0.1", primary.port)
    eventually(lambda: replica.client.info()["master_link_status"] == "up")
    confirming = primary.client.pipeline(transaction=False)
    eventually(lambda: confirming.incr("a").wait(replicas, 100).execute()[1] == replicas)


def promote(managed):
    managed.replica.client.replicaof("NO", "ONE")
    managed.endpoint.target = managed.replica


@pytest.fixture
async def managed(request, tmp_path):
    kind, options = getattr(request, "param", (Redis, MANAGED))
    with kind(tmp_path / "a", *options) as primary, kind(tmp_path / "b", *options) as replica:
        follow(replica, primary)
        async with Endpoint(primary).listening() as endpoint:
            store = await RedisStore.open(endpoint.url, replicas=1)
            yield SimpleNamespace(primary=primary, replica=replica, endpoint=endpoint, store=store)
            await store.close()


def test_only_replicas_that_were_asked_for_stand_in_for_a_file(tmp_path):
    with Redis(tmp_path / "plain", *MANAGED) as server:
        for replicas in (None, 0):
            with pytest.raises(PbigError, match=r"appendonly yes.*PBIG_REDIS_REPLICAS=1"):
                asyncio.run(RedisStore.open(server.url, replicas=replicas, appendfsync="always"))
    with Redis(tmp_path / "evicting", *MANAGED, "--maxmemory-policy", "volatile-lru") as server:
        with pytest.raises(PbigError, match=r"Set: maxmemory-policy noeviction$"):
            asyncio.run(RedisStore.open(server.url, replicas=1))


@pytest.mark.parametrize(
    "managed", [(Redis, MANAGED), (Valkey, MANAGED)], ids=["redis", "valkey"], indirect=True
)
async def test_acknowledged_writes_survive_the_primarys_death(managed, monkeypatch):
    store, acknowledged = managed.store, {f"log{i}": [] for i in range(20)}

    async def write(key, entries):
        while True:
            entry = b"%d" % len(entries)
            assert await store.commit([op.Append(key, entry)], [op.LogLength(key, len(entries))])
            entries.append(entry)
            if key == "log0" and len(entries) == 20:
                managed.primary.kill()

    writers = (write(*log) for log in acknowledged.items())
    for ending in await asyncio.gather(*writers, return_exceptions=True):
        assert isinstance(ending, UnavailableError)
    promote(managed)
    for key, entries in acknowledged.items():
        assert len(entries) >= 19
        assert await store.read_log(key) in (entries, [*entries, b"%d" % len(entries)])

    with monkeypatch.context() as patch:  # The new primary has no replica yet.
        patch.setattr(redis_replication, "_WAIT_MILLISECONDS", 20)
        for call in (store.commit([op.Put("new", b"")]), store.confirm([]), store.check()):
            with pytest.raises(UnavailableError, match="no replica has the write"):
                await call
    follow(managed.primary.start(), managed.replica)
    assert await store.confirm([op.RecordIs("new", b"")])
    assert managed.primary.client.exists("pbig:record:new")


async def test_a_primary_that_restarts_empty_is_not_used(managed):
    store = managed.store
    await store.commit([op.Append("log", b"a")])
    managed.replica.client.replicaof("NO", "ONE")  # Or it would copy the empty primary.
    managed.primary.kill()
    managed.primary.start()
    with pytest.raises(UnavailableError, match="has lost all"):
        await store.read_log("log")
    with pytest.raises(UnavailableError, match="has lost all"):
        await store.commit([op.Append("log", b"b")])
    assert managed.primary.client.dbsize() == 0
    promote(managed)
    assert await store.read_log("log") == [b"a"]


async def test_a_primary_that_lacks_the_newest_writes_is_used_and_reported(managed):
    store = managed.store
    await store.commit([op.Append("log", b"a")])
    managed.primary.client.save()
    await store.commit([op.Append("log", b"b")])
    managed.primary.kill()
    managed.primary.start()
    with capture_logs() as logs:
        assert await store.read_log("log") == [b"a"]
    assert [(log["log_level"], log["batches"]) for log in logs] == [("error", 1)]


async def test_a_replica_that_still_follows_the_old_primary_confirms_nothing(
    managed, tmp_path, monkeypatch
):
    store = managed.store
    with Redis(tmp_path / "c", *MANAGED) as other:
        follow(other, managed.primary, replicas=2)
        assert await store.commit([op.Append("log", b"a")])
        managed.replica.client.replicaof("NO", "ONE")
        monkeypatch.setattr(redis_replication, "_WAIT_MILLISECONDS", 300)
        with pytest.raises(UnavailableError, match="may be failing over"):
            await store.commit([op.Append("log", b"b")])
        monkeypatch.setattr(redis_replication, "_FAILOVER_SECONDS", 0)  # It has only left.
        assert await store.confirm([op.LogLength("log", 2)])


async def test_connections_leave_a_primary_that_has_become_a_replica(managed):
    store = managed.store
    await store.commit([op.Append("log", b"a")])
    promote(managed)
    follow(managed.primary, managed.replica)
    with pytest.raises(UnavailableError, match="ReadOnlyError"):
        await store.commit([op.Append("log", b"b")])
    assert await store.commit([op.Append("log", b"b")])
    with managed.primary.frozen():
        assert await store.read_log("log") == [b"a", b"b"]


@pytest.mark.parametrize("managed", [(Redis, NO_FILE)], ids=["with CONFIG"], indirect=True)
async def test_commits_share_a_wait_and_a_full_redis_still_takes_deletions(managed):
    store, client = managed.store, managed.primary.client
    client.config_resetstat()
    assert all(await asyncio.gather(*(store.commit([op.Append("log", b"")]) for _ in range(50))))
    assert client.info("commandstats")["cmdstat_wait"]["calls"] == 1

    client.config_set("maxmemory", 1)
    refused, deleted = await asyncio.gather(
        store.commit([op.Put("new", b"")]),
        store.commit([op.DeleteLog("log")]),
        return_exceptions=True,
    )
    assert (str(refused), deleted) == ("the store is full", True)
    assert not managed.replica.client.exists("pbig:log:log", "pbig:record:new")


async def test_jobs_reach_a_worker_through_the_new_primary(managed, tmp_path):
    broker = celery_app(BrokerSettings(redis_url=managed.endpoint.url))

    def deliver(server):
        broker.send_task("unknown to the worker, which only drops it")
        eventually(lambda: not server.client.llen("pbig-jobs"))

    def through_a_failover():
        with Service("worker", tmp_path, redis_url=managed.endpoint.url, redis_replicas=1):
            deliver(managed.primary)
            promote(managed)
            follow(managed.primary, managed.replica)
            deliver(managed.replica)

    await asyncio.to_thread(through_a_failover)


def test_nothing_is_refused_for_what_a_replaced_primary_lacks(tmp_path, start_orchestrator):
    with Redis(tmp_path / "a", *AT_ONCE) as old, Redis(tmp_path / "b", *AT_ONCE) as new:
        follow(new, old)
        with (
            start_orchestrator(redis_url=old.url, redis_replicas=1) as a,
            operator(a.url) as behind,
        ):
            session = Session(behind)
            assert_problem(session.post("/answers", query_id="q", choice=0), 404, "unknown query")
            new.client.replicaof("NO", "ONE")
            with start_orchestrator(redis_url=new.url) as b, operator(b.url) as session.http:
                session.answer(0)
                newcomer = Session(session.http)
            session.http = newcomer.http = behind
            query = session.view["query"]
            for reply in (
                session.post("/answers", query_id=query["id"], choice=0),
                behind.get(query["images"][0]),
                newcomer.get(),
            ):
                assert_problem(reply, 503, "the store is unavailable")


async def test_reads_from_before_a_new_connection_are_not_vouched_for(managed):
    await managed.store.commit([])
    await managed.store.require_fresh(before := time.monotonic())
    managed.endpoint.loses_replies = 1
    with pytest.raises(UnavailableError):
        await managed.store.commit([])
    with pytest.raises(UnavailableError, match="may have failed over"):
        await managed.store.require_fresh(before)
    await managed.store.require_fresh(time.monotonic())
