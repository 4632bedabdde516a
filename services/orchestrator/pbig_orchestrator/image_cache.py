"""Pictures for latents: ordered from the generator before a browser asks, and kept a while.

Each caller, such as a session, has a queue of its own and at most one batch at the generator. So
callers take turns, and one who asks for too much holds up nobody but themself.
"""

import asyncio
from collections.abc import Sequence
from contextvars import Context, copy_context
from itertools import islice

import numpy as np
from cachetools import TTLCache
from prometheus_client import Counter

from pbig.rpc.clients import GeneratorClient
from pbig.runtime.load import Load
from pbig.search.questions import CHOICES
from pbig.search.space import Latents
from pbig_orchestrator.errors import TooManyError

_IMAGES = Counter("pbig_images", "Images that were asked for, by where they were", ["source"])
_KEEP_SECONDS = 300
_BATCH = CHOICES[-1] + 1  # The largest query, with its estimate.
_MOST_WAITING = 256

_Key = tuple[str, bytes]  # A model version and a latent.
_Queue = dict[_Key, tuple[Latents, Context]]  # The context has the request's id and trace.


class ImageCache:
    def __init__(self, generator: GeneratorClient, max_bytes: int, load: Load) -> None:
        self._generator, self._load = generator, load
        self._made: TTLCache[_Key, bytes] = TTLCache(max_bytes, _KEEP_SECONDS, getsizeof=len)
        self._ordered: dict[_Key, asyncio.Future[bytes]] = {}
        self._queues: dict[tuple[str, str], _Queue] = {}  # By caller and model version.
        self._draining: set[asyncio.Task[None]] = set()

    def order(self, caller: str, version: str, latents: Sequence[Latents]) -> None:
        """Starts on pictures that will be asked for, unless earlier ones are still waiting."""
        if not self._queues.get((caller, version)):
            for latent in latents:
                if (version, latent.tobytes()) not in self._made:
                    self._enqueue(caller, version, latent)

    async def image(self, caller: str, version: str, latent: Latents) -> bytes:
        key = (version, latent.tobytes())
        if image := self._made.get(key):
            _IMAGES.labels("cached").inc()
            return image
        _IMAGES.labels("ordered" if key in self._ordered else "missed").inc()
        return await asyncio.shield(self._enqueue(caller, version, latent))

    def _enqueue(self, caller: str, version: str, latent: Latents) -> asyncio.Future[bytes]:
        if (key := (version, latent.tobytes())) in self._ordered:
            return self._ordered[key]
        if (queue := self._queues.get((caller, version))) is None:
            queue = self._queues[caller, version] = {}
            self._draining.add(task := asyncio.create_task(self._drain(caller, version, queue)))
            task.add_done_callback(self._draining.discard)
        if len(queue) >= _MOST_WAITING:
            raise TooManyError(f"more than {_MOST_WAITING} images are waiting for you", 1)
        queue[key] = latent, copy_context()
        image = self._ordered[key] = asyncio.get_running_loop().create_future()
        # Whoever waits for it hears of a failure. If nobody does, the next request tries again.
        image.add_done_callback(asyncio.Future.exception)
        return image

    async def _drain(self, caller: str, version: str, queue: _Queue) -> None:
        while batch := list(islice(queue, _BATCH)):
            latents, contexts = zip(*map(queue.pop, batch), strict=True)
            try:
                with self._load.holding():
                    drawing = self._generator.generate(version, np.stack(latents))
                    images = await asyncio.create_task(drawing, context=contexts[0])
            except Exception as error:
                for key in (*batch, *queue):  # The rest would wait as long, to fail the same way.
                    self._ordered.pop(key).set_exception(error)
                break
            for key, image in zip(batch, images, strict=True):
                self._ordered.pop(key).set_result(image)
                if len(image) < self._made.maxsize:
                    self._made[key] = image
        del self._queues[caller, version]
