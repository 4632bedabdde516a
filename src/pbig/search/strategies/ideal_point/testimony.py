"""What one person has said in words about their target."""

from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Self

import numpy as np
from numpy.typing import NDArray

from pbig.search.interview import Interview, Interviewer
from pbig.search.questions import Observation, WhichValue
from pbig.search.space import Latents
from pbig.search.strategies.ideal_point.arrays import Floats
from pbig.search.strategies.ideal_point.geometry import Geometry
from pbig.search.strategies.ideal_point.particles import Prior
from pbig.search.strategies.ideal_point.posterior import Posterior
from pbig.search.strategy import ScoredQuery, State

_GUESSES = 16


@lru_cache(32)
def interview_for(prior: Prior) -> Interview:
    """An attribute shows as much as the prior's geometry says. Searches of one space share it."""
    return Interview(prior.space, prior.settings.misremembers, partial(_separation, prior.geometry))


def _separation(geometry: Geometry, latents: Latents) -> Floats:
    """The mean squared distance among each of n sets of latents [size, n, dim]."""
    rows = np.array([geometry.design_rows(each) for each in latents])
    return geometry.separation(rows, geometry.masks[None][None])[:, 0]


@dataclass(frozen=True, eq=False)
class Testimony:
    interview: Interview
    named: Floats  # [labels]: 1 for each value that an answer named
    asked: NDArray[np.bool_]  # [attributes]

    @classmethod
    def none(cls, interview: Interview) -> Self:
        attributes, labels = interview.columns.shape
        return cls(interview, np.zeros(labels, np.float32), np.zeros(attributes, bool))

    @property
    def evidence(self) -> Floats | None:
        return self.interview.evidence(self.named) if self.named.any() else None

    def after(self, observation: Observation) -> Self:
        """An answer about an attribute that has since been fixed is left out."""
        about = np.array(
            [a == observation.question.asked_attribute for a in self.interview.attributes]
        )
        named, columns = self.named.copy(), np.flatnonzero(about @ self.interview.columns)
        if about.any() and isinstance(observation.choice, int):
            named[columns[observation.choice]] += observation.weight
        return replace(self, named=named, asked=self.asked | about)

    def next_query(self, interviewer: Interviewer, posterior: Posterior) -> ScoredQuery | None:
        """Its samples keep to what was said, and vary the guess that shows the attribute best."""
        interview, space = self.interview, self.interview.space
        index = interview.choose(interviewer, self.named, self.asked)
        if index == len(interview.attributes):
            return None
        attribute, guesses = interview.attributes[index], posterior.targets[:_GUESSES]
        shortest = posterior.prior.settings.shortest
        guesses[:, : space.noise_dim] *= shortest
        guesses[:, space.width :] += 2 * self.named
        samples = space.variants(space.project(guesses, shortest), attribute)
        clearest = _separation(posterior.prior.geometry, samples).argmax()
        return ScoredQuery(samples[:, clearest], question=WhichValue(attribute=attribute))

    def state(self) -> State:
        return {"named": self.named, "asked": self.asked}

    def restored(self, state: State) -> Self:
        return replace(self, named=state["named"], asked=state["asked"])
