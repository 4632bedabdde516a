"""A loaded model: latents in, images and discriminator scores out."""

from typing import Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from pbig.errors import InvalidInputError
from pbig.models.folder import ModelFolder
from pbig.models.images import Pixels
from pbig.models.runner import Runner, to_bytes
from pbig.models.weights import read_networks
from pbig.runtime.compute import CPU
from pbig.search.history import Critic
from pbig.search.space import Latents, SearchSpace


def to_pixels(images: Tensor) -> Pixels:
    return to_bytes(images).cpu().numpy()


class Painter(Protocol):
    """As much of a model as a simulated search or an embedding needs."""

    @property
    def space(self) -> SearchSpace: ...

    @property
    def critic(self) -> Critic | None: ...

    def generate(self, latents: Latents) -> Pixels: ...


class Model:
    def __init__(self, folder: ModelFolder, device: torch.device = CPU) -> None:
        self.folder, self._device = folder, device
        self.space = folder.space
        self._generator, self._discriminator = read_networks(folder, device)
        self._runner = Runner(self._generator, device)

    def generate(self, latents: Latents) -> Pixels:
        """Latents [n, dim] to pictures [n, size, size, 3]."""
        return self._runner(*self._split(latents))

    def discriminate(
        self, latents: Latents, with_gradient: bool = False
    ) -> tuple[NDArray[np.float32], Latents]:
        """D(G(latent)) [n], and its gradient [n, dim], which is zero unless it is asked for."""
        if self._discriminator is None:
            raise InvalidInputError(f"model {self.folder.manifest.name!r} has no discriminator")
        noise, labels = (part.to(self._device) for part in self._split(latents))
        scores = self._discriminator(
            self._generator(noise.requires_grad_(with_gradient), labels), labels
        )
        gradient = np.zeros_like(latents)
        if with_gradient:
            (slopes,) = torch.autograd.grad(scores.sum(), noise)
            gradient[:, : self.space.noise_dim] = slopes.numpy(force=True)
        return scores.numpy(force=True), gradient

    @property
    def critic(self) -> Critic | None:
        if self._discriminator is None:
            return None
        return lambda latents: self.discriminate(latents, with_gradient=True)[1]

    def draw(self, noise: Tensor, labels: Tensor) -> Tensor:
        """Images [n, channels, size, size] in [-1, 1], which gradients can pass through."""
        images: Tensor = self._generator(noise.to(self._device), labels.to(self._device))
        return images

    def _split(self, latents: Latents) -> tuple[Tensor, Tensor]:
        noise = torch.tensor(latents[:, : self.space.noise_dim])
        return noise, torch.from_numpy(self.space.labels(latents))
