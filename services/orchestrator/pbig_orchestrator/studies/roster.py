"""Goes through a study's participants, a few at a time, so that memory doesn't grow with them."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable

from pbig.errors import NotFoundError
from pbig.sessions.state import Session
from pbig.store import interface as op
from pbig.studies.participant import Participant
from pbig.studies.session import ParticipantSession, as_participant
from pbig.studies.summary import summarise
from pbig_orchestrator.errors import UnreadableError
from pbig_orchestrator.repositories.sessions import SessionRepository
from pbig_orchestrator.repositories.studies import StudyRepository, unreadable_key

_AT_ONCE = 8  # Each may wait for a bucket.


class Roster:
    def __init__(self, records: StudyRepository, repository: SessionRepository) -> None:
        self.records, self.repository = records, repository

    async def summarised(self, study: str, after: str = "") -> AsyncIterator[Participant]:
        """Each with their summary, unless they withdrew."""
        async for participant in self.records.participants(study, after):
            await self.summarise(participant)
            yield participant

    async def summarise(self, participant: Participant) -> None:
        """Gives somebody who is under way their summary so far."""
        active = participant.status == "active"
        if active and (session := await self._read(participant, self.repository.load)):
            participant.summary = summarise(session)

    async def sessions(self, study: str) -> AsyncIterator[tuple[Participant, ParticipantSession]]:
        """Sessions that can't be read are left out, and listed as the study's `unreadable`."""
        unreadable = set(await self.records.unreadable(study))
        async for few in _batched(self.records.participants(study)):
            sessions = await asyncio.gather(
                *(self._read(p, self.repository.load_once) for p in few)
            )
            for participant, session in zip(few, sessions, strict=True):
                if session and session.id in unreadable:
                    mended = op.IndexRemove(unreadable_key(study), session.id)
                    await self.records.store.commit([mended])
                if session:
                    yield participant, session

    async def beyond_quota(self, study: str) -> set[str]:
        """The participants who completed when as many others as the quota already had."""
        if (places := await self.records.places(study)).taken <= places.quota:
            return set()
        completed = [
            (p.ended_at or p.consented_at, p.id)
            async for p in self.records.participants(study)
            if p.status == "completed" and not p.withdrawn
        ]
        return {id for _, id in sorted(completed)[places.quota :]}

    async def _read(
        self, participant: Participant, load: Callable[[str], Awaitable[Session]]
    ) -> ParticipantSession | None:
        try:
            return as_participant(await load(participant.id))
        except UnreadableError as error:
            await self.records.note_unreadable(participant.study, participant.id, error)
        except NotFoundError:
            if not await self.repository.was_erased(participant.id):
                lost = UnreadableError(participant.id, "its log is missing")
                await self.records.note_unreadable(participant.study, participant.id, lost)
        return None


async def _batched(participants: AsyncIterator[Participant]) -> AsyncIterator[list[Participant]]:
    few: list[Participant] = []
    async for participant in participants:
        few.append(participant)
        if len(few) == _AT_ONCE:
            yield few
            few = []
    yield few
