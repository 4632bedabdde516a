"""What the store holds about studies beside their sessions, and where."""

from collections.abc import AsyncIterator, Iterator
from datetime import datetime
from itertools import chain
from typing import Literal, Self

from cachetools import TTLCache
from pydantic import BaseModel, Field, PrivateAttr, ValidationError

from pbig.errors import NotFoundError
from pbig.runtime.logs import log_failure
from pbig.store import interface as op
from pbig_orchestrator.errors import UnreadableError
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
    """Whether a study takes people, and how many hold its numbered places.

    Whoever has begun can finish, so one who comes back to a place that was given away shares it.
    """

    study: str
    status: StudyStatus
    quota: int
    next: int = 0  # The first of those that nobody has had.
    returned: list[int] = []  # Below that, with no holder.
    shared: list[int] = []  # Once for each holder beyond the first.
    # Targets that are shown once, by when somebody who had one withdrew.
    exposed: dict[int, float] = {}

    @property
    def key(self) -> str:
        return f"places:{self.study}"

    @property
    def taken(self) -> int:
        return self.next - len(self.returned) + len(self.shared)

    @property
    def is_full(self) -> bool:
        return self.taken >= self.quota

    def free(self) -> Iterator[int]:
        """Unused ones first, since whoever left one of the others may come back."""
        return chain(range(self.next, self.quota), sorted(self.returned))

    def taking(self, place: int) -> op.Put:
        if place >= self.next:
            return self.put(next=place + 1, returned=[*self.returned, *range(self.next, place)])
        if place in self.returned:
            return self.put(returned=_without(self.returned, place))
        return self.put(shared=[*self.shared, place])

    def returning(self, place: int) -> op.Put:
        if place in self.shared:
            return self.put(shared=_without(self.shared, place))
        return self.put(returned=[*self.returned, place])


def _without(places: list[int], place: int) -> list[int]:
    at = places.index(place)
    return places[:at] + places[at + 1 :]


class Participant(Record):
    id: str  # A pseudonym, and also their session's id.
    study: str
    token_hash: str
    platform_id: str | None
    status: Status = "active"  # A withdrawal after the end leaves it as it was.
    withdrawn: bool = Field(default_factory=lambda given: given["status"] == "withdrawn")
    ended_at: datetime | None = None
    place: int | None  # None in a preview.
    arm: str
    target: int | None
    consented_at: datetime
    consent_version: str
    training: bool
    summary: Summary | None = None  # Kept while their session can't change.

    @property
    def key(self) -> str:
        return participant_key(self.id)

    @property
    def held_place(self) -> int | None:
        holds = self.status in ("active", "completed") and not self.withdrawn
        return self.place if holds else None


def study_key(id: str) -> str:
    return f"study:{id}"


def participant_key(id: str) -> str:
    return f"participant:{id}"


def members_key(study: str) -> str:
    return f"participants:{study}"


def silent_key(study: str) -> str:
    """Participants who seemed to have left when they were last looked at, and may be replaced."""
    return f"participants:{study}:silent"


def unreadable_key(study: str) -> str:
    return f"participants:{study}:unreadable"


def away_key(id: str) -> str:
    """When a participant's page said that it was closed or hidden."""
    return f"away:{id}"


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
        try:
            return await Participant.read(self.store, participant_key(id))
        except ValidationError:
            raise UnreadableError(id, "its participant's record is damaged") from None

    async def participants(self, study: str, after: str = "") -> AsyncIterator[Participant]:
        async for id in op.members(self.store, members_key(study), after):
            try:
                if participant := await self.participant(id):
                    yield participant
            except UnreadableError as error:
                await self.note_unreadable(study, id, error)

    async def note_unreadable(self, study: str, id: str, error: UnreadableError) -> None:
        """One damaged participant mustn't hide the rest, or be left out without a word."""
        log_failure("a participant is left out", error, study=study)
        await self.store.commit([op.IndexAdd(unreadable_key(study), id)])

    async def unreadable(self, study: str) -> list[str]:
        return [id async for id in op.members(self.store, unreadable_key(study))]


def _unknown(study: str) -> NotFoundError:
    return NotFoundError(f"unknown study {study[:64]!r}")
