"""Pictures for latents: ordered from the generator before a browser asks, and kept a while.

Each caller, such as a session, has a queue of its own and only a few pictures at the generator. So
callers take turns, and one who asks for too much holds up nobody but themself. A fast model's
pictures go in one batch. A slow model's go one by one, so that each can be shown when it is done.
"""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from contextvars import Context, copy_context
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from cachetools import TTLCache
from prometheus_client import Counter

from pbig.rpc.clients import GeneratorClient
from pbig.runtime.load import Load
from pbig.search.questions import CHOICES
from pbig.search.space import Latents
from pbig_orchestrator.errors import TooManyError

_IMAGES = Counter("pbig_images", "Images that were asked for, by where they were", ["source"])
_AHEAD = Counter("pbig_images_ahead", "Images for screens that might come next", ["outcome"])
_KEEP_SECONDS, _KEEP_SLOW_SECONDS = 300, 1800
_BATCH = CHOICES[-1] + 1  # The largest query about pictures, with its estimate.
_MOST_WAITING = 256

_Key = tuple[str, bytes]  # A model version and a latent.


@dataclass(eq=False)
class _Order:
    key: _Key
    latent: Latents
    image: asyncio.Future[bytes] = field(default_factory=asyncio.Future)
    context: Context = field(default_factory=copy_context)  # The request's id and trace.
    awaited: bool = False


@dataclass
class _Queue:
    caller: str
    version: str
    waiting: list[_Order] = field(default_factory=list)
    calls: set[asyncio.Task[None]] = field(default_factory=set)


class ImageCache:
    def __init__(self, generator: GeneratorClient, max_bytes: int, load: Load) -> None:
        self._generator, self._load, self.pace = generator, load, generator.pace
        # Apart, so that neither cheap pictures nor guesses push out those that took seconds.
        self._fast = _cache(max_bytes, _KEEP_SECONDS)
        self._slow = _cache(3 * max_bytes, _KEEP_SLOW_SECONDS)
        self._ahead = _cache(max_bytes, _KEEP_SECONDS)
        self._ordered: dict[_Key, _Order] = {}
        self._queues: dict[tuple[str, str], _Queue] = {}  # By caller and model version.

    def order(self, caller: str, version: str, latents: Sequence[Latents]) -> None:
        """Starts on a screen's pictures, in this order and before the caller's earlier ones.

        Of those, any that nobody has asked for are dropped.
        """
        queue = self._queue(caller, version)
        earlier, queue.waiting = queue.waiting, []
        for order in earlier:
            if not order.awaited:
                del self._ordered[order.key]
        for latent in latents:
            if (key := (version, latent.tobytes())) not in self._ordered and not self._kept(key):
                self._enqueue(queue, key, latent)
        queue.waiting += [order for order in earlier if order.awaited]
        self._send_soon(queue)

    async def image(self, caller: str, version: str, latent: Latents) -> bytes:
        """The picture as a PNG, at its full size."""
        if image := self._kept(key := (version, latent.tobytes())):
            _IMAGES.labels("cached").inc()
            return image
        _IMAGES.labels("ordered" if key in self._ordered else "missed").inc()
        if key not in self._ordered:
            if len((queue := self._queue(caller, version)).waiting) >= _MOST_WAITING:
                raise TooManyError(f"more than {_MOST_WAITING} images are waiting for you", 1)
            self._enqueue(queue, key, latent)
            self._send_soon(queue)
        self._ordered[key].awaited = True
        return await asyncio.shield(self._ordered[key].image)

    async def draw_ahead(self, version: str, latent: Latents) -> None:
        """Draws a picture that may be wanted, when the generator is idle.

        It is in no queue, so whoever does come to want it never waits for this call.
        """
        key = (version, latent.tobytes())
        if not any(key in place for place in (self._slow, self._ahead, self._ordered)):
            (image,) = await self._generator.generate(version, latent[None], speculative=True)
            _AHEAD.labels("drawn").inc()
            _keep(self._ahead, key, image)

    async def done_with(self, caller: str, version: str) -> None:
        """Returns once none of this caller's pictures is waiting or being drawn."""
        while queue := self._queues.get((caller, version)):
            await (asyncio.wait(queue.calls) if queue.calls else asyncio.sleep(0))

    def callers(self, version: str) -> int:
        """How many callers have pictures of this model waiting or being drawn."""
        return sum(queue.version == version for queue in self._queues.values())

    def _kept(self, key: _Key) -> bytes | None:
        if image := self._ahead.pop(key, None):
            _AHEAD.labels("used").inc()
            _keep(self._slow, key, image)
        return image or self._fast.get(key) or self._slow.get(key)

    def _queue(self, caller: str, version: str) -> _Queue:
        return self._queues.setdefault((caller, version), _Queue(caller, version))

    def _enqueue(self, queue: _Queue, key: _Key, latent: Latents) -> None:
        order = self._ordered[key] = _Order(key, latent)
        # Whoever waits for it hears of a failure. If nobody does, the next request tries again.
        order.image.add_done_callback(asyncio.Future.exception)
        queue.waiting.append(order)

    def _send_soon(self, queue: _Queue) -> None:
        """Not at once, so that pictures which are asked for together share a batch."""
        asyncio.get_running_loop().call_soon(self._send, queue)

    def _send(self, queue: _Queue) -> None:
        fast = self.pace.is_fast(queue.version)
        # With one call to spare, no generator is idle between two of a screen's pictures.
        size, most_calls = (_BATCH, 1) if fast else (1, len(self._generator.replicas) + 1)
        while queue.waiting and len(queue.calls) < most_calls:
            batch, queue.waiting = queue.waiting[:size], queue.waiting[size:]
            call = asyncio.create_task(self._draw(queue, batch, fast), context=batch[0].context)
            queue.calls.add(call)
            call.add_done_callback(partial(self._ended, queue))
        if not queue.calls and self._queues.get(name := (queue.caller, queue.version)) is queue:
            del self._queues[name]

    def _ended(self, queue: _Queue, call: asyncio.Task[None]) -> None:
        queue.calls.discard(call)
        if not call.cancelled():
            self._send(queue)

    async def _draw(self, queue: _Queue, batch: list[_Order], fast: bool) -> None:
        try:
            with self._load.holding(int(fast)):  # A slow model's queue has a limit of its own.
                latents = np.stack([order.latent for order in batch])
                images = await self._generator.generate(queue.version, latents)
        except Exception as error:
            # The rest would wait as long, to fail the same way.
            failed, queue.waiting = [*batch, *queue.waiting], []
            for order in failed:
                self._ordered.pop(order.key).image.set_exception(error)
            return
        cache = self._fast if self.pace.is_fast(queue.version) else self._slow
        for order, image in zip(batch, images, strict=True):
            self._ordered.pop(order.key).image.set_result(image)
            _keep(cache, order.key, image)


def _cache(max_bytes: int, seconds: float) -> TTLCache[_Key, bytes]:
    return TTLCache(max_bytes, seconds, getsizeof=len)


def _keep(cache: TTLCache[_Key, bytes], key: _Key, image: bytes) -> None:
    with suppress(ValueError):  # It is larger than the whole cache.
        cache[key] = image
