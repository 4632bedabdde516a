"""Gets a fast model's pictures ready for the query that a session has just opened.

A caller that prefers *previews* gets them as JPEGs in the reply itself, and makes no request for
them. For any other, their PNGs are ordered. A slow model's are ordered sooner, by `Sessions`.
"""

import asyncio

import numpy as np
from prometheus_client import Counter

from pbig.errors import PbigError
from pbig.rpc.clients import GeneratorClient
from pbig.runtime.load import Load
from pbig.search.registry import find_strategy
from pbig.search.space import Latents
from pbig.sessions.state import Picture, Session
from pbig_orchestrator.image_cache import ImageCache

_PREVIEWS = Counter("pbig_previews", "Pictures for a reply to hold", ["outcome"])
_LARGEST_SIDE = 256  # Larger pictures are fetched at the size that they are shown.
_PATIENCE_SECONDS = 3


class Screens:
    def __init__(self, generator: GeneratorClient, images: ImageCache, load: Load) -> None:
        self._generator, self._images, self._load = generator, images, load
        self._drawing: set[str] = set()  # Sessions take turns: each has one call at a time.

    async def prepare(self, session: Session, previews: bool) -> dict[Picture, bytes]:
        """The previews, if they are wanted and can be had. The pictures' URLs work either way."""
        version = session.created.model_version
        if not (self._generator.pace.is_fast(version) and (latents := _latents(session))):
            return {}
        if previews and self._suit(session) and session.id not in self._drawing:
            files = await self._draw(session.id, version, np.stack(list(latents.values())))
            _PREVIEWS.labels("sent" if files else "missed").inc(len(latents))
            return dict(zip(latents, files, strict=False))
        self._images.order(session.id, version, list(latents.values()))
        return {}

    def _suit(self, session: Session) -> bool:
        """A strategy that takes features needs the PNGs anyway."""
        created = session.created
        side = self._generator.image_sizes.get(created.model_version)
        takes_features = find_strategy(created.strategy).takes_features(session.space)
        return side is not None and side <= _LARGEST_SIDE and not takes_features

    async def _draw(self, id: str, version: str, latents: Latents) -> list[bytes]:
        """The answer is stored by now, so no failure here may fail its reply."""
        self._drawing.add(id)
        try:
            with self._load.holding():
                async with asyncio.timeout(_PATIENCE_SECONDS):
                    return await self._generator.generate(version, latents, previews=True)
        except (PbigError, TimeoutError):
            return []
        finally:
            self._drawing.discard(id)


def _latents(session: Session) -> dict[Picture, Latents]:
    """Those of the open query and its estimate, unless it shows other pictures, like a line-up."""
    if not (session.open_query and session.takes_answers):
        return {}
    frame = session.frame
    pictures = [*frame.query, *[frame.estimate] * session.flow.display(session).estimate]
    sources = {picture: session.source(picture) for picture in pictures}
    latents = {picture: x for picture, x in sources.items() if isinstance(x, np.ndarray)}
    return latents if len(latents) == len(sources) else {}
