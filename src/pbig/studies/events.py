"""The events that only a participant's log has."""

from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel, Field

from pbig.search.questions import Choice, Identify, Question
from pbig.search.space import StoredLatent
from pbig.sessions.events import Asked, Created, Event, Reference, Shown, Source
from pbig.studies.quality import CheckKind

Stage = Literal["practice", "ready", "viewing", "search", "rating"]
# The page also tells the delay after `viewing` from the viewing itself, and the end.
ShownStage = Literal[Stage, "waiting", "ended"]


class Upload(Reference):
    """A picture that a researcher uploaded."""


class Result(Reference):
    """The result of another participant or of a shared search.

    It isn't copied, so it can be erased.
    """

    @property
    def is_shared(self) -> bool:
        """A shared search's id has hyphens, and a participant's has none."""
        return "-" in self.id


class Assignment(BaseModel):
    """One participant's task in a study, and the aids that they may use."""

    study: str
    consent_version: str
    arm: str
    mode: str
    answers: int
    aids: list[str]
    attention_checks: int
    repeats: int
    reject_after: int | None
    practice: int
    practice_target: StoredLatent | None
    upload: str | None  # The target, if it isn't generated.
    viewing_seconds: float
    delay_seconds: float
    rating: bool
    abandon_minutes: float
    place: int | None  # None in a preview.
    shared_search: str | None


class Enrolled(Created):
    """The first event of a participant's session."""

    assignment: Assignment = Field(alias="terms")

    @property
    def pictures(self) -> Sequence[Source | None]:
        """The target, and that of a practice round."""
        upload = self.assignment.upload
        return [Upload(upload) if upload else self.target, self.assignment.practice_target]


class Check(BaseModel):
    """Marks a query that tests the person, and teaches the search nothing."""

    kind: CheckKind
    expected: Choice

    def is_passed_by(self, choice: Choice) -> bool:
        """Of identical pictures that are far from the target, "neither" is as true as "equal"."""
        return choice == self.expected or (self.kind == "twins" and choice == "neither")


class StudyShown(Shown):
    """A search's query as a participant gets it: now and then replaced by a check."""

    check: Check | None = None


class LineUp(Asked):
    """A query that shows somebody's result as its estimate, and their target among decoys."""

    type: Literal["line_up"] = "line_up"
    question: Question = Identify()
    subject: str
    subject_arm: str
    target: int
    uploads: list[str] = []
    correct: int

    @property
    def pictures(self) -> list[Source]:
        return [Result(self.subject), *self.latents, *map(Upload, self.uploads)]


class Moved(Event):
    """A participant reached another stage of their study."""

    type: Literal["moved"] = "moved"
    stage: Stage


class Rated(Event):
    type: Literal["rated"] = "rated"
    likeness: int


class Viewed(Event):
    """How long a target that is shown once has been on screen, by the participant's device."""

    type: Literal["viewed"] = "viewed"
    milliseconds: int


class Lapsed(Event):
    """A participant gave up their place by staying away, or came back."""

    type: Literal["lapsed"] = "lapsed"
    lapsed: bool = True
