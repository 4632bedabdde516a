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
        (("--maxmemory-policy", "allkeys-lru"), "maxmemory-policy noeviction"),
    ],
)
async def test_a_redis_that_could_lose_answers_is_refused(tmp_path, options, advice):
    with Redis(tmp_path, *options) as server, pytest.raises(PbigError, match=advice):
        await RedisStore.open(server.url)


@pytest.mark.parametrize("url", ["redis://:hunter2@127.0.0.1:{}", "127.0.0.1:{}/hunter2"])
async def test_a_wrong_redis_url_is_explained_without_its_password(url):
    with pytest.raises(PbigError, match="Redis") as refusal:
        await RedisStore.open(url.format(free_port()))
    assert "hunter2" not in str(refusal.value)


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
