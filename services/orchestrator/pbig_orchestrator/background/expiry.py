"""Frees the places of participants who have stayed away, and erases previews that have expired."""

import time
from contextlib import suppress

from pbig.errors import NotFoundError
from pbig.runtime.periodic import isolated
from pbig.store import interface as op
from pbig_orchestrator.repositories.sessions import SessionRepository
from pbig_orchestrator.repositories.studies import WATCHED, StudyRepository, silent_key, watch
from pbig_orchestrator.studies.absences import Absences
from pbig_orchestrator.studies.departures import Departures


class Expiry:
    def __init__(
        self,
        records: StudyRepository,
        repository: SessionRepository,
        absences: Absences,
        departures: Departures,
    ) -> None:
        self._records, self._repository, self._store = records, repository, records.store
        self._absences, self._departures = absences, departures

    async def expire_idle(self) -> None:
        """Looks at each participant whose time has come."""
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
        while not (
            (session := await self._repository.load_participant(id)).finished or session.lapsed
        ):
            now, deadline, period = (
                time.time(),
                session.abandoned_at,
                60 * study.spec.replace_minutes,
            )
            if deadline <= now:
                await self._absences.free_place(session)
            elif (left_at := await self._absences.left_at(session, study)) > now:
                resumes = max(session.flow.resumes_at(session) or 0, now)
                return [watch(id, min(left_at, deadline, resumes + period) + 1)]
            else:  # They may come back, and leave again.
                again = min((now // period + 1) * period, deadline)
                return [op.IndexAdd(silent_key(study.id), id), watch(id, again + 1)]
        return []
