"""Moves finished and idle sessions out of Redis, and removes the files of erased ones."""

import asyncio
import random
import time

from prometheus_client import Counter

from pbig.errors import UnavailableError
from pbig.runtime.periodic import isolated
from pbig.sessions import events
from pbig.store import interface as op
from pbig.store.lease import claim
from pbig_orchestrator.repositories import session_keys as keys
from pbig_orchestrator.repositories.archive import Archive, Mark
from pbig_orchestrator.settings import OrchestratorSettings

_ARCHIVED = Counter("pbig_sessions_archived", "Finished or idle sessions that left the store")
_DAY = 24 * 3600
_SHARE, _AT_ONCE = 512, 4  # Of the listed sessions. Each takes several calls to a bucket.
# From this share of the fullness at which newcomers are refused, a short pause counts as idle.
_PRESSED, _PRESSED_IDLE_SECONDS = 0.8, 60


class Archiver:
    def __init__(self, store: op.Store, archive: Archive, settings: OrchestratorSettings) -> None:
        self._store, self._archive, self._settings = store, archive, settings
        self._moves = bool(settings.redis_url)  # SQLite is on disk already.

    async def file_listed(self) -> None:
        """Sees to the sessions that have just finished, or been erased.

        Each replica draws its share at random, so that several seldom file the same session.
        """
        listed = [id async for id in op.members(self._store, keys.TO_FILE)]
        share = iter(random.sample(listed, min(len(listed), _SHARE)))

        async def work() -> None:
            for id in share:
                with isolated(id):
                    await self._file(id)

        async with asyncio.TaskGroup() as group:
            for _ in listed[:_AT_ONCE]:
                group.create_task(work())

    async def file_idle(self, fullness: float) -> None:
        """Archives idle sessions.

        One replica goes through the logs, four times in the span that makes one idle.
        """
        idle = 60 * self._settings.idle_minutes
        if fullness > _PRESSED * self._settings.max_fullness:
            idle = min(idle, _PRESSED_IDLE_SECONDS)
        if not (self._moves and await claim(self._store, f"sessions:idle:{idle:g}", idle / 4)):
            return
        async for key in self._store.keys("log"):
            if key == keys.log(id := key.partition(":")[2]):
                with isolated(id):
                    await self._move_if_due(id, idle)

    async def remove_strays(self) -> None:
        """Finds, once a day, the file of a replica that died while its session was being erased."""
        if await claim(self._store, "sessions:strays", _DAY):
            async for id in self._archive.sweep():
                if await self._store.get(keys.tombstone(id)):
                    await self._store.commit([op.IndexAdd(keys.TO_FILE, id)])

    async def _file(self, id: str) -> None:
        """An erasure meanwhile keeps it listed. A finish that is missed is found by `file_idle`."""
        if self._moves:
            await self._move_if_due(id)
        tombstone = await self._store.get(keys.tombstone(id))
        stored = await self._store.get(keys.archived(id))
        mark = Mark.model_validate_json(stored) if stored else None
        if (tombstone or mark) and not await self._archive.prune(id, mark):
            return
        await self._store.commit(
            [op.IndexRemove(keys.TO_FILE, id)], [op.RecordIs(keys.tombstone(id), tombstone)]
        )

    async def _move_if_due(self, id: str, idle_seconds: float = float("inf")) -> None:
        """The file is safe on disk before the log is deleted."""
        log = keys.log(id)
        if (last := await self._store.last_entry(log)) is None:
            return
        event = events.Event.model_validate_json(last)
        finished = event.type == "finished"
        if not finished and time.time() - event.at.timestamp() < idle_seconds:
            return
        if (entries := await self._store.read_log(log))[-1:] != [last]:
            return
        created = events.Created.model_validate_json(entries[0])
        if not await self._archive.is_shared(created.model_version):
            return
        mark = Mark(length=None if finished else len(entries))
        try:
            await self._archive.write(id, mark, entries)
        except UnavailableError:
            if await self._store.last_entry(log) is None:
                return  # Another replica moved or erased it first, and cleared its folder.
            raise
        writes: list[op.Write] = [
            op.DeleteLog(log),
            op.Put(keys.archived(id), mark.model_dump_json().encode()),
            op.IndexAdd(keys.TO_FILE, id),  # For the files that this one replaces.
        ]
        if await self._store.commit(writes, [op.LogLength(log, len(entries))]):
            _ARCHIVED.inc()
        elif await self._store.get(keys.tombstone(id)):
            await self._store.commit(writes[-1:])
