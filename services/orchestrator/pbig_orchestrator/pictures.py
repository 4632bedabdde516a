"""Turns whatever a session shows into a PNG: a latent, an upload, or somebody else's result."""

from pbig.errors import NotFoundError
from pbig.search.space import Latents
from pbig_orchestrator.painter import Painter
from pbig_orchestrator.sessions.events import Result, Source, Upload
from pbig_orchestrator.sessions.repository import Repository
from pbig_orchestrator.studies.shared import SharedSearches
from pbig_orchestrator.studies.uploads import Uploads


class Pictures:
    def __init__(
        self, painter: Painter, uploads: Uploads, repository: Repository, searches: SharedSearches
    ) -> None:
        self._painter, self._uploads = painter, uploads
        self._repository, self._searches = repository, searches

    async def png(self, caller: str, version: str, source: Source) -> bytes:
        """`caller` names whose share of the generator it takes."""
        if isinstance(source, Upload):
            return await self._uploads.read(source.id)
        latent = await self._result(source.subject) if isinstance(source, Result) else source
        return await self._painter.image(caller, version, latent)

    async def _result(self, subject: str) -> Latents:
        if "-" not in subject:
            session = await self._repository.load(subject)
            return session.latent(session.result or session.frame.estimate)
        if (estimate := (await self._searches.state(subject)).estimate) is None:
            raise NotFoundError("this shared search hasn't begun")
        return estimate
