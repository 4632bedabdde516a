"""A consistent copy of a Redis that is being written to: a fuzzy copy, and then a redo log.

While the journal exists, every commit adds its writes to it, as four entries each: the command,
the key, the value or member, and a log's new length or a record's lifetime. The keys are copied
one by one, each at another time. Replaying the journal brings all of them to the same instant.
"""

import asyncio
import secrets
from collections.abc import AsyncIterator, Sequence

from pbig.errors import UnavailableError
from pbig.store import interface as op
from pbig.store.redis_pipeline import Pipeline
from pbig.store.sqlite import SqliteStore

JOURNAL = "pbig:journal"
_JOURNAL_SECONDS = 60  # It outlasts a snapshot that died by no more than this.
_PAGE = 1000
_LOGS_AT_ONCE = 16  # They share a round trip, which on a busy Redis takes as long as a sync.
# A script that deletes first runs on a full Redis too.
_BEGIN = """
redis.call('DEL', KEYS[1])
redis.call('RPUSH', KEYS[1], ARGV[1])
redis.call('EXPIRE', KEYS[1], ARGV[2])
"""


async def take_snapshot(store: op.Store, redis: Pipeline) -> op.Store:
    copy, head = SqliteStore.temporary(), secrets.token_bytes(8)
    await redis.call("EVAL", _BEGIN, 1, JOURNAL, head, _JOURNAL_SECONDS)
    try:
        async for writes in _contents(store):
            await copy.commit(writes)
            await _keep_journal(redis)
        end = await redis.call("LLEN", JOURNAL)
        for start in range(1, end, 4 * _PAGE):
            entries = await redis.call("LRANGE", JOURNAL, start, min(start + 4 * _PAGE, end) - 1)
            for i in range(0, len(entries), 4):
                await _redo(copy, *entries[i : i + 4])
            await _keep_journal(redis)
        if await redis.call("LINDEX", JOURNAL, 0) != head:
            raise UnavailableError("the snapshot was interrupted; try again")
    except BaseException:
        await copy.close()
        raise
    finally:
        await redis.call("UNLINK", JOURNAL)
    return copy


async def _keep_journal(redis: Pipeline) -> None:
    """Each renewal is a synced write, so it waits until half of the time has gone."""
    if await redis.call("TTL", JOURNAL) < _JOURNAL_SECONDS / 2:
        await redis.call("EXPIRE", JOURNAL, _JOURNAL_SECONDS)


async def _contents(store: op.Store) -> AsyncIterator[Sequence[op.Write]]:
    logs = [key async for key in store.keys("log")]
    for start in range(0, len(logs), _LOGS_AT_ONCE):
        keys = logs[start : start + _LOGS_AT_ONCE]
        found = await asyncio.gather(*map(store.read_log, keys))
        yield [op.Append(key, entry) for key, log in zip(keys, found, strict=True) for entry in log]
    async for records in store.records():
        yield records
    async for key in store.keys("index"):
        async for members in op.pages(store, key, size=_PAGE):
            yield [op.IndexAdd(key, member) for member in members]


async def _redo(copy: op.Store, command: bytes, name: bytes, value: bytes, number: bytes) -> None:
    """Repeating a write that the copy already has changes nothing."""
    _, kind, key = name.decode().split(":", 2)
    match command:
        case b"RPUSH":
            await copy.commit([op.Append(key, value)], [op.LogLength(key, int(number) - 1)])
        case b"SET":
            await copy.commit(
                [op.Put(key, value, int(number) / 1000 if int(number) >= 0 else None)]
            )
        case b"ZADD":
            await copy.commit([op.IndexAdd(key, value.decode())])
        case b"ZREM":
            await copy.commit([op.IndexRemove(key, value.decode())])
        case b"DEL":
            await copy.commit([op.DeleteLog(key) if kind == "log" else op.DeleteRecord(key)])
