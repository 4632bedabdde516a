"""Pictures for latents: ordered from the generator before a browser asks, and kept a while."""

import asyncio
from collections.abc import Sequence

import numpy as np
from cachetools import TTLCache
from prometheus_client import Counter

from pbig.rpc.clients import GeneratorClient
from pbig.runtime.load import Load
from pbig.search.space import Latents

_IMAGES = Counter("pbig_images", "Images that were asked for, by where they were", ["source"])
_KEEP_SECONDS = 300

_Key = tuple[str, bytes]


class Painter:
    def __init__(self, generator: GeneratorClient, max_bytes: int, load: Load) -> None:
        self._generator, self._load = generator, load
        self._made: TTLCache[_Key, bytes] = TTLCache(max_bytes, _KEEP_SECONDS, getsizeof=len)
        self._ordered: dict[_Key, asyncio.Task[dict[_Key, bytes]]] = {}

    def order(self, version: str, latents: Sequence[Latents]) -> None:
        """Starts on those that are missing, in one batch."""
        wanted = {(version, latent.tobytes()): latent for latent in latents}
        missing = {
            k: v for k, v in wanted.items() if k not in self._made and k not in self._ordered
        }
        if missing:
            task = asyncio.create_task(self._make(version, missing))
            # Whoever waits for it hears of a failure. If nobody does, the next request tries again.
            task.add_done_callback(lambda task: task.cancelled() or task.exception())
            self._ordered |= dict.fromkeys(missing, task)

    async def image(self, version: str, latent: Latents) -> bytes:
        key = (version, latent.tobytes())
        if image := self._made.get(key):
            _IMAGES.labels("cached").inc()
            return image
        _IMAGES.labels("ordered" if key in self._ordered else "missed").inc()
        self.order(version, [latent])
        return (await asyncio.shield(self._ordered[key]))[key]

    async def _make(self, version: str, latents: dict[_Key, Latents]) -> dict[_Key, bytes]:
        try:
            with self._load.holding():
                images = await self._generator.generate(version, np.stack([*latents.values()]))
            made = dict(zip(latents, images, strict=True))
            self._made.update({k: v for k, v in made.items() if len(v) < self._made.maxsize})
            return made
        finally:
            for key in latents:
                del self._ordered[key]
