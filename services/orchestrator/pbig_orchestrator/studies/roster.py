"""Goes through a study's participants, one at a time, so that memory doesn't grow with them."""

from collections.abc import AsyncIterator
from contextlib import suppress

from pbig.errors import NotFoundError
from pbig_orchestrator.sessions.repository import Repository
from pbig_orchestrator.sessions.state import Session
from pbig_orchestrator.studies.records import Participant, Records
from pbig_orchestrator.studies.summary import summarise


class Roster:
    def __init__(self, records: Records, repository: Repository) -> None:
        self.records, self.repository = records, repository

    async def summarised(self, study: str, after: str = "") -> AsyncIterator[Participant]:
        """Each with their summary, unless they withdrew."""
        async for participant in self.records.participants(study, after):
            if participant.status == "active":
                with suppress(NotFoundError):
                    participant.summary = summarise(await self.repository.load(participant.id))
            yield participant

    async def sessions(self, study: str) -> AsyncIterator[tuple[Participant, Session]]:
        async for participant in self.records.participants(study):
            try:
                session = await self.repository.load_once(participant.id)
            except NotFoundError:  # They withdrew.
                continue
            yield participant, session
