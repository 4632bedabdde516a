"""The posterior over the target and the person, as particles that can hold several guesses.

Each answer weighs the particles, which are then resampled and moved: resample-move sequential
Monte Carlo (Gilks and Berzuini, 2001). A change of mind is a change point (Adams and MacKay, 2007).
A few particles are born with a new target at each answer, and the likelihood sums over the answer
at which the present target began.
"""

import math

import numpy as np
import torch
from torch import Tensor

from pbig.search.questions import Observation
from pbig.search.space import Latents
from pbig.search.strategies.ideal_point.hamiltonian import HamiltonianSampler
from pbig.search.strategies.ideal_point.history import History
from pbig.search.strategies.ideal_point.particles import Particles, Prior
from pbig.search.strategies.ideal_point.response_model import ResponseModel
from pbig.search.tensors import to_tensor

_NEWBORN = 16


class Posterior:
    def __init__(self, prior: Prior, rng: np.random.Generator) -> None:
        self.prior, self.particles = prior, prior.draw(prior.settings.particles, rng)
        self._sampler = HamiltonianSampler(prior)
        self._history: History | None = None

    @property
    def nbytes(self) -> int:
        held = [*self.particles, *([self._history.rows] if self._history else [])]
        return sum(tensor.untyped_storage().nbytes() for tensor in held)

    @property
    def targets(self) -> Latents:
        return self.prior.targets(self.particles.position, self.particles.labels).numpy(force=True)

    @property
    def people(self) -> ResponseModel:
        return self.prior.people(self.particles.position)

    @property
    def says_equal(self) -> bool:
        return self._history is not None and bool(self._history.equal.any())

    @property
    def uncertainty(self) -> float:
        """The mean squared distance between two guesses, by their features."""
        looks = self.prior.geometry.appearances(self.particles.preferences)
        return 2 * float((looks - looks.mean(0)).square().sum()) / len(looks)

    def weigh(self, observation: Observation, rng: np.random.Generator) -> float:
        """Takes in an answer, and gives the probability that was foreseen for it.

        For a chosen picture, that is its chance against the other pictures alone.
        """
        prior, count = self.prior, len(self.particles.position)
        latest = prior.history(observation)
        self._history = history = self._history.followed_by(latest) if self._history else latest
        newborn = prior.draw(_NEWBORN, rng, like=self.particles.position)
        pool = Particles(*map(torch.cat, zip(self.particles, newborn, strict=True)))
        people, drift = prior.people(pool.position), prior.settings.drift
        shares = torch.tensor([(1 - drift) / count] * count + [drift / _NEWBORN] * _NEWBORN)
        foreseen = float(latest.likelihoods(pool.preferences, people)[0] @ shares)

        levels = (history.likelihoods(pool.preferences, people, slice(1))[0] * shares).cumsum(0)
        history.log_predicted[0] = levels[-1].log()
        marks = (torch.arange(count) + rng.random()) / count * levels[-1]
        survivors = torch.searchsorted(levels[:-1], marks)[to_tensor(rng.permutation(count))]
        self.particles = Particles(*(column[survivors] for column in pool))
        return foreseen

    def move(self, rng: np.random.Generator) -> None:
        """Spreads out the copies that resampling made."""
        for _ in range(self.prior.settings.moves):
            self.particles = self._sampler.move(self.particles, self._log_likelihood, rng)

    def _log_likelihood(self, particles: Particles) -> Tensor:
        """Answers from before a change of mind keep the probability that they were given with."""
        history, people = self._history, self.prior.people(particles.position)
        assert history
        gains = history.likelihoods(particles.preferences, people).log() - history.log_predicted
        began = torch.full((len(gains), 1), math.log(max(self.prior.settings.drift, 1e-30)))
        began[-1] = 0
        return (gains.cumsum(0) + began).logsumexp(0)
