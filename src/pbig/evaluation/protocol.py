"""What defines a simulated search, and what it yields. Plain data, with no torch."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field

from pbig.schema import ArtifactId, Seed, Spec
from pbig.search.questions import CHOICES
from pbig.search.registry import find_strategy
from pbig.search.strategy import Progress

JudgeName = Literal["vgg16", "vgg19", "colour", "edges"]


class PersonSpec(Spec):
    """A simulated person. Distances are relative: two random pictures are 1 apart."""

    judge: JudgeName = "vgg16"
    judge_size: int | None = Field(
        None, ge=32, le=512, description="The side that images are scaled to. By default their own."
    )
    tie: float = Field(0.04, ge=0, le=10, description="Closer distances than this are 'equal'")
    neither: float = Field(0.95, ge=0, le=100, description="Farther images than this are 'neither'")
    mistakes: float = Field(0.05, ge=0, le=1, description="The share of random answers")


# The paper's own thresholds. Its tie band is 0.06 to 0.09 in these units, by data set.
PAPER_THRESHOLDS = {"tie": 0.075, "neither": 0.9}


class Method(Spec):
    """A strategy, with all that it is given before the first answer."""

    strategy: str = Field(max_length=128)
    settings: dict[str, Any]
    warm_start: ArtifactId | None = None
    embedding: ArtifactId | None = None

    def completed(self) -> Self:
        """The method with every setting spelled out. Refuses an unknown strategy or setting."""
        settings = find_strategy(self.strategy).complete(self.settings)
        return self.model_copy(update={"settings": settings})


class Task(Spec):
    """One target, and the person who looks for it."""

    model_version: ArtifactId
    person: PersonSpec
    scales: tuple[Annotated[float, Field(gt=0)], ...] = Field(
        min_length=4,
        max_length=4,
        description="Each of the judge's terms, averaged over random pairs",
    )
    seed: Seed
    target: int = Field(ge=0, le=1_000_000)
    answers: int = Field(ge=1, le=10_000)
    choices: int = Field(2, ge=CHOICES[0], le=CHOICES[-1])
    told_attributes: bool = Field(False, description="Fix the target's attributes from the start")

    @property
    def checkpoints(self) -> list[int]:
        """The numbers of answers after which the estimate is scored."""
        early = range(0, min(self.answers, 50), 5)
        return sorted({*early, *range(0, self.answers, 10), self.answers})


class TrialSpec(Method, Task):
    """One search. The result is a function of these fields alone."""


class TrialResult(Spec):
    distances: list[float]  # At each checkpoint, from the target to the estimate
    estimates: list[list[float]]
    verdicts: dict[str, int]  # How many answers were "chosen", "equal" and "neither"
    progress: list[Progress] = []  # At each checkpoint, from a strategy that reports it
