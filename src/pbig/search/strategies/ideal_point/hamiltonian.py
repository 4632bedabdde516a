"""Moves particles without changing their distribution: Hamiltonian Monte Carlo (Neal, 2011).

The mass matrix is the prior's precision plus the stiffest directions of the likelihood, which the
particles' own gradients show. The step size adapts to the share of moves that are accepted.
"""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from pbig.search.strategies.ideal_point.particles import Particles, Prior
from pbig.search.tensors import to_tensor

_STIFF_DIRECTIONS = 24
_FIRST_STEP, _LEAST_STEP, _LONGEST_STEP, _ACCEPTED = 0.6, 0.02, 1.2, 0.6
_RELABEL = 0.2


class HamiltonianSampler:
    def __init__(self, prior: Prior) -> None:
        self._prior, self._step = prior, _FIRST_STEP
        # Axes [size, directions], and how much a move shrinks along each, less 1.
        self._stiffness: tuple[Tensor, Tensor] | None = None

    def move(
        self,
        particles: Particles,
        log_likelihood: Callable[[Particles], Tensor],
        rng: np.random.Generator,
    ) -> Particles:
        """Two leapfrog steps. Attributes have no gradient, so some are redrawn between the two."""
        prior, (position, labels, _), count = self._prior, particles, len(particles.position)

        def energy(at: Particles, momentum: Tensor) -> Tensor:
            return (at.position.square() + momentum.square()).sum(1) / 2 - log_likelihood(at)

        def gradient(position: Tensor, labels: Tensor) -> Tensor:
            point = position.detach().requires_grad_()
            return torch.autograd.grad(log_likelihood(prior.at(point, labels)).sum(), point)[0]

        momentum = to_tensor(rng.standard_normal(position.shape, np.float32))
        step = self._step * to_tensor(0.5 + rng.random((count, 1), np.float32))
        before = energy(particles, momentum)
        position = position + step / 2 * self._whitened(momentum)
        momentum = momentum + step * self._whitened(gradient(position, labels) - position)
        position = position + step * self._whitened(momentum)
        labels = prior.relabelled(labels, _RELABEL, rng)
        gradients = gradient(position, labels)
        momentum = momentum + step * self._whitened(gradients - position)
        proposed = prior.at(position + step / 2 * self._whitened(momentum), labels)

        allowance = to_tensor(rng.standard_exponential(count, np.float32))
        accepted = energy(proposed, momentum) < before + allowance
        self._adapt(gradients, accepted)
        both = zip(proposed, particles, strict=True)
        return Particles(*(torch.where(accepted[:, None], new, old) for new, old in both))

    def _whitened(self, vectors: Tensor) -> Tensor:
        if self._stiffness is None:
            return vectors
        axes, shrinkage = self._stiffness
        return vectors.addmm(vectors @ axes * shrinkage, axes.T)

    def _adapt(self, gradients: Tensor, accepted: Tensor) -> None:
        step = self._step * math.exp(float(accepted.float().mean()) - _ACCEPTED)
        self._step = min(max(step, _LEAST_STEP), _LONGEST_STEP)
        if len(gradients := gradients[accepted]) > _STIFF_DIRECTIONS:
            # One power iteration finds the leading axes of the gradients' covariance well enough.
            sketch = gradients.T @ (gradients @ gradients[:_STIFF_DIRECTIONS].T)
            basis = torch.linalg.qr(sketch.double()).Q
            inside = gradients.double() @ basis
            curvatures, axes = torch.linalg.eigh(inside.T @ inside / len(inside))
            self._stiffness = (basis @ axes).float(), (1 + curvatures).rsqrt().float() - 1
