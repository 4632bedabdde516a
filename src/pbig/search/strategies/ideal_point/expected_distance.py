"""The expected distance from any picture to the target, and a descent that minimises it."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from pbig.search.space import Latents, SearchSpace
from pbig.search.strategies.ideal_point.belief import Belief
from pbig.search.strategies.ideal_point.geometry import Geometry
from pbig.search.tensors import to_tensor

# A Gaussian can put a squared distance below zero, and a square root is too steep near it.
_LEAST_SQUARE = 0.1
# The steps that a line search tries, as shares of a typical latent's length.
_STRIDES = np.array([0, 0.01, 0.03, 0.07], np.float32)[:, None]


@dataclass(frozen=True, eq=False)
class ExpectedDistance:
    geometry: Geometry
    belief: Belief
    space: SearchSpace
    shortest: float

    def project(self, latents: Latents) -> Latents:
        return self.space.project(latents, self.shortest)

    def margins(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Each picture's distance less the threshold for "neither", and its gradient.

        `rows` [..., pictures, preference] describe the pictures of one query, or of many.
        """
        distances = (rows @ self.belief.mean).clamp_min(_LEAST_SQUARE).sqrt()
        slopes = rows / (2 * distances.mean(-1)[..., None, None])
        slopes[..., -1] = -1
        return distances - self.belief.mean[-1], slopes

    def descend(self, latent: Latents, preference: Tensor, steps: int) -> Latents:
        """Moves a latent [dim] toward a preference's target, within the typical set."""
        space, preference = self.space, self.geometry.cautious(preference)
        for _ in range(steps):
            slope = self.geometry.slopes(to_tensor(latent), preference[None])
            options = latent - _STRIDES * stride(slope, space).numpy(force=True)
            latent = self._nearest(self.project(options), preference)
        if variants := [space.variants(latent, a) for a in space.open_attributes]:
            latent = self._nearest(np.concatenate(variants), preference)
        return latent

    def _nearest(self, latents: Latents, preference: Tensor) -> Latents:
        squares = self.geometry.design_rows(to_tensor(latents)) @ preference
        nearest: Latents = latents[int(squares.argmin())]
        return nearest


def stride(vectors: Tensor, space: SearchSpace) -> Tensor:
    """Each vector's part in the noise, at a typical latent's length."""
    noise = vectors[:, : space.noise_dim]
    noise = noise * (space.radius / noise.square().sum(1, keepdim=True).sqrt().clamp_min(1e-12))
    return torch.nn.functional.pad(noise, (0, space.dim - space.noise_dim))
