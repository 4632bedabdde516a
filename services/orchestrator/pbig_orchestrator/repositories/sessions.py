"""Session logs in the store, or in the archive once they are finished or idle.

A replica keeps the sessions that it saw lately, and reads only what has been added since.
"""

import json
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import NamedTuple

from cachetools import TTLCache
from prometheus_client import Counter

from pbig.errors import NotFoundError, PbigError
from pbig.sessions import events
from pbig.sessions.state import Session
from pbig.store import interface as op
from pbig.studies.logs import read_session
from pbig.studies.session import ParticipantSession, as_participant
from pbig_orchestrator.errors import UnreadableError
from pbig_orchestrator.repositories import session_keys as keys
from pbig_orchestrator.repositories.archive import Archive, Mark
from pbig_orchestrator.repositories.outbox import Outbox

_EVENTS = Counter("pbig_session_events", "Events appended to session logs", ["type"])
for kind in ("created", "answered", "finished"):
    _EVENTS.labels(kind)

_KEEP_SECONDS = 300
_EVENT_BYTES, _MEMORY_PER_BYTE = 1300, 4  # Of a parsed event, and for each byte of its JSON.


class _Seen(NamedTuple):
    session: Session  # Never changed: callers get copies.
    last: bytes  # Its log's last entry. Times and random ids make that unique.
    size: int


class Change(NamedTuple):
    """Events for a session's log, and what else must be written or hold in the same commit."""

    events: Sequence[events.Event]
    writes: Sequence[op.Write] = ()
    when: Sequence[op.Condition] = ()


class SessionRepository:
    def __init__(self, store: op.Store, archive: Archive, cache_bytes: int) -> None:
        self._store, self._archive, self._outbox = store, archive, Outbox(store)
        self._seen: TTLCache[str, _Seen] = TTLCache(
            cache_bytes, _KEEP_SECONDS, getsizeof=lambda seen: min(seen.size, cache_bytes)
        )

    async def create(
        self, session: Session, writes: Sequence[op.Write] = (), when: Sequence[op.Condition] = ()
    ) -> bool:
        key, id, created = keys.log(session.id), session.id, session.created
        entries = list(map(events.encode_event, session.log))
        log = [op.Append(key, entry) for entry in entries]
        listed = [op.IndexAdd(index, id) for index in _indexes(created.owner, created.app)]
        unused: list[op.Condition] = [op.LogLength(key, 0), op.RecordIs(keys.tombstone(id), None)]
        if stored := await self._store.commit([*log, *listed, *writes], [*unused, *when]):
            _EVENTS.labels("created").inc()
            self._remember(session, entries)
        return stored

    async def load(self, id: str) -> Session:
        if seen := self._seen.get(id):
            last, *added = await self._store.read_log(keys.log(id), seen.session.revision - 1) or [
                b""
            ]
            if last == seen.last:
                return self._extend(seen, added)
            if await self._is_archived(seen.session):
                return seen.session.copy()
            self._seen.pop(id, None)
        entries, _ = await self.read_stored(id)
        self._remember(session := _parse(id, entries), entries)
        return session

    async def load_participant(self, id: str) -> ParticipantSession:
        return as_participant(await self.load(id))

    async def load_once(self, id: str) -> Session:
        """Reads past the cache, so that going through many sessions pushes no others out."""
        entries, _ = await self.read_stored(id)
        return _parse(id, entries)

    async def read_stored(self, id: str) -> tuple[list[bytes], list[op.Condition]]:
        """A log's entries, wherever they are, and the conditions that they are still there."""
        log, archived = keys.log(id), keys.archived(id)
        failure: PbigError = NotFoundError(f"unknown session {id[:64]!r}")
        for _ in range(2):  # It can move, either way, between one read and the next.
            if entries := await self._store.read_log(log):
                return entries, [op.LogLength(log, len(entries))]
            if stored := await self._store.get(archived):
                try:
                    entries = await self._archive.read(id, Mark.model_validate_json(stored))
                    return entries, [op.RecordIs(archived, stored)]
                except UnreadableError as error:
                    failure = error
            if await self.was_erased(id):
                raise NotFoundError("this session was deleted", reason="deleted")
        raise failure

    async def append(self, session: Session, change: Change) -> bool:
        """Stores and applies the events, unless the log has changed or moved since it was read.

        A log that was idle is brought back from the archive, for the caller's next try.
        """
        key = keys.log(session.id)
        entries = list(map(events.encode_event, change.events))
        writes: list[op.Write] = [op.Append(key, entry) for entry in entries]
        if isinstance(change.events[-1], events.Finished):
            writes.append(op.IndexAdd(keys.TO_FILE, session.id))
        when = [op.LogLength(key, session.revision), *change.when]
        if stored := await self._store.commit([*writes, *change.writes], when):
            seen, revision = self._seen.get(session.id), session.revision
            session.extend(change.events)
            if seen and seen.session.revision == revision:  # Otherwise a reader has got further.
                self._remember(session, entries, seen.size)
            for event in change.events:
                _EVENTS.labels(event.type).inc()
        elif await self._is_archived(session):
            await self._bring_back(session.id)
        return stored

    async def confirm(self, session: Session) -> bool:
        """Waits until the session as it was read is durable. False if it must be read again."""
        if await self._store.confirm([op.LogLength(keys.log(session.id), session.revision)]):
            return True
        return await self._is_archived(session)

    def owned_by(self, owner: events.Owner, after: str = "") -> AsyncIterator[str]:
        return op.members(self._store, keys.owned_by(owner), after)

    def started_by(self, app: str, after: str = "") -> AsyncIterator[str]:
        return op.members(self._store, keys.started_by(app), after)

    async def was_started_by(self, app: str, id: str) -> bool:
        """Asks the app's index, so it works where the log can't be read."""
        return id in await self._store.page(keys.started_by(app), id[:-1], 16)

    async def erase(
        self,
        id: str,
        owner: events.Owner | None,
        writes: Sequence[op.Write] = (),
        when: Sequence[op.Condition] = (),
        *,
        app: str | None = None,
    ) -> bool:
        """Removes the log, which also fails every append that is under way, and any notice."""
        now = datetime.now(UTC).isoformat()
        tombstone = json.dumps({"format": 1, "at": now, "app": app}).encode()
        erasure: list[op.Write] = [
            op.DeleteLog(keys.log(id)),
            op.DeleteRecord(keys.archived(id)),
            op.Put(keys.tombstone(id), tombstone),
            # The archiver removes the files, should this process die first or a backup run.
            op.IndexAdd(keys.TO_FILE, id),
            *(op.IndexRemove(index, id) for index in _indexes(owner, app)),
        ]
        tried = None
        while (cancelling := await self._outbox.cancelling(id)) != tried:
            removal, unchanged = tried = cancelling
            if await self._store.commit([*erasure, *removal, *writes], [unchanged, *when]):
                _EVENTS.labels("erased").inc()
                self._seen.pop(id, None)
                await self._archive.prune(id, None)
                return True
        return False

    async def was_erased(self, id: str) -> bool:
        return bool(await self._store.get(keys.tombstone(id)))

    async def app_of_erased(self, id: str) -> str | None:
        stored = await self._store.get(keys.tombstone(id))
        return json.loads(stored).get("app") if stored else None

    def _extend(self, seen: _Seen, entries: list[bytes]) -> Session:
        session = seen.session.copy()
        if entries:
            with _parsing(session.id):
                session.extend(map(session.codec.decode, entries))
            self._remember(session, entries, seen.size)
        return session

    def _remember(self, session: Session, entries: list[bytes], size: int = 0) -> None:
        """Caches a session whose log ends with `entries`. `size` is that of the part before."""
        size += sum(_EVENT_BYTES + _MEMORY_PER_BYTE * len(entry) for entry in entries)
        self._seen[session.id] = _Seen(session.copy(), entries[-1], size)

    async def _is_archived(self, session: Session) -> bool:
        """Whether the archive holds the session just as it was read."""
        if (stored := await self._store.get(keys.archived(session.id))) is None:
            return False
        length = None if session.finished else session.revision
        return Mark.model_validate_json(stored).length == length

    async def _bring_back(self, id: str) -> None:
        entries, unchanged = await self.read_stored(id)
        log = [op.Append(keys.log(id), entry) for entry in entries]
        empty = op.LogLength(keys.log(id), 0)
        await self._store.commit([*log, op.DeleteRecord(keys.archived(id))], [empty, *unchanged])


def _parse(id: str, entries: list[bytes]) -> Session:
    with _parsing(id):
        return read_session(id, entries)


@contextmanager
def _parsing(id: str) -> Iterator[None]:
    """The cause is left out, since it would quote the log."""
    try:
        yield
    except (ValueError, LookupError, AttributeError, AssertionError):
        raise UnreadableError(id, "its log is damaged") from None


def _indexes(owner: events.Owner | None, app: str | None) -> list[str]:
    by_user = [keys.owned_by(owner)] if owner else []
    by_app = [keys.started_by(app)] if app else []
    return [keys.ALL, *by_user, *by_app]
