"""What Redis's store does with concurrent calls, and with connections that break."""

import asyncio

import pytest

from pbig.errors import UnavailableError
from pbig.store import interface as op
from pbig.store import redis_pipeline
from pbig.store.redis import RedisStore
from tests.store.servers import Endpoint


@pytest.fixture
async def endpoint(own_redis):
    own_redis.client.flushall()
    async with Endpoint(own_redis).listening() as endpoint:
        yield endpoint


@pytest.fixture
async def store(endpoint):
    store = await RedisStore.open(endpoint.url)
    await store.commit([op.Append("log", b"a")])
    assert await store.read_log("log") == [b"a"]
    yield store
    await store.close()


@pytest.mark.parametrize("when", [[], [op.LogLength("log", 1)]])
async def test_a_commit_whose_reply_is_lost_is_neither_repeated_nor_called_refused(
    store, endpoint, when
):
    endpoint.loses_replies = 1
    with pytest.raises(UnavailableError):
        await store.commit([op.Append("log", b"b")], when)
    assert await store.read_log("log") == [b"a", b"b"]


async def test_an_increment_whose_reply_is_lost_counts_once(store, endpoint):
    await store.increment("counter", 60)
    endpoint.loses_replies = 1
    with pytest.raises(UnavailableError):
        await store.increment("counter", 60)
    assert await store.increment("counter", 60) == 3


async def test_a_read_whose_reply_is_lost_is_repeated(store, endpoint):
    endpoint.loses_replies = 1
    assert await store.read_log("log") == [b"a"]
    assert not endpoint.loses_replies


async def test_a_connection_that_was_closed_while_idle_fails_no_commit(own_redis):
    store = await RedisStore.open(own_redis.url)
    await store.commit([op.DeleteLog("log")])
    assert await asyncio.to_thread(own_redis.client.client_kill_filter, _type="normal") >= 2
    assert await store.commit([op.Append("log", b"a")], [op.LogLength("log", 0)])
    await store.close()


async def test_a_late_reply_goes_to_no_other_call(store, own_redis, monkeypatch):
    await store.commit([op.Put("first", b"1"), op.Put("second", b"2")])
    with own_redis.frozen(), monkeypatch.context() as patch:
        patch.setattr(redis_pipeline, "_TIMEOUT_SECONDS", 0.05)
        with pytest.raises(UnavailableError, match="TimeoutError"):
            await store.get("first")
    assert await store.get("second") == b"2"
    with own_redis.frozen(), pytest.raises(TimeoutError):
        await asyncio.wait_for(store.get("first"), 0.05)  # This caller gives up by itself.
    assert await store.get("second") == b"2"


async def test_a_command_that_redis_refuses_fails_no_other(store, own_redis):
    own_redis.client.set("pbig:log:text", "not a list")
    bad, good = await asyncio.gather(
        store.read_log("text"), store.read_log("log"), return_exceptions=True
    )
    assert isinstance(bad, UnavailableError)
    assert good == [b"a"]
