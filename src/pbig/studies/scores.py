"""How near a participant came to their target, by the study's perceptual judge.

Distances are relative: two random pictures are 1 apart.
"""

from typing import Literal

from pydantic import BaseModel, Field

from pbig.evaluation.people import JudgeName
from pbig.search.questions import Choice


class ScoredEstimate(BaseModel):
    answers: int = Field(description="The answers that counted before it, checks included")
    seconds: float = Field(description="The time spent on answers until then, undone ones included")
    distance: float


class ScoredAnswer(BaseModel):
    """An answer that counted, for fitting how people answer.

    Repeats are among them. Attention checks, answers in words and adjustments aren't.
    """

    choice: Choice
    about_part: bool
    distances: list[float] = Field(description="Of each picture, inside the part if it has one")


class Scores(BaseModel):
    """A worker writes these once a participant's search is over, and erasure deletes them."""

    format: Literal[1] = 1
    judge: JudgeName
    distance: float = Field(description="Of the result")
    identified: bool | None = Field(
        description="Whether the result is nearer to the target than to each distractor"
    )
    distractors: int = Field(0, description="How many it was identified among, beside the target")
    estimates: list[ScoredEstimate] = Field(
        description="At each of `checkpoints` that they reached, and after their last answer"
    )
    answers: list[ScoredAnswer]
    calibrated_slope: float | None = Field(
        None, description="The calibrated person's β with this judge, on the study's generators"
    )


def checkpoints(answers: int) -> list[int]:
    """The numbers of answers at which a study's curves have a point: 0, and up to 20 more."""
    return [*range(0, answers, -(-answers // 20)), answers]
