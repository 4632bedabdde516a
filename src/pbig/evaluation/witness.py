"""How a simulated person answers in words, and how long their answers take. Plain data."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field, model_validator

from pbig.schema import Spec

UNSURE = -1


class Witness(Spec):
    """None of these figures has been measured on real people."""

    wrong: float = Field(0.1, ge=0, le=1, description="The share that names another value")
    unsure: float = Field(0.1, ge=0, le=1, description="The share that is 'unsure'")
    screen_seconds: float = Field(4, ge=0.1, le=600, description="For a screen of four pictures")
    question_seconds: float = Field(1.5, ge=0, le=600, description="For a question in words")
    value_seconds: float = Field(0.25, ge=0, le=60, description="Added for each of its values")

    @model_validator(mode="after")
    def _shares_fit(self) -> Self:
        if self.wrong + self.unsure > 1:
            raise ValueError("wrong and unsure can add up to at most 1")
        return self

    def seconds(self, sizes: ArrayLike) -> NDArray[Any]:
        """The time for questions in words that have so many values."""
        return np.asarray(self.question_seconds + self.value_seconds * np.asarray(sizes))

    def recall(
        self, truth: NDArray[np.int64], sizes: NDArray[np.int64], rng: np.random.Generator
    ) -> NDArray[np.int64]:
        """What they would say of each attribute [..., attributes]: a value's index, or `UNSURE`."""
        luck, others = rng.random(truth.shape), rng.integers(1, sizes, truth.shape)
        said = np.where(luck < self.wrong, (truth + others) % sizes, truth)
        return np.where(luck >= 1 - self.unsure, UNSURE, said)
