"""A real Redis Sentinel, with a real failover, with and without TLS."""

import asyncio
from contextlib import ExitStack, suppress
from types import SimpleNamespace

import httpx
import pytest
import redis
from kombu.exceptions import OperationalError

from pbig.errors import PbigError, UnavailableError
from pbig.jobs.broker import RUN_JOB, BrokerSettings, celery_app
from pbig.store import interface as op
from pbig.store.redis import RedisStore
from tests.support.certificates import issue
from tests.support.client import Session, assert_problem
from tests.support.crowd import Crowd
from tests.support.processes import Process, Redis, Service, eventually, free_port, operator

PASSWORD = "a/secret@here"
with_tls = pytest.mark.parametrize("cluster", ["tls"], indirect=True)


@pytest.fixture
def cluster(request, tmp_path):
    """With TLS, the Sentinel takes nothing else, and names only the servers' TLS ports."""
    files = issue(tmp_path / "tls", "127.0.0.1") if hasattr(request, "param") else {}
    ca = files.get("tls_ca")

    def listening(port):
        if not files:
            return ["--port", port]
        return [
            *("--tls-port", port, "--tls-replication", "yes", "--tls-auth-clients", "no"),
            *("--tls-cert-file", files["tls_certificate"], "--tls-key-file", files["tls_key"]),
            *("--tls-ca-cert-file", ca),
        ]

    with ExitStack() as stack:

        def server(name, *options):
            options += ("--masterauth", PASSWORD, "--repl-diskless-sync-delay", 0)
            options += tuple(listening(free_port())) if files else ()
            return stack.enter_context(Redis(tmp_path / name, *options, password=PASSWORD))

        primary = server("primary")
        address = ("127.0.0.1", primary.client.config_get()["tls-port" if files else "port"])
        replicas = [server(name, "--replicaof", *address) for name in "ab"]
        confirming = primary.client.pipeline(transaction=False)
        eventually(lambda: confirming.incr("a").wait(2, 100).execute()[1] == 2)
        (config := tmp_path / "sentinel.conf").write_text(
            f"bind 127.0.0.1\nport 0\nrequirepass {PASSWORD}\n"
            f"sentinel monitor main {' '.join(address)} 1\n"
            f"sentinel auth-pass main {PASSWORD}\n"
            "sentinel down-after-milliseconds main 1500\nsentinel failover-timeout main 5000\n"
        )
        command = ["redis-server", config, *listening(port := free_port()), "--sentinel"]
        stack.enter_context(Process(command, tmp_path, "sentinel"))
        sentinel = redis.Redis("127.0.0.1", port, password=PASSWORD, ssl=bool(ca), ssl_ca_certs=ca)
        eventually(lambda: len(sentinel.sentinel_slaves("main")) == 2)
        hosts = f"127.0.0.1:{free_port()},127.0.0.1:{port}"  # The first is down.
        url = f"{'rediss' if ca else 'redis'}+sentinel://:a%2Fsecret%40here@{hosts}/main/0"
        yield SimpleNamespace(primary=primary, replicas=replicas, sentinel=sentinel, url=url, ca=ca)


@with_tls
def test_a_failover_loses_no_acknowledged_answer_and_jobs_go_on(cluster, start_orchestrator, home):
    settings = {"redis_url": cluster.url, "redis_ca": cluster.ca}
    with start_orchestrator(**settings) as service, Service("worker", home, **settings) as worker:
        with Crowd([service.url]) as crowd:
            worker.ready()
            crowd.goes_on()
            cluster.primary.kill()
            crowd.goes_on(4)
        assert sorted(r.client.info()["role"] for r in cluster.replicas) == ["master", "slave"]

        job = {"kind": "maml", "model": "faces", "person": {"judge": "colour"}, "galleries": 1}
        with operator(service.url) as http:
            id = http.post("/v1/jobs", json=job).json()["id"]
            eventually(lambda: http.get(f"/v1/jobs/{id}").json()["attempt"])


async def test_a_planned_failover_loses_no_acknowledged_write(cluster):
    """The old primary lives on, and for a moment keeps the replica that wasn't promoted."""
    store, acknowledged = await RedisStore.open(cluster.url), []

    async def write_until(condition):
        async with asyncio.timeout(60):
            while not condition():
                with suppress(UnavailableError):
                    await store.commit([op.Append("log", entry := b"%d" % len(acknowledged))])
                    acknowledged.append(entry)
                await asyncio.sleep(0.01)

    await write_until(lambda: len(acknowledged) == 10)
    cluster.sentinel.execute_command("SENTINEL FAILOVER", "main")
    await write_until(
        lambda: cluster.sentinel.sentinel_master("main")["port"] != cluster.primary.port
    )
    goal = len(acknowledged) + 10
    await write_until(lambda: len(acknowledged) == goal)
    (primary,) = [r for r in cluster.replicas if r.client.info()["role"] == "master"]
    assert set(primary.client.lrange("pbig:log:log", 0, -1)) == set(acknowledged)
    await store.close()


async def test_a_replicas_death_fails_no_write(cluster):
    store = await RedisStore.open(cluster.url)
    await store.check()
    cluster.replicas[0].kill()
    assert await store.commit([op.Append("log", b"a")])
    assert cluster.replicas[1].client.llen("pbig:log:log") == 1
    await store.close()


@with_tls
def test_sentinels_are_verified_by_the_store_and_the_broker(cluster, tmp_path):
    stranger = issue(tmp_path / "stranger", "127.0.0.1")["tls_ca"]
    with pytest.raises(UnavailableError, match="certificate verify failed") as refused:
        asyncio.run(RedisStore.open(cluster.url, stranger))
    assert "secret" not in str(refused.value)
    broker = celery_app(BrokerSettings(redis_url=cluster.url, redis_ca=stranger))
    with broker.connection_for_write() as connection:
        with pytest.raises(OperationalError, match="certificate verify failed") as refused:
            connection.ensure_connection(max_retries=0)
    assert "secret" not in str(refused.value)


def test_the_broker_finds_the_primary_and_the_store_wants_its_file(cluster):
    celery_app(BrokerSettings(redis_url=cluster.url)).send_task(RUN_JOB, ["a"])
    assert cluster.primary.client.llen("pbig-jobs") == 1
    cluster.primary.client.config_set("appendonly", "no")
    with pytest.raises(PbigError, match=r"appendonly yes.*PBIG_REDIS_REPLICAS=1"):
        asyncio.run(RedisStore.open(cluster.url))


def test_no_answer_is_acknowledged_until_a_replica_has_it(cluster, start_orchestrator):
    with (
        start_orchestrator(redis_url=cluster.url) as service,
        httpx.Client(base_url=service.url, timeout=60) as http,
    ):
        session = Session(http)
        done = {"query_id": session.view["query"]["id"], "choice": 0}
        new = {"query_id": session.answer(0)["query"]["id"], "choice": 1}
        with cluster.replicas[0].frozen(), cluster.replicas[1].frozen():
            for answer in (done, new, new):
                assert_problem(session.post("/answers", **answer), 503, "no replica has the write")
        assert eventually(lambda: session.post("/answers", **new).json().get("answers")) == 2
