"""A participant's id with us, which follows from their id on the platform."""

from cachetools import TTLCache

from pbig.studies.platform_ids import canonical
from pbig.studies.study import Study
from pbig_orchestrator.repositories.sessions import SessionRepository
from pbig_orchestrator.repositories.studies import StudyRepository
from pbig_orchestrator.tokens import Signer


class Pseudonyms:
    def __init__(
        self, records: StudyRepository, repository: SessionRepository, signer: Signer
    ) -> None:
        self._records, self._repository, self._signer = records, repository, signer
        self._spellings: TTLCache[str, dict[str, str]] = TTLCache(16, 3600)

    def hashed(self, text: str) -> str:
        """A pseudonym for a text.

        It starts with a letter, or a spreadsheet would take some for numbers.
        """
        return f"p{self._signer.sign(f'participant:{text}')[:23]}"

    async def of(self, study: Study, platform_id: str) -> str:
        """A person's pseudonym: the same for each spelling of their id, but not across studies."""
        plain = canonical(platform_id)
        if not study.canonical_ids:  # Somebody who was erased has left no spelling to go by.
            stored = (await self._stored_spellings(study)).get(plain, plain.upper())
            for spelling in (platform_id, stored):
                if await self.is_used(id := self.hashed(f"{study.id}:platform:{spelling}")):
                    return id
        return self.hashed(f"{study.id}:platform:{plain}")

    async def is_used(self, id: str) -> bool:
        return bool(await self._records.participant(id)) or await self._repository.was_erased(id)

    async def _stored_spellings(self, study: Study) -> dict[str, str]:
        """The stored ids that aren't canonical. No newcomer's pseudonym is made from one."""
        if (spellings := self._spellings.get(study.id)) is None:
            spellings = self._spellings[study.id] = {
                canonical(id): id
                async for participant in self._records.participants(study.id)
                if (id := participant.platform_id) and id != canonical(id)
            }
        return spellings
