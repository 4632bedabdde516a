"""Session logs in the store."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime

from pbig.errors import NotFoundError
from pbig.search.space import Latents
from pbig.store import interface as op
from pbig_orchestrator.sessions import events
from pbig_orchestrator.sessions.state import Picture, Session

_INDEX = "sessions"


class Repository:
    def __init__(self, store: op.Store) -> None:
        self._store = store

    async def create(self, session: Session) -> None:
        key = _log(session.id)
        appends = [op.Append(key, events.encode_event(event)) for event in session.log]
        # Ids are random, so this fails only as a retry of a commit that went through.
        await self._store.commit(
            [*appends, op.IndexAdd(_INDEX, session.id)],
            when=[op.LogLength(key, 0), op.RecordIs(_tombstone(session.id), None)],
        )

    async def load(self, id: str) -> Session:
        created, *rest = await self._read(id)
        assert isinstance(created, events.Created)
        return Session(id, created, rest)

    async def append(self, session: Session, event: events.Event) -> bool:
        """Stores and applies the event, unless the log has changed since the session was read."""
        key = _log(session.id)
        stored = await self._store.commit(
            [op.Append(key, events.encode_event(event))], when=[op.LogLength(key, session.revision)]
        )
        if stored:
            session.apply(event)
        return stored

    async def picture(
        self, id: str, picture: Picture, sliders: Sequence[float] = ()
    ) -> tuple[str, Latents]:
        """A picture's model version and latent, without reading the whole log."""
        (created,), (event,) = await self._read(id, 0, 1), await self._read(id, picture.event, 1)
        assert isinstance(created, events.Created)
        assert isinstance(event, events.Pictured)
        if isinstance(event, events.Offered):
            space = created.space.given({})
            return created.model_version, event.slid(picture.slot, sliders, space)
        return created.model_version, event.pictures[picture.slot]

    async def erase(self, id: str) -> None:
        """Removes the log, which also fails every append that is under way."""
        tombstone = json.dumps({"format": 1, "at": datetime.now(UTC).isoformat()}).encode()
        await self._store.commit(
            [op.Put(_tombstone(id), tombstone), op.DeleteLog(_log(id)), op.IndexRemove(_INDEX, id)]
        )

    async def _read(self, id: str, start: int = 0, limit: int | None = None) -> list[events.Event]:
        if entries := await self._store.read_log(_log(id), start, limit):
            return [events.decode_event(entry) for entry in entries]
        if await self._store.get(_tombstone(id)):
            raise NotFoundError("this session was deleted")
        raise NotFoundError(f"unknown session {id[:64]!r}")


def _log(id: str) -> str:
    return f"session:{id}"


def _tombstone(id: str) -> str:
    return f"erased:{id}"
