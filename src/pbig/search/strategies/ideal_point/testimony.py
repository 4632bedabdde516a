"""What one person has said in words about their target."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

import numpy as np
from numpy.typing import NDArray

from pbig.search.interview import Interview, Interviewer
from pbig.search.questions import Observation
from pbig.search.space import Attribute, Latents
from pbig.search.strategies.ideal_point.arrays import Floats
from pbig.search.strategies.ideal_point.particles import Prior
from pbig.search.strategy import State


@lru_cache(32)
def interview_for(prior: Prior) -> Interview:
    """An attribute shows as much as the prior's geometry says. Searches of one space share it."""
    geometry = prior.geometry

    def separation(latents: Latents) -> Floats:
        rows = np.array([geometry.design_rows(each) for each in latents])
        return geometry.separation(rows, geometry.masks[None][None])[:, 0]

    return Interview(prior.space, prior.settings.misremembers, separation)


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

    def next_question(self, interviewer: Interviewer) -> Attribute | None:
        index = self.interview.choose(interviewer, self.named, self.asked)
        return [*self.interview.attributes, None][index]

    def state(self) -> State:
        return {"named": self.named, "asked": self.asked}

    def restored(self, state: State) -> Self:
        return replace(self, named=state["named"], asked=state["asked"])
