"""A benchmark's results, as `results.json` holds them, and the figures that follow from them.

Intervals are percentile bootstraps over targets (Efron, 1979).
"""

from collections.abc import Sequence
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel

from pbig.evaluation.plan import Arm, Plan
from pbig.evaluation.protocol import TrialResult

_RESAMPLES = 10_000


class Interval(BaseModel):
    """A mean over targets, with a 95% bootstrap interval."""

    mean: float
    low: float
    high: float

    @classmethod
    def of(cls, values: ArrayLike) -> Self:
        sample = np.asarray(values, float)
        means = np.random.default_rng(0).choice(sample, (_RESAMPLES, len(sample))).mean(axis=1)
        low, high = np.quantile(means, [0.025, 0.975])
        return cls(mean=round(sample.mean(), 4), low=round(low, 4), high=round(high, 4))

    def text(self, style: str = ".3f") -> str:
        return f"{self.mean:{style}} [{self.low:{style}}, {self.high:{style}}]"


class ArmResult(BaseModel):
    name: str
    asd: Interval  # The distance after the last answer.
    ans: Interval  # Answers until within the threshold. A run that never is counts them all.
    never: int  # How many runs those were.
    versus: str | None
    asd_change: Interval | None  # This arm less `versus`, paired by target.
    ans_change: Interval | None
    verdicts: dict[str, float]  # Shares of all answers.
    curve: list[Interval]  # At each checkpoint.
    distances: list[list[float]]  # [targets, checkpoints]


class Results(BaseModel):
    format: Literal[2] = 2
    answers_are: Literal["simulated"] = "simulated"
    plan: Plan
    threshold: float
    checkpoints: list[int]
    nearest_neighbour: Interval | None
    nearest_among: str
    attributes_only: Interval
    arms: list[ArmResult]


def answers_needed(
    distances: np.ndarray, checkpoints: Sequence[int], threshold: float
) -> np.ndarray:
    """For each row, the first checkpoint within the threshold, or else the last one."""
    within = distances <= threshold
    return np.where(
        within.any(axis=1), np.array(checkpoints)[within.argmax(axis=1)], checkpoints[-1]
    )


def summarise(
    arm: Arm, trials: dict[str, list[TrialResult]], checkpoints: Sequence[int], threshold: float
) -> ArmResult:
    """`trials` holds every arm's, by name."""
    distances = {name: np.array([t.distances for t in runs]) for name, runs in trials.items()}
    own, other = distances[arm.name], distances.get(arm.versus or "")
    needed = answers_needed(own, checkpoints, threshold)
    asd_change = ans_change = None
    if other is not None:
        asd_change = Interval.of(own[:, -1] - other[:, -1])
        ans_change = Interval.of(needed - answers_needed(other, checkpoints, threshold))
    return ArmResult(
        name=arm.name,
        asd=Interval.of(own[:, -1]),
        ans=Interval.of(needed),
        never=int((own > threshold).all(axis=1).sum()),
        versus=None if other is None else arm.versus,
        asd_change=asd_change,
        ans_change=ans_change,
        verdicts={
            verdict: round(
                sum(t.verdicts.get(verdict, 0) for t in trials[arm.name])
                / len(own)
                / checkpoints[-1],
                3,
            )
            for verdict in ("chosen", "equal", "neither")
        },
        curve=[Interval.of(column) for column in own.T],
        distances=own.round(4).tolist(),
    )
