"""The store for deployments: a Redis with an append-only file, alone or under Sentinel."""

import math
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self, assert_never

import structlog
from redis.asyncio import BlockingConnectionPool, Redis, Sentinel
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import ConnectionError as RedisConnectionError
from redis.exceptions import RedisError, ResponseError

from pbig.errors import PbigError, UnavailableError
from pbig.store import interface as op
from pbig.store.address import Sentinels, bad_address, tls_options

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

_TIMEOUT_SECONDS, _WAIT_MILLISECONDS = 3, 1000

_Argument = str | bytes | int


class RedisStore:
    def __init__(self, client: Redis, replicas: int, sentinels: Sequence[Redis] = ()) -> None:
        self._redis: Any = client
        self._replicas, self._sentinels = replicas, sentinels
        self._commit = client.register_script(_COMMIT)
        self._increment = client.register_script(_INCREMENT)

    @classmethod
    async def open(cls, url: str, ca: Path | None = None, replicas: int | None = None) -> Self:
        """Connects, and refuses a Redis that could lose answers.

        Each commit waits for `replicas`: by default one under Sentinel, and otherwise none.
        """
        # The one retry replaces a pooled connection that a restart of Redis has closed.
        options: dict[str, Any] = {
            "retry": Retry(NoBackoff(), 1, (RedisConnectionError,)),
            "socket_timeout": _TIMEOUT_SECONDS,
            "socket_connect_timeout": _TIMEOUT_SECONDS,
        }
        if found := Sentinels.parse(url, ca):
            quick = {
                "socket_timeout": 1,
                "socket_connect_timeout": 1,
                "retry": Retry(NoBackoff(), 0),
            }
            sentinel: Any = Sentinel(found.hosts, sentinel_kwargs=found.login | quick)
            options |= found.login | {"db": found.db, "max_connections": 2000}
            client = sentinel.master_for(found.name, **options)
            store = cls(client, 1 if replicas is None else replicas, sentinel.sentinels)
        else:
            try:
                options |= tls_options(url, ca)
                pool = BlockingConnectionPool.from_url(url, timeout=5, **options)
            except ValueError:
                raise bad_address() from None
            store = cls(Redis.from_pool(pool), replicas or 0)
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
        keys = [key for key, _ in commands]
        with _reaching():
            if not self._replicas:
                return bool(await self._commit(keys, arguments))
            # WAIT covers its own connection's writes, and so all before them. The counter makes
            # sure that there is one, even if the script writes nothing.
            pipeline = self._redis.pipeline(transaction=False)
            pipeline.eval(_COMMIT, len(keys), *keys, *arguments).incr("pbig:commits")
            held, _, copies = await pipeline.wait(self._replicas, _WAIT_MILLISECONDS).execute()
        if copies < self._replicas:
            raise UnavailableError("the store is unavailable (no replica has the write yet)")
        return bool(held)

    async def confirm(self, when: Sequence[op.Condition]) -> bool:
        return not self._replicas or await self.commit([], when)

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

    async def keys(self, kind: op.Kind) -> AsyncIterator[str]:
        prefix, seen = _key(kind, ""), set()
        with _reaching():
            async for key in self._redis.scan_iter(f"{prefix}*", 1000):
                if key not in seen:  # A scan can repeat itself.
                    seen.add(key)
                    yield key.decode().removeprefix(prefix)

    async def lifetime(self, key: str) -> float | None:
        with _reaching():
            milliseconds: int = await self._redis.pttl(_key("record", key))
        return None if milliseconds < 0 else milliseconds / 1000

    async def fullness(self) -> float:
        with _reaching():
            memory = await self._redis.info("memory")
        return memory["used_memory"] / memory["maxmemory"] if memory.get("maxmemory") else 0

    async def check(self) -> None:
        with _reaching():
            await self._redis.ping()

    async def close(self) -> None:
        for client in (self._redis, *self._sentinels):
            await client.aclose()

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
    return max(math.ceil(1000 * seconds), 1)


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
