"""What the store holds about studies beside their sessions, and where."""

from collections.abc import AsyncIterator
from datetime import datetime
from typing import Literal, Self

from cachetools import TTLCache
from pydantic import BaseModel, PrivateAttr

from pbig.errors import NotFoundError
from pbig.store import interface as op
from pbig_orchestrator.studies.study import Study
from pbig_orchestrator.studies.summary import Summary

STUDIES = "studies"
# Participants under way, as the time to look at them again, a colon and their id.
WATCHED = "participants:watched"

StudyStatus = Literal["draft", "open", "paused", "closed"]
Status = Literal["active", "completed", "rejected", "abandoned", "withdrawn"]


class Record(BaseModel):
    """It remembers how it was read, so that a change can depend on its not having changed."""

    format: Literal[1] = 1
    _stored: bytes | None = PrivateAttr(None)

    @property
    def key(self) -> str:
        raise NotImplementedError

    @classmethod
    async def read(cls, store: op.Store, key: str) -> Self | None:
        if (stored := await store.get(key)) is None:
            return None
        record = cls.model_validate_json(stored)
        record._stored = stored
        return record

    @property
    def unchanged(self) -> op.RecordIs:
        return op.RecordIs(self.key, self._stored)

    def put(self, **changes: object) -> op.Put:
        return op.Put(self.key, self.model_copy(update=changes).model_dump_json().encode())


class Places(Record):
    """Whether a study takes people, and which of its numbered places are free."""

    study: str
    status: StudyStatus
    quota: int
    next: int = 0
    returned: list[int] = []

    @property
    def key(self) -> str:
        return f"places:{self.study}"

    @property
    def taken(self) -> int:
        return self.next - len(self.returned)

    @property
    def first_free(self) -> int | None:
        return min(self.returned, default=self.next if self.next < self.quota else None)

    def taking(self, place: int) -> op.Put:
        returned = [other for other in self.returned if other != place]
        return self.put(next=max(self.next, place + 1), returned=returned)

    def returning(self, place: int) -> op.Put:
        return self.put(returned=[*self.returned, place])


class Participant(Record):
    id: str  # A pseudonym, and also their session's id.
    study: str
    token_hash: str
    platform_id: str | None
    status: Status = "active"
    place: int | None  # None in a preview.
    arm: str
    target: int | None
    consented_at: datetime
    consent_version: str
    training: bool
    summary: Summary | None = None  # Kept while their session can't change.

    @property
    def key(self) -> str:
        return f"participant:{self.id}"

    @property
    def held_place(self) -> int | None:
        return self.place if self.status in ("active", "completed") else None


def study_key(id: str) -> str:
    return f"study:{id}"


def members_key(study: str) -> str:
    return f"participants:{study}"


def watch(id: str, at: float) -> op.IndexAdd:
    return op.IndexAdd(WATCHED, f"{at:012.0f}:{id}")


class Records:
    def __init__(self, store: op.Store) -> None:
        self.store = store
        self._opened: TTLCache[str, Study] = TTLCache(64, 30)  # These never change.

    async def study(self, id: str) -> Study:
        if cached := self._opened.get(id):
            return cached
        if (stored := await self.store.get(study_key(id))) is None:
            raise _unknown(id)
        if (study := Study.model_validate_json(stored)).opened_at:
            self._opened[id] = study
        return study

    async def places(self, study: str) -> Places:
        if places := await Places.read(self.store, f"places:{study}"):
            return places
        raise _unknown(study)

    async def participant(self, id: str) -> Participant | None:
        return await Participant.read(self.store, f"participant:{id}")

    async def participants(self, study: str, after: str = "") -> AsyncIterator[Participant]:
        async for id in op.members(self.store, members_key(study), after):
            if participant := await self.participant(id):
                yield participant


def _unknown(study: str) -> NotFoundError:
    return NotFoundError(f"unknown study {study[:64]!r}")
