"""What is particular to Redis or to SQLite."""

import asyncio
import sqlite3
from contextlib import closing

import pytest

from pbig.errors import PbigError, UnavailableError
from pbig.store import interface as op
from pbig.store.redis import RedisStore
from pbig.store.sqlite import SqliteStore
from tests.support.processes import Redis, free_port


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        (("--appendonly", "no"), "appendonly yes"),
        (("--appendfsync", "everysec"), "appendfsync always"),
        (("--no-appendfsync-on-rewrite", "yes"), "no-appendfsync-on-rewrite no"),
        (("--rename-command", "CONFIG", ""), "PBIG_REDIS_APPENDFSYNC=always"),
        (("--maxmemory-policy", "allkeys-lru"), "maxmemory-policy noeviction"),
    ],
)
async def test_a_redis_that_could_lose_answers_is_refused(tmp_path, options, advice):
    with Redis(tmp_path, *options) as server, pytest.raises(PbigError, match=advice):
        await RedisStore.open(server.url)


async def test_an_operator_can_vouch_only_for_what_redis_hides(tmp_path):
    with Redis(tmp_path / "hidden", "--rename-command", "CONFIG", "") as server:
        store = await RedisStore.open(server.url, appendfsync="always")
        await store.check()
        await store.close()
    with Redis(tmp_path / "told", "--appendfsync", "everysec") as server:
        with pytest.raises(PbigError, match="appendfsync always"):
            await RedisStore.open(server.url, appendfsync="always")


async def test_nothing_is_acknowledged_while_redis_has_stopped_syncing(tmp_path):
    with Redis(tmp_path) as server:
        store = await RedisStore.open(server.url)
        server.client.config_set("appendfsync", "everysec")
        for call in (store.check(), store.commit([op.Append("log", b"a")]), store.confirm([])):
            with pytest.raises(UnavailableError, match="appendfsync always"):
                await call
        server.client.config_set("appendfsync", "always")
        await store.fullness()
        assert await store.commit([op.Append("log", b"a")])
        await store.close()


@pytest.mark.parametrize("url", ["redis://:hunter2@127.0.0.1:{}", "127.0.0.1:{}/hunter2"])
async def test_a_wrong_redis_url_is_explained_without_its_password(url):
    with pytest.raises(PbigError, match="Redis") as refusal:
        await RedisStore.open(url.format(free_port()))
    assert "hunter2" not in str(refusal.value)


async def test_a_redis_that_comes_back_without_syncing_takes_no_write(tmp_path):
    with Redis(tmp_path) as server:
        store = await RedisStore.open(server.url)
        await store.commit([op.Append("log", b"a")])
        server.client.config_set("appendfsync", "everysec")
        await asyncio.to_thread(server.client.client_kill_filter, _type="normal")
        with pytest.raises(UnavailableError, match="appendfsync always"):
            await store.commit([op.Append("log", b"b")])
        assert await store.read_log("log") == [b"a"]
        await store.close()


async def test_a_redis_restart_is_an_outage_and_no_loss(tmp_path):
    with Redis(tmp_path) as server:
        store = await RedisStore.open(server.url)
        await store.commit([op.Append("log", b"a")])
        server.kill()
        with pytest.raises(UnavailableError):
            await store.read_log("log")
        server.start()
        assert await store.read_log("log") == [b"a"]
        await store.close()


async def test_a_full_redis_refuses_a_commit_whole(tmp_path):
    with Redis(tmp_path) as server:
        store = await RedisStore.open(server.url)
        server.client.config_set("maxmemory", 1)
        with pytest.raises(UnavailableError):
            await store.commit([op.Append("log", b"a"), op.Put("record", b"b")])
        assert server.client.dbsize() == 0
        await store.close()


async def test_sqlite_keeps_no_bytes_of_a_deleted_log(tmp_path):
    def on_disk():
        return any(b"private answer" in file.read_bytes() for file in tmp_path.iterdir())

    store = SqliteStore.open(tmp_path / "store.sqlite3")
    await store.commit([op.Append("log", b"private answer")])
    assert on_disk()
    await store.commit([op.DeleteLog("log")])
    assert not on_disk()
    await store.close()


@pytest.mark.parametrize("restarts", [False, True])
async def test_a_reader_holds_up_no_erasure_and_only_delays_its_scrubbing(tmp_path, restarts):
    def on_disk():
        return any(b"private answer" in file.read_bytes() for file in tmp_path.iterdir())

    store = SqliteStore.open(path := tmp_path / "store.sqlite3")
    await store.commit([op.Append("log", b"private answer")])
    with closing(sqlite3.connect(path, isolation_level=None)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT count(*) FROM logs").fetchall()
        await asyncio.wait_for(store.commit([op.DeleteLog("log")]), 5)  # Half of the busy timeout.
        if restarts:
            await store.close()
            store = SqliteStore.open(path)
        reader.execute("COMMIT")
        await asyncio.sleep(0.6)
        await store.get("anything")
        assert not on_disk()
    await store.close()


async def test_many_can_create_one_sqlite_file_at_once(tmp_path):
    for attempt in range(20):
        path = tmp_path / f"{attempt}.sqlite3"
        stores = await asyncio.gather(
            *(asyncio.to_thread(SqliteStore.open, path) for _ in range(4))
        )
        assert [await store.increment("opened", 60) for store in stores] == [1, 2, 3, 4]
        for store in stores:
            await store.close()


def test_sqlite_refuses_a_newer_format(tmp_path):
    with closing(sqlite3.connect(tmp_path / "store.sqlite3")) as db:
        db.execute("PRAGMA user_version = 2")
    with pytest.raises(PbigError, match="newer pbig"):
        SqliteStore.open(tmp_path / "store.sqlite3")
