"""A loaded model: latents in, images and discriminator scores out."""

from typing import Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from pbig.errors import InvalidInputError
from pbig.models.folder import ModelFolder
from pbig.models.images import Pixels
from pbig.models.weights import read_networks
from pbig.search.history import Critic
from pbig.search.space import Latents, SearchSpace


def to_pixels(images: Tensor) -> Pixels:
    """Images [n, 1 or 3, height, width] in [-1, 1] as bytes [n, height, width, 3]."""
    levels = (127.5 * images + 127.5).round_().clamp_(0, 255).to(torch.uint8)
    return levels.expand(-1, 3, -1, -1).permute(0, 2, 3, 1).contiguous().cpu().numpy()


class Painter(Protocol):
    """As much of a model as a simulated search or an embedding needs."""

    @property
    def space(self) -> SearchSpace: ...

    @property
    def critic(self) -> Critic | None: ...

    def generate(self, latents: Latents) -> Pixels: ...


class Model:
    def __init__(self, folder: ModelFolder) -> None:
        self.folder = folder
        self.space = folder.space
        self._generator, self._discriminator = read_networks(folder)

    @torch.inference_mode()
    def generate(self, latents: Latents) -> Pixels:
        """Latents [n, dim] to pictures [n, size, size, 3]."""
        return to_pixels(self._generator(*self._split(latents)))

    def discriminate(
        self, latents: Latents, with_gradient: bool = False
    ) -> tuple[NDArray[np.float32], Latents]:
        """D(G(latent)) [n], and its gradient [n, dim], which is zero unless it is asked for."""
        if self._discriminator is None:
            raise InvalidInputError(f"model {self.folder.manifest.name!r} has no discriminator")
        noise, labels = self._split(latents)
        scores = self._discriminator(
            self._generator(noise.requires_grad_(with_gradient), labels), labels
        )
        gradient = np.zeros_like(latents)
        if with_gradient:
            gradient[:, : self.space.noise_dim] = torch.autograd.grad(scores.sum(), noise)[
                0
            ].numpy()
        return scores.detach().numpy(), gradient

    @property
    def critic(self) -> Critic | None:
        if self._discriminator is None:
            return None
        return lambda latents: self.discriminate(latents, with_gradient=True)[1]

    def draw(self, noise: Tensor, labels: Tensor) -> Tensor:
        """Images [n, channels, size, size] in [-1, 1], which gradients can pass through."""
        images: Tensor = self._generator(noise, labels)
        return images

    def _split(self, latents: Latents) -> tuple[Tensor, Tensor]:
        noise = torch.tensor(latents[:, : self.space.noise_dim])
        return noise, torch.from_numpy(self.space.labels(latents))
