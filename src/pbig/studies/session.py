"""A participant's session: a search, and the stage of the study that they are at."""

from typing import TYPE_CHECKING

import numpy as np

from pbig.errors import NotFoundError
from pbig.search.interview import Interviewer
from pbig.search.questions import Choice, Observation, Question
from pbig.sessions import events
from pbig.sessions.state import Frame, GivenAnswer, Picture, Session
from pbig.studies.events import (
    Check,
    Enrolled,
    Lapsed,
    LineUp,
    Moved,
    Rated,
    Stage,
    StudyShown,
    Viewed,
)
from pbig.studies.quality import ATTENTION

if TYPE_CHECKING:
    from pbig.studies.flow import ParticipantFlow

PRACTICE_TARGET = Picture(0, 1)


def check_in(frame: Frame) -> Check | None:
    return frame.shown.check if isinstance(frame.shown, StudyShown) else None


def passed(answer: GivenAnswer) -> bool | None:
    """None if it is to no check, or to a repeat but about another part than the first time."""
    check = check_in(answer.frame)
    if check is None or answer.choice is None:
        return None
    comparable = check.kind in ATTENTION or answer.question == answer.frame.shown.question
    return check.is_passed_by(answer.choice) if comparable else None


class ParticipantSession(Session):
    codec = events.EventCodec(
        Enrolled, StudyShown, LineUp, Moved, Rated, Viewed, Lapsed, *events.ACTIONS
    )
    flow: "ParticipantFlow"

    def __init__(self, id: str, created: Enrolled, flow: "ParticipantFlow") -> None:
        super().__init__(id, created, flow)
        self.assignment = created.assignment
        self.stage: Stage = "practice" if self.assignment.practice else flow.first_stage
        self.stage_began = created.at
        self.practice_answers = 0  # So many of the first `answers` were in the practice round.
        self.likeness: int | None = None
        self.viewed_seconds: float | None = None
        self.lapsed = False

    @property
    def interviewer(self) -> Interviewer | None:
        """A practice round is too short for an interview, and is for comparing pictures."""
        return None if self.stage == "practice" else super().interviewer

    @property
    def counted(self) -> list[GivenAnswer]:
        """The answers after the practice round that weren't undone."""
        kept = set(self.history)
        return [a for a in self.answers[self.practice_answers :] if a.observation in kept]

    @property
    def abandoned_at(self) -> float:
        """The time when they lose their place if they do nothing more.

        A wait doesn't count against them.
        """
        since = max(self.log[-1].at.timestamp(), self.flow.resumes_at(self) or 0)
        return since + 60 * self.assignment.abandon_minutes

    def _apply(self, event: events.Event) -> None:
        super()._apply(event)
        if self.stage == "practice":
            self.practice_answers = len(self.answers)
        match event:
            case Moved():
                if self.stage == "practice":
                    self.frames, self.history, self.start = [], [], None
                self.stage, self.stage_began, self._asked_at = event.stage, event.at, event.at
            case Rated():
                self.likeness = event.likeness
            case Viewed():
                self.viewed_seconds = event.milliseconds / 1000
            case Lapsed():
                self.lapsed = event.lapsed

    def _observation(self, question: Question, choice: Choice) -> Observation:
        if check_in(self.frame):  # It may hold the target itself, which no search must get to see.
            return Observation.of(np.array([self.latent(self.frame.estimate)] * 2), "equal", 0)
        return super()._observation(question, choice)


def as_participant(session: Session) -> ParticipantSession:
    if not isinstance(session, ParticipantSession):
        raise NotFoundError("this session is in no study")
    return session
