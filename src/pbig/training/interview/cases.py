"""Simulated people who each have a target, and what they would say about it."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pbig.evaluation.witness import UNSURE, Witness
from pbig.search.interview import Interview
from pbig.search.space import Latents

Array = NDArray[Any]


@dataclass(frozen=True, eq=False)
class Cases:
    """Its methods take `asked` [people, attributes], which says what each was asked about."""

    interview: Interview
    targets: Latents  # [people, dim]
    said: Array  # [people, attributes]: a value's index, or UNSURE

    @classmethod
    def of(
        cls, interview: Interview, targets: Latents, person: Witness, rng: np.random.Generator
    ) -> Self:
        columns = interview.columns
        places = (columns.cumsum(1) - 1) * columns  # Of each label among its attribute's values.
        truth = (targets[:, -columns.shape[1] :] @ places.T).astype(np.int64)
        return cls(interview, targets, person.recall(truth, interview.sizes.astype(np.int64), rng))

    @property
    def labels(self) -> Array:
        """The targets' own, of the attributes that can be asked about: [people, labels]."""
        columns = self.interview.columns
        labels: Array = self.targets[:, -columns.shape[1] :] * columns.sum(0)
        return labels

    def named(self, asked: Array) -> Array:
        """[people, labels]: 1 for each value that an answer named."""
        columns = self.interview.columns
        named = np.zeros((len(asked), columns.shape[1]), np.float32)
        people, attributes = np.nonzero(asked & (self.said != UNSURE))
        named[people, columns.argmax(1)[attributes] + self.said[people, attributes]] = 1
        return named

    def head_start(self, asked: Array) -> Array:
        """The nats that each one's answers give about their target, as far as those show in it.

        A wrong answer gives a negative number, which pictures have to make up for.
        """
        interview, labels = self.interview, self.labels
        believed = (interview.beliefs(self.named(asked)) * labels) @ interview.columns.T
        nats: Array = (np.log(believed * interview.sizes) * interview.visibility(labels)).sum(1)
        return nats
