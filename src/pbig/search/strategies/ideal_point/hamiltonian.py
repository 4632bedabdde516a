"""Moves particles without changing their distribution: Hamiltonian Monte Carlo (Neal, 2011).

The mass matrix is the prior's precision plus the stiffest directions of the likelihood, which the
particles' own gradients show. The step size adapts to the share of moves that are accepted.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pbig.search.strategies.ideal_point.arrays import Floats
from pbig.search.strategies.ideal_point.particles import Particles, Prior
from pbig.search.strategy import State

_STIFF_DIRECTIONS = 24
_FIRST_STEP, _LEAST_STEP, _LONGEST_STEP, _ACCEPTED = 0.6, 0.02, 1.2, 0.6
# The chance that an attribute is redrawn inside a move, and the most that are redrawn on average.
_RELABEL, _MOST_RELABELLED = 0.2, 0.4

# Takes positions and labels. Gives their particles, the log likelihood of each, and a function for
# the gradient of that by the position.
Evaluate = Callable[[Floats, Floats], tuple[Particles, Floats, Callable[[], Floats]]]


@dataclass(frozen=True, eq=False)
class HamiltonianSampler:
    prior: Prior
    step: float = _FIRST_STEP
    # Axes [size, directions], and how much a move shrinks along each, less 1.
    stiffness: tuple[Floats, Floats] | None = None

    @np.errstate(all="ignore")  # A path that overflows ends in an energy that is rejected.
    def move(
        self,
        particles: Particles,
        log_likelihoods: Floats,
        evaluate: Evaluate,
        rng: np.random.Generator,
    ) -> tuple[Particles, Floats, Self]:
        """Gives the moved particles, their log likelihoods, and the sampler for the next move.

        Attributes have no gradient, so some are redrawn between its two leapfrog steps.
        """
        (position, labels, _), count = particles, len(log_likelihoods)
        momentum = rng.standard_normal(position.shape, np.float32)
        step = self.step * (0.5 + rng.random((count, 1), np.float32))
        before = _energy(position, momentum, log_likelihoods)
        position = position + step / 2 * self._whitened(momentum)
        momentum += step * self._whitened(evaluate(position, labels)[2]() - position)
        position = position + step * self._whitened(momentum)
        share = _MOST_RELABELLED / max(len(self.prior.space.open_attributes), 1)
        labels = self.prior.relabelled(labels, min(_RELABEL, share), rng)
        gradients = evaluate(position, labels)[2]()
        momentum += step * self._whitened(gradients - position)
        position = position + step / 2 * self._whitened(momentum)
        moved, reached, _ = evaluate(position, labels)

        allowance = rng.standard_exponential(count, np.float32)
        accepted = _energy(position, momentum, reached) < before + allowance
        _reject(~accepted, (*moved, reached), (*particles, log_likelihoods))
        return moved, reached, self._adapted(gradients[accepted], count)

    def switch(
        self,
        particles: Particles,
        log_likelihoods: Floats,
        evaluate: Evaluate,
        rng: np.random.Generator,
    ) -> tuple[Particles, Floats]:
        """A Metropolis step that changes one attribute of each particle, and nothing else."""
        moved, reached, _ = evaluate(particles.position, self.prior.switched(particles.labels, rng))
        rejected = reached + rng.standard_exponential(len(reached), np.float32) < log_likelihoods
        _reject(rejected, (*moved[1:], reached), (*particles[1:], log_likelihoods))
        return moved, reached

    def state(self) -> State:
        stiffness = dict(zip(("axes", "shrinkage"), self.stiffness or (), strict=False))
        return {"step": np.array([self.step]), **stiffness}

    def restored(self, state: State) -> Self:
        stiffness = (state["axes"], state["shrinkage"]) if "axes" in state else None
        return replace(self, step=state["step"].item(), stiffness=stiffness)

    def _whitened(self, vectors: Floats) -> Floats:
        if self.stiffness is None:
            return vectors
        axes, shrinkage = self.stiffness
        return vectors + (vectors @ axes * shrinkage) @ axes.T

    def _adapted(self, gradients: Floats, tried: int) -> Self:
        """`gradients` are those of the moves that were accepted."""
        step = self.step * math.exp(len(gradients) / tried - _ACCEPTED)
        step, stiffness = min(max(step, _LEAST_STEP), _LONGEST_STEP), self.stiffness
        if len(gradients) > _STIFF_DIRECTIONS:
            # One power iteration finds the leading axes of the gradients' covariance well enough.
            exact = gradients.astype(float)
            basis = np.linalg.qr(exact.T @ (exact @ exact[:_STIFF_DIRECTIONS].T))[0]
            inside = exact @ basis
            curvatures, axes = np.linalg.eigh(inside.T @ inside / len(inside))
            shrinkage = 1 / np.sqrt(1 + curvatures) - 1
            stiffness = (basis @ axes).astype(np.float32), shrinkage.astype(np.float32)
        return replace(self, step=step, stiffness=stiffness)


def _reject(rejected: Floats, proposed: Sequence[Floats], before: Sequence[Floats]) -> None:
    rows = np.flatnonzero(rejected)
    for new, old in zip(proposed, before, strict=True):
        new[rows] = old[rows]


def _energy(position: Floats, momentum: Floats, log_likelihoods: Floats) -> Floats:
    energy: Floats = (np.square(position) + np.square(momentum)).sum(1) / 2 - log_likelihoods
    return energy
