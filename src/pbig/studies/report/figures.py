"""The figures of a study's report, as the API gives them."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field

from pbig.evaluation.people import JudgeName
from pbig.studies.participant import ParticipantStatus
from pbig.studies.places import StudyStatus
from pbig.studies.response_fit import ResponseFit

MeasureName = Literal["distance", "identified", "likeness", "minutes", "answer_seconds", "picked"]


class Mean(BaseModel):
    """A mean with its 95% interval. There is no interval where the data can't give one."""

    mean: float
    low: float | None
    high: float | None


class Point(Mean):
    at: float = Field(description="The number of answers, or of seconds")


class Figure(Mean):
    count: int = Field(description="The people behind it, or the line-ups")
    text: str = Field(description="The mean and its interval, as a table shows them")


class Difference(Figure):
    """`arm` less `versus`, or for a time their ratio. It allows for the number of comparisons."""

    measure: MeasureName
    arm: str
    versus: str
    p: float | None
    differs: bool = Field(description="Whether the interval rules out that they are the same")


class MeasureLabel(BaseModel):
    name: MeasureName
    label: str
    meaning: str


class ArmFigures(BaseModel):
    name: str
    people: int = Field(description="Those who completed")
    measures: dict[MeasureName, Figure] = Field(description="Those that anybody has a value for")
    by_answers: list[Point] = Field(description="The mean distance. Empty if nobody is scored.")
    by_seconds: list[Point]


class LineUpFigures(BaseModel):
    """How often the judges in one arm of a line-up study picked the target."""

    study: str = Field(description="The line-up study")
    name: str
    arm: str = Field(description="The judges' arm")
    choices: int
    judges: int
    picked: dict[str, Figure] = Field(description="By the arm that the result came from")
    differences: list[Difference]


class Analysis(BaseModel):
    statement: str = Field(description="The main result, in a sentence or two")
    people: int = Field(description="Those who completed")
    arms: list[ArmFigures]
    differences: list[Difference]
    line_ups: list[LineUpFigures] = Field(description="This study's own, or those on its results")


class ArmDesign(BaseModel):
    """What an arm searched with, and what became of those who joined it."""

    name: str
    model: str
    model_version: str
    strategy: str
    settings: dict[str, Any]
    choices: int
    parts: bool
    interview: bool
    aids: list[str]
    condition: dict[str, str]
    told_attributes: bool
    statuses: dict[ParticipantStatus, int]
    flagged: int = Field(description="Among those who completed")
    unscored: int = Field(description="Likewise: they had a target, and have no distance yet")


class StudyVersion(BaseModel):
    version: int
    at: datetime
    changed: list[str] = Field(description="The fields that differ from the version before")
    people: int = Field(description="Those who joined under it, and completed")


class StudyReport(BaseModel):
    format: Literal[1] = 1
    study: str
    name: str
    mode: str
    status: StudyStatus
    answers: int = Field(description="Asked of each participant")
    judge: JudgeName
    made_at: datetime
    measures: list[MeasureLabel] = Field(description="Those that the arms have, the main one first")
    everyone: Analysis
    unflagged: Analysis
    unscored: int = Field(description="People who completed, and have no distance yet")
    notes: list[str] = Field(description="What a reader must know about these figures")
    method: list[str] = Field(description="Paragraphs on how they were computed")
    design: list[ArmDesign]
    versions: list[StudyVersion] = Field(description="Empty unless the study was edited")
    response: ResponseFit | None = Field(description="How the unflagged people answer")

    @property
    def has_flagged(self) -> bool:
        """Whether leaving out the flagged changes anything."""
        return self.unflagged != self.everyone
