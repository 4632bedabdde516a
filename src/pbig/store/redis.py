"""The store for deployments: a standalone Redis that keeps an append-only file."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, Self, assert_never

import structlog
from redis.asyncio import BlockingConnectionPool, Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import ConnectionError as RedisConnectionError
from redis.exceptions import RedisError, ResponseError

from pbig.errors import InvalidInputError, PbigError, UnavailableError
from pbig.store import interface as op

_log = structlog.get_logger()

# ARGV holds the number of conditions, then for each key a count and that many arguments: a
# condition's expected value, or a write's command and what follows its key. Redis refuses a script
# for lack of memory only before its first write, so a commit is never half applied.
_COMMIT = """
local conditions, at = tonumber(ARGV[1]), 2
for i, key in ipairs(KEYS) do
    local count, command = tonumber(ARGV[at]), ARGV[at + 1]
    if i > conditions then
        redis.call(command, key, unpack(ARGV, at + 2, at + count))
    else
        local found = redis.call(command, key)
        if (found and tostring(found)) ~= (count > 1 and ARGV[at + 2]) then return 0 end
    end
    at = at + count + 1
end
return 1
"""
_INCREMENT = """
local count = redis.call('INCR', KEYS[1])
if count == 1 then redis.call('PEXPIRE', KEYS[1], ARGV[1]) end
return count
"""

_Argument = str | bytes | int


class RedisStore:
    def __init__(self, client: Redis) -> None:
        self._redis: Any = client
        self._commit = client.register_script(_COMMIT)
        self._increment = client.register_script(_INCREMENT)

    @classmethod
    async def open(cls, url: str) -> Self:
        """Connects, and refuses a Redis that could lose answers."""
        try:
            # The one retry replaces a pooled connection that a restart of Redis has closed.
            pool = BlockingConnectionPool.from_url(
                url, timeout=5, retry=Retry(NoBackoff(), 1, (RedisConnectionError,))
            )
        except ValueError:
            raise InvalidInputError(
                "the Redis URL must look like redis://[:PASSWORD@]HOST:PORT/DB"
            ) from None
        store = cls(Redis.from_pool(pool))
        try:
            await store._require_durability()
        except RedisError as error:
            await store.close()
            raise UnavailableError(f"can't use Redis: {error}") from error
        except PbigError:
            await store.close()
            raise
        return store

    async def commit(self, writes: Sequence[op.Write], when: Sequence[op.Condition] = ()) -> bool:
        commands = [_command(step) for step in (*when, *writes)]
        arguments: list[_Argument] = [len(when)]
        for _, command in commands:
            arguments += [len(command), *command]
        with _reaching():
            return bool(await self._commit([key for key, _ in commands], arguments))

    async def read_log(self, key: str, start: int = 0, limit: int | None = None) -> list[bytes]:
        if limit == 0:
            return []
        with _reaching():
            last = -1 if limit is None else start + limit - 1
            return list(await self._redis.lrange(_key("log", key), start, last))

    async def get(self, key: str) -> bytes | None:
        with _reaching():
            value: bytes | None = await self._redis.get(_key("record", key))
        return value

    async def page(self, key: str, after: str = "", limit: int = 100) -> list[str]:
        with _reaching():
            members = await self._redis.zrangebylex(_key("index", key), f"({after}", "+", 0, limit)
        return [member.decode() for member in members]

    async def increment(self, key: str, seconds: float) -> int:
        with _reaching():
            return int(await self._increment([_key("counter", key)], [_milliseconds(seconds)]))

    async def check(self) -> None:
        with _reaching():
            await self._redis.ping()

    async def close(self) -> None:
        await self._redis.aclose()

    async def _require_durability(self) -> None:
        info = await self._redis.info()
        changes = []
        if info.get("aof_enabled") == 0:
            changes += ["appendonly yes", "appendfsync always"]
        if info.get("maxmemory_policy", "noeviction") != "noeviction":
            changes += ["maxmemory-policy noeviction"]
        if changes:
            raise PbigError(f"this Redis could lose answers. Set: {', '.join(changes)}")
        with suppress(ResponseError):  # Managed services often hide CONFIG.
            if "always" not in (await self._redis.config_get("appendfsync")).values():
                _log.warning("a power cut could lose Redis's last second: set appendfsync always")


@contextmanager
def _reaching() -> Iterator[None]:
    try:
        yield
    except RedisError as error:
        raise UnavailableError(f"the store is unavailable ({type(error).__name__})") from error


def _key(kind: str, key: str) -> str:
    return f"pbig:{kind}:{key}"


def _milliseconds(seconds: float) -> int:
    return math.ceil(1000 * seconds)


def _command(step: op.Condition | op.Write) -> tuple[str, list[_Argument]]:
    match step:
        case op.LogLength(key, length):
            return _key("log", key), ["LLEN", length]
        case op.RecordIs(key, value):
            return _key("record", key), ["GET"] if value is None else ["GET", value]
        case op.Append(key, entry):
            return _key("log", key), ["RPUSH", entry]
        case op.DeleteLog(key):
            return _key("log", key), ["DEL"]
        case op.Put(key, value, seconds):
            lifetime: list[_Argument] = [] if seconds is None else ["PX", _milliseconds(seconds)]
            return _key("record", key), ["SET", value, *lifetime]
        case op.DeleteRecord(key):
            return _key("record", key), ["DEL"]
        case op.IndexAdd(key, member):
            return _key("index", key), ["ZADD", 0, member]
        case op.IndexRemove(key, member):
            return _key("index", key), ["ZREM", member]
        case _:
            assert_never(step)
