"""A model whose networks run in the generator service."""

import asyncio
import io
from collections.abc import Coroutine
from typing import Any, TypeVar

import numpy as np
from PIL import Image

from pbig.models.images import Pixels
from pbig.models.model import Model
from pbig.rpc.clients import GeneratorClient
from pbig.search.space import Latents, SearchSpace
from pbig.search.strategy import Critic

_T = TypeVar("_T")


class RemoteModel(Model):
    """A model that calls the generator.

    Its methods block, so call them from a thread other than `loop`'s.
    """

    def __init__(
        self,
        generator: GeneratorClient,
        loop: asyncio.AbstractEventLoop,
        version: str,
        space: SearchSpace,
        has_discriminator: bool,
    ) -> None:
        super().__init__(version, version, space)
        self._generator, self._loop, self._has_discriminator = generator, loop, has_discriminator

    def generate(self, latents: Latents) -> Pixels:
        files = self._wait(self._generator.generate(self.version, latents))
        return np.stack([np.asarray(Image.open(io.BytesIO(file))) for file in files])

    @property
    def critic(self) -> Critic | None:
        return self._gradient if self._has_discriminator else None

    def _gradient(self, latents: Latents) -> Latents:
        return self._wait(self._generator.gradient(self.version, latents))

    def _wait(self, call: Coroutine[Any, Any, _T]) -> _T:
        """Each call has a deadline of its own, which follows the model's pace."""
        return asyncio.run_coroutine_threadsafe(call, self._loop).result()
