"""Participants who stay away. They lose their hold on a place, but never their right to finish."""

import time
from contextlib import suppress

from pbig.errors import NotFoundError
from pbig.store import interface as op
from pbig_orchestrator.chores import isolated
from pbig_orchestrator.errors import UnreadableError
from pbig_orchestrator.sessions.repository import Repository
from pbig_orchestrator.sessions.service import Sessions
from pbig_orchestrator.sessions.state import Session
from pbig_orchestrator.studies.course import Course
from pbig_orchestrator.studies.departures import Departures
from pbig_orchestrator.studies.records import WATCHED, Records, away_key, silent_key, watch
from pbig_orchestrator.studies.study import Study

_AWAY_SECONDS = 10  # Longer than a reload, or a glance at another window.


class Absences:
    def __init__(
        self,
        records: Records,
        repository: Repository,
        sessions: Sessions,
        course: Course,
        departures: Departures,
    ) -> None:
        self._records, self._repository, self._sessions = records, repository, sessions
        self._course, self._departures, self._store = course, departures, records.store

    async def note_presence(self, session: Session, present: bool) -> None:
        """What the participant's page says. Their next answer overrules it."""
        assert session.terms
        key, now = away_key(session.id), time.time()
        if present:
            if await self._store.get(key):
                await self._store.commit([op.DeleteRecord(key)])
        elif session.terms.place is not None and not session.finished:
            away = op.Put(key, str(now).encode(), 60 * session.terms.abandon_minutes)
            await self._store.commit([away, watch(session.id, now + _AWAY_SECONDS + 1)])

    async def replaceable(self, study: Study) -> Session | None:
        """Somebody who holds a place, and has plainly left."""
        async for id in op.members(self._store, silent_key(study.id)):
            with suppress(NotFoundError, UnreadableError):
                session = await self._repository.load(id)
                under_way = not (session.finished or session.lapsed)
                if under_way and await self._left_at(session, study) <= time.time():
                    return session
            await self._store.commit([op.IndexRemove(silent_key(study.id), id)])
        return None

    async def free_place(self, session: Session) -> None:
        """Does nothing if the participant has just come back."""
        with suppress(NotFoundError):
            # An outage may have cut their last step short.
            if session.awaits_query or session.stage == "rating":
                session = await self._sessions.apply(session, lambda _: None)
            if not session.finished:
                change = await self._course.ending(session, "abandoned")
                await self._repository.append(session, change)

    async def patrol(self) -> None:
        """Frees the places of people who have stayed away, and erases expired previews."""
        async for entry in op.members(self._store, WATCHED):
            at, _, id = entry.partition(":")
            with isolated(id):
                if int(at) > time.time():
                    return
                later: list[op.Write] = []
                with suppress(NotFoundError):
                    later = await self._look_at(id)
                await self._store.commit([op.IndexRemove(WATCHED, entry), *later])

    async def _look_at(self, id: str) -> list[op.Write]:
        """Gives what to note about them, with when to look again."""
        if (participant := await self._records.participant(id)) is None:
            return []
        if participant.place is None:
            await self._departures.erase(participant.study, id)
            return []
        study = await self._records.study(participant.study)
        while not ((session := await self._repository.load(id)).finished or session.lapsed):
            now, deadline, period = time.time(), _deadline(session), 60 * study.spec.replace_minutes
            if deadline <= now:
                await self.free_place(session)
            elif (left_at := await self._left_at(session, study)) > now:
                waiting = session.seconds_left()[1] if session.stage == "viewing" else 0
                return [watch(id, min(left_at, deadline, now + waiting + period) + 1)]
            else:  # They may come back, and leave again.
                again = min((now // period + 1) * period, deadline)
                return [op.IndexAdd(silent_key(study.id), id), watch(id, again + 1)]
        return []

    async def _left_at(self, session: Session, study: Study) -> float:
        """Somebody who waits out a delay was told that they may leave, and so hasn't."""
        if session.stage == "viewing":
            return _deadline(session)
        last = session.log[-1].at.timestamp()
        silent = last + 60 * study.spec.replace_minutes
        away = float(await self._store.get(away_key(session.id)) or 0)
        return min(silent, away + _AWAY_SECONDS) if away > last else silent


def _deadline(session: Session) -> float:
    """The time for viewing and the delay after it don't count as staying away."""
    terms, since = session.terms, session.log[-1].at.timestamp()
    assert terms
    if session.stage == "viewing":
        waited = session.stage_began.timestamp() + terms.viewing_seconds + terms.delay_seconds
        since = max(since, waited)
    return since + 60 * terms.abandon_minutes
