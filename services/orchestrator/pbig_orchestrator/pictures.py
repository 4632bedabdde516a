"""Turns whatever a session shows into a PNG: a latent, an upload, or somebody else's result."""

from pbig.errors import NotFoundError
from pbig.search.space import Latents
from pbig.sessions.events import Reference, Source
from pbig.studies.events import Result, Upload
from pbig_orchestrator.image_cache import ImageCache
from pbig_orchestrator.repositories.sessions import SessionRepository
from pbig_orchestrator.repositories.uploads import Uploads
from pbig_orchestrator.studies.shared import SharedSearches


class Pictures:
    def __init__(
        self,
        images: ImageCache,
        uploads: Uploads,
        repository: SessionRepository,
        searches: SharedSearches,
    ) -> None:
        self._images, self._uploads = images, uploads
        self._repository, self._searches = repository, searches

    async def png(self, caller: str, version: str, source: Source) -> bytes:
        """`caller` names whose share of the generator it takes."""
        if isinstance(source, Upload):
            return await self._uploads.read(source.id)
        if isinstance(source, Reference):
            source = await self._result(Result(source.id))
        return await self._images.image(caller, version, source)

    async def _result(self, result: Result) -> Latents:
        if not result.is_shared:
            session = await self._repository.load(result.id)
            return session.latent(session.result or session.frame.estimate)
        if (estimate := (await self._searches.state(result.id)).estimate) is None:
            raise NotFoundError("this shared search hasn't begun")
        return estimate
