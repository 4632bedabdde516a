"""Moves finished sessions out of Redis, and removes the files of erased ones."""

from prometheus_client import Counter

from pbig.store import interface as op
from pbig_orchestrator.sessions import events, keys
from pbig_orchestrator.sessions.archive import Archive

_ARCHIVED = Counter("pbig_sessions_archived", "Finished sessions that left the store")
_SWEPT, _SWEEP_SECONDS = "sessions:swept", 24 * 3600
_MARK = b'{"format":1}'


class Archiver:
    def __init__(self, store: op.Store, archive: Archive) -> None:
        self._store, self._archive = store, archive

    async def tidy(self) -> None:
        async for id in op.members(self._store, keys.TO_FILE):
            await self._file(id)
        # Sessions that finished while there was no archive are in no list. One replica looks daily.
        lease = op.Put(_SWEPT, _MARK, _SWEEP_SECONDS)
        if not await self._store.get(_SWEPT) and await self._store.commit(
            [lease], [op.RecordIs(_SWEPT, None)]
        ):
            async for id in op.members(self._store, keys.ALL):
                await self._file(id)

    async def _file(self, id: str) -> None:
        """The file is safe on disk before the log is deleted."""
        log, listed = keys.log(id), op.IndexRemove(keys.TO_FILE, id)
        if entries := await self._store.read_log(log):
            created, last = map(events.decode_event, (entries[0], entries[-1]))
            assert isinstance(created, events.Created)
            if not isinstance(last, events.Finished):
                return
            if not await self._archive.is_shared(created.model_version):
                await self._store.commit([listed], [op.LogLength(log, len(entries))])
                return
            await self._archive.write(id, entries)
            # A full Redis runs a script whose first write frees memory.
            writes: list[op.Write] = [op.DeleteLog(log), op.Put(keys.archived(id), _MARK), listed]
            if await self._store.commit(writes, [op.LogLength(log, len(entries))]):
                _ARCHIVED.inc()
                return
        if await self._store.get(keys.tombstone(id)):
            await self._archive.remove(id)
            await self._store.commit([listed])
