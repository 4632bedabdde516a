"""How people leave a study other than by finishing: withdrawal, erasure, and staying away."""

import time
from contextlib import suppress

from pbig.errors import NotFoundError
from pbig.store import interface as op
from pbig_orchestrator.sessions.repository import Repository
from pbig_orchestrator.sessions.service import Sessions
from pbig_orchestrator.sessions.state import Session
from pbig_orchestrator.studies import shared
from pbig_orchestrator.studies.course import Course
from pbig_orchestrator.studies.learning import Learning
from pbig_orchestrator.studies.records import WATCHED, Participant, Records, members_key, watch


class Departures:
    def __init__(
        self,
        records: Records,
        repository: Repository,
        sessions: Sessions,
        course: Course,
        learning: Learning,
    ) -> None:
        self._records, self._repository, self._sessions = records, repository, sessions
        self._course, self._learning = course, learning

    async def withdraw(self, id: str) -> None:
        """Erases their session. Their id and consent stay, so that they can be paid."""
        await self._remove(id, keep_record=True)

    async def erase(self, id: str) -> None:
        await self._remove(id, keep_record=False)

    async def patrol(self) -> None:
        """Frees the places of people who have stayed away, and erases expired previews."""
        async for entry in op.members(self._records.store, WATCHED):
            at, _, id = entry.partition(":")
            if int(at) > time.time():
                return
            later: list[op.Write] = []
            with suppress(NotFoundError):
                later = await self._look_at(id)
            await self._records.store.commit([op.IndexRemove(WATCHED, entry), *later])

    async def _look_at(self, id: str) -> list[op.Write]:
        if (participant := await self._records.participant(id)) and participant.place is None:
            await self.erase(id)
            return []
        while True:
            session = await self._repository.load(id)
            if session.finished or session.lapsed:
                return []
            if (deadline := _deadline(session)) > time.time():
                return [watch(id, deadline + 1)]
            if (
                session.awaits_query or session.stage == "rating"
            ):  # An outage may have cut it short.
                session = await self._sessions.apply(session, lambda _: None)
            if not session.finished:
                change = await self._course.ending(session, "abandoned")
                await self._repository.append(session, change)

    async def _remove(self, id: str, keep_record: bool) -> None:
        while participant := await self._records.participant(id):
            writes, when = await self._giving_up(participant)
            if keep_record:
                writes.append(participant.put(status="withdrawn", summary=None))
            else:
                listed = op.IndexRemove(members_key(participant.study), id)
                writes += [op.DeleteRecord(participant.key), listed]
            if participant.training:  # First, so that a repeat after a failure does it too.
                await self._learning.forget(participant.study)
            if await self._repository.erase(id, None, writes, [participant.unchanged, *when]):
                return

    async def _giving_up(
        self, participant: Participant
    ) -> tuple[list[op.Write], list[op.Condition]]:
        if participant.place is None:
            return [], []
        study, writes = await self._records.study(participant.study), []
        if study.spec.mode == "shared":
            search = study.search_id(study.cell(participant.place))
            writes = shared.feeding(search, participant.id, None)
        if participant.held_place is None:
            return writes, []
        places = await self._records.places(study.id)
        return [*writes, places.returning(participant.place)], [places.unchanged]


def _deadline(session: Session) -> float:
    """The time for viewing and the delay after it don't count as staying away."""
    assert session.terms
    seconds = 60 * session.terms.abandon_minutes
    if session.stage == "viewing":
        seconds += session.terms.viewing_seconds + session.terms.delay_seconds
    return session.log[-1].at.timestamp() + seconds
