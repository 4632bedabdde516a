"""Participants who stay away. They lose their hold on a place, but never their right to finish."""

import time
from contextlib import suppress

from pbig.errors import NotFoundError
from pbig.store import interface as op
from pbig.studies.events import Lapsed
from pbig.studies.session import ParticipantSession, as_participant
from pbig.studies.study import Study
from pbig_orchestrator.errors import UnreadableError
from pbig_orchestrator.repositories.sessions import SessionRepository
from pbig_orchestrator.repositories.studies import StudyRepository, away_key, silent_key, watch
from pbig_orchestrator.sessions.service import Sessions

_AWAY_SECONDS = 10  # Longer than a reload, or a glance at another window.


class Absences:
    def __init__(
        self, records: StudyRepository, repository: SessionRepository, sessions: Sessions
    ) -> None:
        self._repository, self._sessions, self._store = repository, sessions, records.store

    async def note_presence(self, session: ParticipantSession, present: bool) -> None:
        """Notes what the participant's page says. Their next answer overrules it."""
        key, now = away_key(session.id), time.time()
        if present:
            if await self._store.get(key):
                await self._store.commit([op.DeleteRecord(key)])
        elif session.assignment.place is not None and not session.finished:
            away = op.Put(key, str(now).encode(), 60 * session.assignment.abandon_minutes)
            await self._store.commit([away, watch(session.id, now + _AWAY_SECONDS + 1)])

    async def replaceable(self, study: Study) -> ParticipantSession | None:
        """A participant who holds a place, and has plainly left."""
        async for id in op.members(self._store, silent_key(study.id)):
            with suppress(NotFoundError, UnreadableError):
                session = await self._repository.load_participant(id)
                under_way = not (session.finished or session.lapsed)
                if under_way and await self.left_at(session, study) <= time.time():
                    return session
            await self._store.commit([op.IndexRemove(silent_key(study.id), id)])
        return None

    async def free_place(self, session: ParticipantSession) -> None:
        """Does nothing if the participant has just come back."""
        with suppress(NotFoundError):
            # An outage may have cut their last step short.
            if session.awaits_query or session.stage == "rating":
                session = as_participant(await self._sessions.apply(session, lambda _: None))
            if not session.finished:
                await self._sessions.append(session, Lapsed())

    async def left_at(self, session: ParticipantSession, study: Study) -> float:
        """The time from which a participant counts as having left.

        Somebody who has to wait was told that they may go.
        """
        if session.flow.resumes_at(session):
            return session.abandoned_at
        last = session.log[-1].at.timestamp()
        silent = last + 60 * study.spec.replace_minutes
        away = float(await self._store.get(away_key(session.id)) or 0)
        return min(silent, away + _AWAY_SECONDS) if away > last else silent
