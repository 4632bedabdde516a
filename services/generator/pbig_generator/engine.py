"""Runs models in batches, each model on a thread of its own, within the memory limit."""

import asyncio
import os
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from prometheus_client import Gauge

from pbig.errors import InvalidInputError, UnavailableError
from pbig.models.catalog import Catalog
from pbig.models.condition_input import Given
from pbig.models.folder_model import FolderModel
from pbig.models.images import Pixels, encode_png
from pbig.models.memory.footprint import is_opaque
from pbig.models.memory.plan import Limits, placed
from pbig.models.previews import encode_jpeg
from pbig.models.projection import project, require_projectable
from pbig.runtime.batching import Batcher
from pbig.runtime.compute import torch_executor
from pbig.runtime.load import Load
from pbig.runtime.memory import MIB
from pbig.search.space import Latents, SearchSpace
from pbig_generator.model_cache import ModelCache
from pbig_generator.registry import Registry, Served
from pbig_generator.settings import GeneratorSettings
from pbig_generator.shared_pictures import Lane, SharedPictures

_MOST_PROJECTIONS, _MOST_WRITERS = 4, 16
_BATCH_SECONDS = 1  # About the longest that a newcomer waits for a fast model's batch.
_SMALL_SIDE = 64  # A whole backlog of pictures up to this size takes a few megabytes.
_ENCODING = placed(16 * MIB)
_LOAD = Gauge("pbig_generator_load", "Images that are waiting or being made, averaged")


class Engine:
    def __init__(self, catalog: Catalog, settings: GeneratorSettings) -> None:
        self._settings, self._limits = settings, Limits.here(settings)
        torch.backends.cudnn.benchmark = True
        self.models = ModelCache(settings, self._limits)
        self.registry = Registry(catalog, settings, self._limits, self.models)
        self._load = Load()
        _LOAD.set_function(self._load.average)
        self._batcher = Batcher[Lane, Latents, Any](self._run, self._batch_size, self._max_backlog)
        # Of the memory for replies, half is for pictures that people wait for. An eighth each is
        # for speculative ones, for finished ones, and for two copies of the reply being sent.
        self._eighth, self._replies = self._limits.replies // 8, Counter[bool]()
        self._shared = SharedPictures(self._batcher, self._eighth)
        # More of these than there are spare cores would take turns away from the batches.
        spare = (os.cpu_count() or 1) - settings.torch_threads
        self._writers = ThreadPoolExecutor(max(min(spare, _MOST_WRITERS), 1), "writer")
        # A projection takes seconds, which no batch should wait for. Slow models have their own.
        self._projectors = {slow: _Projector(settings.torch_threads) for slow in (False, True)}
        self._encoder = torch_executor(1, settings.torch_threads)

    async def generate(
        self, served: Served, latents: Latents, speculative: bool = False, previews: bool = False
    ) -> list[bytes]:
        with (
            self._replying(served, len(latents), speculative),
            self._load.holding(0 if speculative else len(latents)),
        ):
            if served.is_slow:
                pictures = await self._shared.generate(served, latents, speculative)
            elif previews and served.plan.previews:
                return await self._batcher.submit((served, "previews"), list(latents), speculative)
            else:
                lane: Lane = (served, "pixels")
                pictures = await self._batcher.submit(lane, list(latents), speculative)
            return await self._files(pictures, previews)

    async def warm_up(self, served: Served) -> None:
        """Draws, so that the model's speed is known and nobody waits for a first picture.

        On a GPU, that records a graph for each size of batch.
        """
        plan = served.plan
        lane: Lane = (served, "pixels")
        latents = list(plan.folder.space.sample(plan.batches.pictures, np.random.default_rng(0)))
        if plan.device == "cuda" and not is_opaque(plan.folder):
            for size in reversed(range(self._most(served).bit_length())):
                draw = partial(FolderModel.generate, latents=np.stack(latents[: 1 << size]))
                await self.models.run(plan, plan.working("pixels", 1 << size), draw)
        await self._batcher.submit(lane, latents[:1])
        if served.seconds_per_picture < 2 * _BATCH_SECONDS:
            await self._files(await self._batcher.submit(lane, latents[:1]), previews=False)
        if not served.is_slow:
            await self.generate(served, latents[0][None], previews=True)
        if plan.folder.has_discriminator and not served.is_slow:
            await self.discriminate(served, latents[0][None], with_gradient=True)

    async def discriminate(
        self, served: Served, latents: Latents, with_gradient: bool
    ) -> tuple[NDArray[np.float32], Latents]:
        if note := served.plan.note:
            raise InvalidInputError(f"model {served.plan.folder.manifest.name!r}: {note}")
        lane: Lane = (served, "gradients" if with_gradient else "scores")
        scores, gradients = zip(*await self._batcher.submit(lane, list(latents)), strict=True)
        return np.array(scores), np.array(gradients)

    async def project(self, served: Served, pixels: Pixels, space: SearchSpace) -> Latents:
        require_projectable(space)
        plan, projector = served.plan, self._projectors[served.is_slow]
        if projector.places.locked():
            raise UnavailableError("the queue is full")
        async with projector.places, projector.turn:
            work = partial(project, pixels=pixels, space=space)
            quick = not served.is_slow
            return await self.models.run(plan, plan.projecting, work, projector.thread, quick)

    async def encode(self, served: Served, given: Given) -> Latents:
        return await self.models.run(
            served.plan, _ENCODING, lambda model: model.encode(given), self._encoder
        )

    @contextmanager
    def _replying(self, served: Served, count: int, speculative: bool) -> Iterator[None]:
        """Holds room for a request's pictures until they are sent."""
        side = served.plan.folder.manifest.image_size
        each = 3 * side**2 if side > _SMALL_SIDE else 0
        if count > 1 and count * each > self._eighth:
            raise InvalidInputError(
                f"ask for at most {max(self._eighth // each, 1)} pictures of this size at once"
            )
        held = self._replies[speculative]
        if each and held and held + count * each > self._eighth * (1 if speculative else 4):
            raise UnavailableError("the queue is full")
        self._replies[speculative] += count * each
        try:
            yield
        finally:
            self._replies[speculative] -= count * each

    def _most(self, served: Served) -> int:
        plan = served.plan
        most = self._settings.max_batch or (64 if plan.device == "cuda" else 16)
        return min(most, plan.batches.pictures)

    def _batch_size(self, lane: Lane) -> int:
        served, output = lane
        if served.is_slow:
            return 1
        most = min(self._most(served), int(_BATCH_SECONDS / served.seconds_per_picture))
        planned = {"pixels": most, "previews": served.plan.previews}
        return min(most, planned.get(output, served.plan.batches.gradients))

    def _max_backlog(self, lane: Lane) -> int:
        in_time = self._settings.max_backlog_seconds / (lane[0].seconds_per_picture or 1e-3)
        return min(self._settings.max_backlog, int(in_time))

    async def _run(self, lane: Lane, rows: list[Latents]) -> list[Any]:
        (served, output), latents = lane, np.stack(rows)

        def work(model: FolderModel) -> list[Any]:
            if output == "previews":  # Encoding them takes less than handing them to a writer.
                return list(map(encode_jpeg, model.preview(latents)))
            if output != "pixels":
                return list(zip(*model.discriminate(latents, output == "gradients"), strict=True))
            began = time.perf_counter()
            pictures = model.generate(latents)
            served.note_batch((time.perf_counter() - began) / len(rows))
            return list(pictures)

        working = served.plan.working(output, len(rows))
        return await self.models.run(served.plan, working, work, quick=not served.is_slow)

    async def _files(self, pictures: list[Pixels], previews: bool) -> list[bytes]:
        """Large pictures go one by one, so that another request's needn't wait for all of them."""
        loop, files = asyncio.get_running_loop(), list[bytes]()
        step = max(MIB // pictures[0].nbytes, 1)
        for start in range(0, len(pictures), step):
            part = map(encode_jpeg if previews else encode_png, pictures[start : start + step])
            files += await loop.run_in_executor(self._writers, list, part)
        return files


class _Projector:
    def __init__(self, threads: int) -> None:
        self.thread, self.places = torch_executor(1, threads), asyncio.Semaphore(_MOST_PROJECTIONS)
        self.turn = asyncio.Lock()  # Those that wait for the thread claim no memory.
