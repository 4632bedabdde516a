"""Runs models in batches on one thread."""

import asyncio
import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import NDArray
from prometheus_client import Gauge

from pbig.errors import UnavailableError
from pbig.models.catalog import Catalog
from pbig.models.condition_input import Given
from pbig.models.folder import ModelFolder
from pbig.models.folder_model import FolderModel
from pbig.models.images import Pixels, encode_png
from pbig.models.projection import project
from pbig.runtime.batching import Batcher
from pbig.runtime.compute import best_device, torch_executor
from pbig.runtime.load import Load
from pbig.search.space import Latents, SearchSpace
from pbig_generator.model_cache import ModelCache
from pbig_generator.settings import GeneratorSettings

_Task = tuple[FolderModel, Literal["pixels", "scores", "gradients"]]
_MOST_PROJECTIONS, _MOST_PNG_WRITERS = 4, 16
_LOAD = Gauge("pbig_generator_load", "Images that are waiting or being made, averaged")


class Engine:
    def __init__(self, catalog: Catalog, settings: GeneratorSettings) -> None:
        self._device = best_device(settings.device)
        torch.backends.cudnn.benchmark = True
        self.models = ModelCache(catalog, settings, self._device)
        self._max_batch = settings.max_batch or (64 if self._device.type == "cuda" else 16)
        self._load = Load()
        _LOAD.set_function(self._load.average)
        self._batcher: Batcher[_Task, Latents, Any] = Batcher(
            self._run,
            torch_executor(1, settings.torch_threads),
            self._max_batch,
            settings.max_backlog,
        )
        # More of these than there are spare cores would take turns away from the batches.
        spare = (os.cpu_count() or 1) - settings.torch_threads
        self._png_writers = ThreadPoolExecutor(max(min(spare, _MOST_PNG_WRITERS), 1), "png")
        # A projection takes a second or so, which no batch of images should wait for.
        self._projector = torch_executor(1, settings.torch_threads)
        self._encoder = torch_executor(1, settings.torch_threads)
        self._projections = asyncio.Semaphore(_MOST_PROJECTIONS)

    async def generate(self, version: str, latents: Latents) -> list[bytes]:
        with self._load.holding(len(latents)):
            task: _Task = (await self.models.get(version), "pixels")
            pictures = await self._batcher.submit(task, list(latents))
            return await asyncio.get_running_loop().run_in_executor(
                self._png_writers, lambda: [encode_png(picture) for picture in pictures]
            )

    async def warm_up(self, folder: ModelFolder) -> None:
        """Draws once, so that nobody waits for a first picture.

        On a GPU, that records a graph for each size of batch.
        """
        latents = folder.space.sample(self._max_batch, np.random.default_rng(0))
        sizes = range(self._max_batch.bit_length() if self._device.type == "cuda" else 1)
        for size in sizes:
            await self.generate(folder.version, latents[: 1 << size])
        if folder.has_discriminator:
            await self.discriminate(folder.version, latents[:1], with_gradient=True)

    async def discriminate(
        self, version: str, latents: Latents, with_gradient: bool
    ) -> tuple[NDArray[np.float32], Latents]:
        task: _Task = (await self.models.get(version), "gradients" if with_gradient else "scores")
        scores, gradients = zip(*await self._batcher.submit(task, list(latents)), strict=True)
        return np.array(scores), np.array(gradients)

    async def project(self, version: str, pixels: Pixels, space: SearchSpace) -> Latents:
        if self._projections.locked():
            raise UnavailableError("the queue is full")
        async with self._projections:
            return await asyncio.get_running_loop().run_in_executor(
                self._projector, project, await self.models.get(version), pixels, space
            )

    async def encode(self, version: str, given: Given) -> Latents:
        model = await self.models.get(version)
        return await asyncio.get_running_loop().run_in_executor(self._encoder, model.encode, given)

    def _run(self, task: _Task, rows: list[Latents]) -> list[Any]:
        (model, output), latents = task, np.stack(rows)
        if output == "pixels":
            return list(model.generate(latents))
        return list(zip(*model.discriminate(latents, output == "gradients"), strict=True))
