"""The store for deployments: a Redis or Valkey server, alone or under Sentinel."""

import math
import time
from collections.abc import AsyncIterator, Sequence
from pathlib import Path
from typing import Any, Self, assert_never

from redis.asyncio import ConnectionPool, Redis, Sentinel
from redis.asyncio.connection import parse_url

from pbig.errors import PbigError, UnavailableError
from pbig.store import interface as op
from pbig.store.address import Sentinels, bad_address, tls_options
from pbig.store.redis_durability import Durability, read_info
from pbig.store.redis_pipeline import Command, Pipeline
from pbig.store.redis_replication import ReplicatedPipeline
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

_PAGE = 500

_Argument = str | bytes | int


class RedisStore:
    """Has a connection each for reads, commits and other writes, so only commits wait for replicas.

    The pool only makes these connections.
    """

    def __init__(
        self,
        pool: ConnectionPool,
        replicas: int,
        durability: Durability,
        sentinels: Sequence[Redis] = (),
    ) -> None:
        self._pool, self._replicas = pool, replicas
        self._durability, self._sentinels = durability, sentinels
        self._hazard: str | None = None  # Why it could lose answers, when that was last looked at.
        self._connected_at = 0.0  # When commits last went to a server anew.
        connect: Any = pool.make_connection
        self._reads = Pipeline(connect(), self._vet, self._reconnect, repeatable=True)
        self._commits = (
            ReplicatedPipeline(connect(), self._vet, self._reconnect, replicas, sentinels and pool)
            if replicas
            else Pipeline(connect(), self._vet, self._reconnect)
        )
        self._writes = Pipeline(connect(), self._vet, self._reconnect)
        self._pipelines = (self._reads, self._commits, self._writes)

    @classmethod
    async def open(
        cls,
        url: str,
        ca: Path | None = None,
        replicas: int | None = None,
        appendfsync: str | None = None,
    ) -> Self:
        """Connects, and refuses a Redis that could lose answers.

        Each commit waits for `replicas`: by default one under Sentinel, and otherwise none. Only a
        number that is given lets replicas stand in for a synced file. `appendfsync` is the
        operator's word for that setting, where Redis won't tell it.
        """
        durability = Durability(by_replicas=bool(replicas), appendfsync=appendfsync)
        # The pipelines have their own deadline, and take replies in the form of RESP2.
        options: dict[str, Any] = {"socket_timeout": None, "protocol": 2}
        if found := Sentinels.parse(url, ca):
            sentinel: Any = Sentinel(found.hosts, sentinel_kwargs=found.asking)
            primary = sentinel.master_for(found.name, db=found.db, **found.login | options)
            replicas = 1 if replicas is None else replicas
            store = cls(primary.connection_pool, replicas, durability, sentinel.sentinels)
        else:
            try:
                options = {**tls_options(url, ca), **parse_url(url), **options}
                store = cls(ConnectionPool(**options), replicas or 0, durability)
            except (ValueError, TypeError):
                raise bad_address() from None
        try:
            hazard = await durability.find_hazard(store._reads.call)
        except UnavailableError as error:
            await store.close()
            reason = str(error.__cause__ or "") or error
            raise UnavailableError(f"can't use Redis: {reason}") from error
        if hazard:
            await store.close()
            raise PbigError(hazard)
        return store

    async def commit(self, writes: Sequence[op.Write], when: Sequence[op.Condition] = ()) -> bool:
        if self._hazard:
            raise UnavailableError(self._hazard)
        return bool(await self._commits.call(*_commit_command(writes, when)))

    async def confirm(self, when: Sequence[op.Condition]) -> bool:
        return not (self._replicas or self._hazard) or await self.commit([], when)

    async def require_fresh(self, since: float) -> None:
        if isinstance(self._commits, ReplicatedPipeline):
            await self.commit([])  # Replicas confirm this only to the present primary.
            if self._connected_at > since:
                raise UnavailableError("the store is unavailable (it may have failed over)")

    async def read_log(self, key: str, start: int = 0, limit: int | None = None) -> list[bytes]:
        if limit == 0:
            return []
        last = -1 if limit is None else start + limit - 1
        entries: list[bytes] = await self._reads.call("LRANGE", _key("log", key), start, last)
        return entries

    async def last_entry(self, key: str) -> bytes | None:
        entry: bytes | None = await self._reads.call("LINDEX", _key("log", key), -1)
        return entry

    async def get(self, key: str) -> bytes | None:
        value: bytes | None = await self._reads.call("GET", _key("record", key))
        return value

    async def page(self, key: str, after: str = "", limit: int = 100) -> list[str]:
        span = (f"({after}", "+", "LIMIT", 0, limit)
        members = await self._reads.call("ZRANGEBYLEX", _key("index", key), *span)
        return [member.decode() for member in members]

    async def increment(self, key: str, seconds: float) -> int:
        counter, lifetime = _key("counter", key), _milliseconds(seconds)
        return int(await self._writes.call("EVAL", _INCREMENT, 1, counter, lifetime))

    async def keys(self, kind: op.Kind) -> AsyncIterator[str]:
        prefix, seen, cursor = _key(kind, ""), set(), None
        while cursor != b"0":
            scan = ("SCAN", cursor or 0, "MATCH", f"{prefix}*", "COUNT", 1000)
            cursor, keys = await self._reads.call(*scan)
            for key in keys:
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

        Asking also notices a `CONFIG SET` after which writes aren't durable.
        """
        self._hazard = await self._durability.find_hazard(self._reads.call)
        memory = await read_info(self._reads.call, "memory")
        limit = int(memory.get("maxmemory", 0))
        return int(memory["used_memory"]) / limit if limit else 0

    async def snapshot(self) -> op.Store:
        return await take_snapshot(self, self._writes)

    async def check(self) -> None:
        self._hazard = await self._durability.find_hazard(self._reads.call)
        await self.commit([op.PROBE])

    async def close(self) -> None:
        for pipeline in self._pipelines:
            await pipeline.close()
        for client in self._sentinels:
            await client.aclose()

    async def _records(self, keys: list[str]) -> list[op.Put]:
        names = [_key("record", key) for key in keys]
        found = await self._reads.call("EVAL", _READ, len(names), *names)
        return [
            op.Put(key, value, None if milliseconds < 0 else milliseconds / 1000)
            for key, (milliseconds, value) in zip(keys, found, strict=True)
            if value is not None
        ]

    async def _vet(self, pipeline: Pipeline) -> None:
        """A new connection may lead to another server than the last did."""
        if isinstance(self._commits, ReplicatedPipeline):
            await self._commits.notice_loss(pipeline)
        if pipeline is self._commits:
            if hazard := await self._durability.find_hazard(pipeline.ask):
                raise UnavailableError(hazard)
            self._reads.reconnect()  # Or they could stay with a primary that has been replaced.
            self._connected_at = time.monotonic()

    def _reconnect(self) -> None:
        """One connection's failure may mean a failover, which the others can't see."""
        for pipeline in self._pipelines:
            pipeline.reconnect()


def _commit_command(writes: Sequence[op.Write], when: Sequence[op.Condition]) -> Command:
    keys: list[str] = []
    arguments: list[_Argument] = [len(when)]
    for key, command in map(_command, (*when, *writes)):
        keys.append(key)
        arguments += [len(command), *command]
    return ("EVAL", _COMMIT, len(keys) + 1, *keys, JOURNAL, *arguments)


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
