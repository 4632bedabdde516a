"""The posterior over the target and the person, as particles that can hold several guesses.

Each answer weighs the particles, which are then resampled and moved: resample-move sequential
Monte Carlo (Gilks and Berzuini, 2001). A change of mind is a change point (Adams and MacKay, 2007).
A few particles are born with a new target at each answer, and the likelihood sums over the answer
at which the present target began.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from pbig.search.questions import Observation
from pbig.search.space import Latents
from pbig.search.strategies.ideal_point.arrays import Floats, softmax
from pbig.search.strategies.ideal_point.hamiltonian import HamiltonianSampler
from pbig.search.strategies.ideal_point.history import Answered, History, remembered
from pbig.search.strategies.ideal_point.particles import Particles, Prior
from pbig.search.strategies.ideal_point.response_model import ResponseModel
from pbig.search.strategy import State

_NEWBORN = 16
# A Hamiltonian move changes too few of many attributes, so a wrong value would stay for long.
_ATTRIBUTES_PER_SWITCH, _MOST_SWITCHES = 4, 4


class Posterior:
    """Its fields are replaced and never changed in place, so a shallow copy keeps its state."""

    def __init__(
        self, prior: Prior, rng: np.random.Generator, evidence: Floats | None = None
    ) -> None:
        """`evidence` [labels] is the log likelihood of an interview's answers under each value."""
        self.prior, self.evidence = prior, evidence
        self.particles = prior.draw(prior.settings.particles, rng, evidence=evidence)
        self._sampler = HamiltonianSampler(prior)
        self._answers: tuple[Answered, ...] = ()  # The newest is first.

    @property
    def nbytes(self) -> int:
        held = sum(array.nbytes for array in self.particles)
        return held + sum(answer.rows.nbytes + 256 for answer in self._answers)

    @property
    def targets(self) -> Latents:
        return self.prior.targets(self.particles.position, self.particles.labels)

    @property
    def people(self) -> ResponseModel:
        return self.prior.people(self.particles.position)

    @property
    def says_equal(self) -> bool:
        return any(answer.equal for answer in self._answers)

    @property
    def uncertainty(self) -> float:
        """The mean squared distance between two guesses, by their features."""
        looks = self.prior.geometry.appearances(self.particles.preferences)
        return 2 * float(np.vdot(looks, looks) / len(looks) - np.square(looks.mean(0)).sum())

    def state(self) -> State:
        rows = {f"rows.{i}": answer.rows for i, answer in enumerate(self._answers)}
        facts = np.array([answer[1:] for answer in self._answers], float)
        return {**self.particles._asdict(), **self._sampler.state(), **rows, "facts": facts}

    def restore(self, state: State) -> None:
        self.particles = Particles(*(state[name] for name in Particles._fields))
        self._sampler = self._sampler.restored(state)
        self._answers = tuple(
            Answered(state[f"rows.{i}"], int(pictures), *others)
            for i, (pictures, *others) in enumerate(state["facts"].tolist())
        )

    def weigh(self, observation: Observation, rng: np.random.Generator) -> float:
        """Takes in an answer, and gives the probability that was foreseen for it.

        For a chosen picture, that is its chance against the other pictures alone.
        """
        prior, count = self.prior, len(self.particles.position)
        latest = prior.answered(observation)
        earlier = remembered((latest, *self._answers))[1:]
        newborn = prior.draw(_NEWBORN, rng, like=self.particles.position)
        pool = Particles(*map(np.concatenate, zip(self.particles, newborn, strict=True)))
        people, drift = prior.people(pool.position), prior.settings.drift
        shares = np.repeat([(1 - drift) / count, drift / _NEWBORN], [count, _NEWBORN])
        (chances,), _ = History([latest]).likelihoods(pool.preferences, people)
        foreseen = float(chances @ shares)
        if any(answer.equal or answer.neither for answer in earlier):
            (chances,), _ = History([latest], earlier).likelihoods(pool.preferences, people)

        levels = (chances * shares).cumsum()
        self._answers = latest._replace(log_predicted=math.log(levels[-1])), *earlier
        marks = (np.arange(count) + rng.random()) / count * levels[-1]
        survivors = levels[:-1].searchsorted(marks)[rng.permutation(count)]
        self.particles = Particles(*(column.take(survivors, 0) for column in pool))
        return foreseen

    def move(self, rng: np.random.Generator) -> None:
        """Spreads out the copies that resampling made."""
        history = History(self._answers)
        reached, _ = self._log_likelihoods(history, self.particles)
        evaluate = partial(self._evaluate, history)
        for _ in range(self.prior.settings.moves):
            self.particles, reached, self._sampler = self._sampler.move(
                self.particles, reached, evaluate, rng
            )
        switches = len(self.prior.space.open_attributes) // _ATTRIBUTES_PER_SWITCH
        for _ in range(min(switches, _MOST_SWITCHES)):
            self.particles, reached = self._sampler.switch(self.particles, reached, evaluate, rng)

    def _evaluate(
        self, history: History, position: Floats, labels: Floats
    ) -> tuple[Particles, Floats, Callable[[], Floats]]:
        particles, by_position = self.prior.at(position, labels)
        log_likelihoods, gradients = self._log_likelihoods(history, particles)
        return particles, log_likelihoods, lambda: by_position(*gradients())

    def _log_likelihoods(
        self, history: History, particles: Particles
    ) -> tuple[Floats, Callable[[], tuple[Floats, Floats]]]:
        """Answers from before a change of mind keep the probability that they were given with.

        The function gives the gradients by the preferences, and by the traits.
        """
        people = self.prior.people(particles.position)
        chances, pullback = history.likelihoods(particles.preferences, people)
        gains = (np.log(chances) - history.log_predicted).cumsum(0)
        gains[:-1] += math.log(max(self.prior.settings.drift, 1e-30))
        began, log_likelihoods = softmax(gains, 0)
        if self.evidence is not None:
            log_likelihoods += particles.labels[:, -len(self.evidence) :] @ self.evidence
        # An answer counts by the chance that the present target began with it, or before.
        return log_likelihoods, lambda: pullback(began[::-1].cumsum(0)[::-1] / chances)
