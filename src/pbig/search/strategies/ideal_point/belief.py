"""A Gaussian belief, updated by assumed-density filtering (Minka, 2001).

Each observation is taken in by matching moments, which are computed on Sobol points.
"""

from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
import torch
from torch import Tensor

from pbig.search.tensors import to_tensor

# What one observation may do to a variance. The bounds absorb the error of the quadrature.
_LEAST_KEPT, _MOST_KEPT = 0.05, 1.1
_JITTER = 1e-10


@dataclass(frozen=True, eq=False)
class Predictive:
    """A belief's predictive distribution of some linear functions, less their means."""

    basis: Tensor  # [size, functions]: the directions of the root's columns that they depend on
    values: Tensor  # [points, functions], all equally likely


@dataclass(frozen=True, eq=False)
class Belief:
    """A Gaussian whose covariance is `root @ root.T`, which no rounding can make indefinite."""

    mean: Tensor  # [size]
    root: Tensor  # [size, size]

    @classmethod
    def fit(cls, samples: Tensor) -> Self:
        return cls(samples.mean(0), _root(samples.T.double().cov()))

    def deviations(self, count: int, rng: np.random.Generator) -> Tensor:
        """Draws from the belief, less its mean."""
        noise = rng.standard_normal((count, len(self.mean)), np.float32)
        return to_tensor(noise) @ self.root.T

    def predictive(self, rows: Tensor) -> Predictive:
        basis, spread = torch.linalg.qr((rows @ self.root).T)
        return Predictive(basis, _quadrature(len(rows), rows.device) @ spread)

    def posterior(self, predictive: Predictive, likelihoods: Tensor) -> "Belief":
        """The belief after an observation with these likelihoods at the predictive values."""
        basis, points = predictive.basis, _quadrature(predictive.values.shape[1], self.root.device)
        weights = likelihoods / likelihoods.sum()
        shift = weights @ points
        kept, axes = torch.linalg.eigh((points.T * weights) @ points - shift.outer(shift))
        change = (axes * (kept.clamp(_LEAST_KEPT, _MOST_KEPT).sqrt() - 1)) @ axes.T
        gain = self.root @ basis
        return Belief(self.mean + gain @ shift, self.root.addmm(gain, change @ basis.T))

    def relaxed(self, prior: "Belief", share: float) -> "Belief":
        """The belief if the value has drifted, so that `share` of it is a new draw of `prior`."""
        own, new = self.root.double(), prior.root.double()
        mean = prior.mean + (1 - share) ** 0.5 * (self.mean - prior.mean)
        return Belief(
            mean, _root(torch.addmm(own @ own.T, new, new.T, beta=1 - share, alpha=share))
        )


def _root(covariance: Tensor) -> Tensor:
    root: Tensor = torch.linalg.cholesky(covariance + _JITTER * torch.eye(len(covariance)))
    return root.float().contiguous()


@cache
def _quadrature(size: int, device: torch.device) -> Tensor:
    """Even points of a standard normal, with exactly its mean and covariance."""
    with torch.device("cpu"):
        sobol = torch.quasirandom.SobolEngine(size, scramble=True, seed=0)
        half: Tensor = torch.special.ndtri(
            sobol.draw(128 if size == 2 else 256 if size < 5 else 1024)
        )
        points = torch.cat([half, -half])
        return (points @ _root(points.T.cov(correction=0)).inverse().T).to(device)
