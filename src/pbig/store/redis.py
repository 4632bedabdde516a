"""The store for deployments: a Redis with an append-only file, alone or under Sentinel."""

import math
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self, assert_never

from redis.asyncio import BlockingConnectionPool, Redis, Sentinel
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import ConnectionError as RedisConnectionError
from redis.exceptions import OutOfMemoryError, RedisError, ResponseError

from pbig.errors import PbigError, UnavailableError
from pbig.store import interface as op
from pbig.store.address import Sentinels, bad_address, tls_options
from pbig.store.redis_snapshot import JOURNAL, take_snapshot

# ARGV holds the number of conditions, then for each key a count and that many arguments: a
# condition's expected value, or a write's command and what follows its key. Redis refuses a script
# for lack of memory only before its first write, so a commit is never half applied. The last key
# is the journal, which exists only while a snapshot is being taken.
_COMMIT = """
local conditions, at = tonumber(ARGV[1]), 2
local journal = redis.call('EXISTS', KEYS[#KEYS]) == 1 and KEYS[#KEYS]
for i = 1, #KEYS - 1 do
    local key, count, command = KEYS[i], tonumber(ARGV[at]), ARGV[at + 1]
    if i > conditions then
        local result = redis.call(command, key, unpack(ARGV, at + 2, at + count))
        if journal and command == 'SET' then
            redis.call('RPUSH', journal, command, key, ARGV[at + 2], redis.call('PTTL', key))
        elseif journal then
            redis.call('RPUSH', journal, command, key, ARGV[at + count], result)
        end
    else
        local found = redis.call(command, key)
        if (found and tostring(found)) ~= (count > 1 and ARGV[at + 2]) then return 0 end
    end
    at = at + count + 1
end
return 1
"""
_READ = """
local found = {}
for i, key in ipairs(KEYS) do found[i] = {redis.call('PTTL', key), redis.call('GET', key)} end
return found
"""
_INCREMENT = """
local count = redis.call('INCR', KEYS[1])
if count == 1 then redis.call('PEXPIRE', KEYS[1], ARGV[1]) end
return count
"""

_DURABLE = {
    "appendonly": "yes",
    "appendfsync": "always",
    "no-appendfsync-on-rewrite": "no",
    "maxmemory-policy": "noeviction",
}
_TIMEOUT_SECONDS, _WAIT_MILLISECONDS = 3, 1000
_PAGE = 500

_Argument = str | bytes | int


class RedisStore:
    def __init__(
        self, client: Redis, replicas: int, appendfsync: str | None, sentinels: Sequence[Redis] = ()
    ) -> None:
        self._redis: Any = client
        self._replicas, self._sentinels = replicas, sentinels
        self._appendfsync = appendfsync
        self._hazard: str | None = None  # Why it could lose answers, when that was last looked at.
        self._commit = client.register_script(_COMMIT)
        self._increment = client.register_script(_INCREMENT)

    @classmethod
    async def open(
        cls,
        url: str,
        ca: Path | None = None,
        replicas: int | None = None,
        appendfsync: str | None = None,
    ) -> Self:
        """Connects, and refuses a Redis that could lose answers.

        Each commit waits for `replicas`: by default one under Sentinel, and otherwise none.
        `appendfsync` is the operator's word for that setting, where Redis won't tell it.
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
            store = cls(
                client, 1 if replicas is None else replicas, appendfsync, sentinel.sentinels
            )
        else:
            try:
                options |= tls_options(url, ca)
                pool = BlockingConnectionPool.from_url(url, timeout=5, **options)
            except ValueError:
                raise bad_address() from None
            store = cls(Redis.from_pool(pool), replicas or 0, appendfsync)
        try:
            if hazard := await store._find_hazard():
                raise PbigError(hazard)
        except RedisError as error:
            await store.close()
            raise UnavailableError(f"can't use Redis: {error}") from error
        except PbigError:
            await store.close()
            raise
        return store

    async def commit(self, writes: Sequence[op.Write], when: Sequence[op.Condition] = ()) -> bool:
        if self._hazard:
            raise UnavailableError(self._hazard)
        commands = [_command(step) for step in (*when, *writes)]
        arguments: list[_Argument] = [len(when)]
        for _, command in commands:
            arguments += [len(command), *command]
        keys = [*(key for key, _ in commands), JOURNAL]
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
        return not (self._replicas or self._hazard) or await self.commit([], when)

    async def read_log(self, key: str, start: int = 0, limit: int | None = None) -> list[bytes]:
        if limit == 0:
            return []
        with _reaching():
            last = -1 if limit is None else start + limit - 1
            return list(await self._redis.lrange(_key("log", key), start, last))

    async def last_entry(self, key: str) -> bytes | None:
        with _reaching():
            entry: bytes | None = await self._redis.lindex(_key("log", key), -1)
        return entry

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

    async def records(self) -> AsyncIterator[list[op.Put]]:
        keys = []
        async for key in self.keys("record"):
            keys.append(key)
            if len(keys) == _PAGE:
                yield await self._records(keys)
                keys = []
        yield await self._records(keys)

    async def fullness(self) -> float:
        """The share of `maxmemory` in use.

        Asking also notices a failover, restart or `CONFIG SET` after which writes aren't durable.
        """
        with _reaching():
            self._hazard = await self._find_hazard()
            memory = await self._redis.info("memory")
        return memory["used_memory"] / memory["maxmemory"] if memory.get("maxmemory") else 0

    async def snapshot(self) -> op.Store:
        with _reaching():
            return await take_snapshot(self, self._redis)

    async def check(self) -> None:
        with _reaching():
            self._hazard = await self._find_hazard()
        await self.commit([op.PROBE])

    async def close(self) -> None:
        for client in (self._redis, *self._sentinels):
            await client.aclose()

    async def _records(self, keys: list[str]) -> list[op.Put]:
        with _reaching():
            found = await self._redis.eval(_READ, len(keys), *(_key("record", k) for k in keys))
        return [
            op.Put(key, value, None if milliseconds < 0 else milliseconds / 1000)
            for key, (milliseconds, value) in zip(keys, found, strict=True)
            if value is not None
        ]

    async def _find_hazard(self) -> str | None:
        """Why this Redis could lose a write that it has acknowledged."""
        info = await self._redis.info()
        try:
            found = await self._redis.config_get("*appendfsync*")
        except ResponseError:  # Managed services often hide CONFIG.
            found = {}
        found.setdefault("appendfsync", self._appendfsync)
        found["appendonly"] = "no" if info.get("aof_enabled") == 0 else "yes"
        found["maxmemory-policy"] = info.get("maxmemory_policy")
        changes = [
            f"{name} {value}"
            for name, value in _DURABLE.items()
            if found.get(name) not in (None, value)
        ]
        if changes:
            return f"this Redis could lose answers. Set: {', '.join(changes)}"
        if found["appendfsync"] is None:
            return (
                "this Redis could lose answers: it won't say whether it syncs each write. Allow "
                "CONFIG GET, or see to appendfsync always and set PBIG_REDIS_APPENDFSYNC=always"
            )
        return None


@contextmanager
def _reaching() -> Iterator[None]:
    try:
        yield
    except OutOfMemoryError as error:
        raise UnavailableError("the store is full") from error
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
