"""Draws a slow model's picture once, however many callers ask for it at about the same time."""

import asyncio
from dataclasses import dataclass, field
from typing import Any

from cachetools import TTLCache

from pbig.models.images import Pixels
from pbig.models.memory.plan import Output
from pbig.runtime.batching import Batcher, Ticket
from pbig.search.space import Latents
from pbig_generator.registry import Served

Lane = tuple[Served, Output]
_Key = tuple[str, bytes]  # A model version and a latent
_KEEP_SECONDS = 120


@dataclass(eq=False)
class _Drawing:
    ticket: Ticket[Latents, Any]
    pixels: asyncio.Task[Pixels] = field(init=False)
    callers: int = 0


class SharedPictures:
    def __init__(self, batcher: Batcher[Lane, Latents, Any], max_bytes: int) -> None:
        self._batcher = batcher
        self._drawings: dict[_Key, _Drawing] = {}
        self._finished: TTLCache[_Key, Pixels] = TTLCache(
            max_bytes, _KEEP_SECONDS, getsizeof=lambda pixels: pixels.nbytes
        )

    async def generate(self, served: Served, latents: Latents, speculative: bool) -> list[Pixels]:
        lane: Lane = (served, "pixels")
        keys = [(served.plan.folder.version, latent.tobytes()) for latent in latents]
        found = {key: kept for key in keys if (kept := self._finished.get(key)) is not None}
        wanted = {key: row for key, row in zip(keys, latents, strict=True) if key not in found}
        rows = [d.ticket if (d := self._drawings.get(key)) else row for key, row in wanted.items()]
        for key, ticket in zip(wanted, self._batcher.enqueue(lane, rows, speculative), strict=True):
            if key not in self._drawings:
                self._drawings[key] = drawing = _Drawing(ticket)
                drawing.pixels = asyncio.create_task(self._finish(key, drawing))
            self._drawings[key].callers += 1
        drawings = {key: self._drawings[key] for key in wanted}
        try:
            drawn = await asyncio.gather(*(asyncio.shield(d.pixels) for d in drawings.values()))
        finally:
            for key, drawing in drawings.items():
                self._leave(key, drawing)
        found |= zip(drawings, drawn, strict=True)
        return [found[key] for key in keys]

    def _leave(self, key: _Key, drawing: _Drawing) -> None:
        """A picture that nobody wants is dropped, unless it is being drawn already."""
        drawing.callers -= 1
        if not (drawing.callers or drawing.ticket.started):
            drawing.ticket.result.cancel()
            del self._drawings[key]

    async def _finish(self, key: _Key, drawing: _Drawing) -> Pixels:
        try:
            pixels: Pixels = await drawing.ticket.result
        finally:
            if self._drawings.get(key) is drawing:
                del self._drawings[key]
        if pixels.nbytes <= self._finished.maxsize:
            self._finished[key] = pixels.copy()  # A view would keep its whole batch.
        return pixels
