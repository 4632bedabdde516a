"""What a session's log adds up to. No I/O, and no refit."""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Literal, NamedTuple

import numpy as np

from pbig.errors import NotFoundError
from pbig.search.history import Choice, Observation
from pbig.search.space import Latents, SearchSpace
from pbig.studies.quality import ATTENTION
from pbig_orchestrator.sessions import events

# A participant may take part, and use the aids of their arm. Only an owner may do the rest.
Action = Literal["take part", "undo", "estimate", "sliders", "stop", "upload", "own"]


class Picture(NamedTuple):
    """A latent, named by its event's place in the log and its place in that event."""

    event: int
    slot: int


TARGET, PRACTICE_TARGET = Picture(0, 0), Picture(0, 1)


@dataclass(frozen=True)
class Frame:
    """One screen that the person saw, and that undo can return to."""

    event: int
    shown: events.Shown | events.LineUp
    space: SearchSpace
    start: Latents | None
    answers: int

    @property
    def estimate(self) -> Picture:
        return Picture(self.event, 0)

    @property
    def query(self) -> list[Picture]:
        return [Picture(self.event, slot) for slot in range(1, len(self.shown.pictures))]


class Answer(NamedTuple):
    """One that was ever given. It still counts if its observation is in the history."""

    event: events.Answered | events.Adjusted
    query_id: str
    frame: Frame
    observation: Observation
    asked_at: datetime
    practice: bool


class Session:
    def __init__(self, id: str, created: events.Created, rest: Iterable[events.Event] = ()) -> None:
        self.id = id
        self.created = created
        self.log: list[events.Event] = [created]
        self.space, self.start, self.terms = created.space, created.start, created.terms
        self.frames: list[Frame] = []
        # The answers that count: those that weren't undone.
        self.history: list[Observation] = []
        # Every query that was ever opened, with its answer if it got one.
        self.queries: dict[str, Choice | None] = {}
        self.open_query: str | None = None
        self.best: Picture | None = None
        self.result: Picture | None = None
        # Where in the log the refinements of the current estimate are, if there are any.
        self.offer: int | None = None
        self.answers: list[Answer] = []
        self.stage: events.Stage = "search"
        if self.terms:
            self.stage = "practice" if self.terms.practice else self.terms.after_practice
        self.stage_began = self._asked_at = created.at
        self.likeness: int | None = None
        self.viewed_seconds: float | None = None
        self.lapsed = False
        for event in rest:
            self.apply(event)

    def copy(self) -> "Session":
        twin = copy.copy(self)
        twin.log, twin.frames, twin.history = self.log[:], self.frames[:], self.history[:]
        twin.queries, twin.answers = self.queries.copy(), self.answers[:]
        return twin

    @property
    def revision(self) -> int:
        return len(self.log)

    @property
    def finished(self) -> bool:
        return self.result is not None

    @property
    def status(self) -> Literal["active", "finished"]:
        return "finished" if self.finished else "active"

    @property
    def awaits_query(self) -> bool:
        """True between an answer or correction and the append of the next query."""
        return self.open_query is None and not self.finished

    @property
    def searching(self) -> bool:
        """False while a participant is at another stage, where their query isn't shown."""
        return self.stage in ("practice", "search") and not (self.finished or self.lapsed)

    @property
    def can_undo(self) -> bool:
        return len(self.frames) > 1 and self.searching and self.allows("undo")

    @property
    def can_stop(self) -> bool:
        """A participant may stop early only when that is suggested, and not to dodge a check."""
        if self.terms is None or not self.searching:
            return self.searching
        if (check := self.frame.shown.check) and check.kind in ATTENTION:
            return False
        progress = self.frame.shown.progress if self.stage == "search" else None
        return self.allows("stop") and progress is not None and progress.state == "settled"

    @property
    def target(self) -> Picture | None:
        """The target, if the person may see it now."""
        if self.stage == "practice":
            return PRACTICE_TARGET
        if self.terms and self.terms.mode == "semi-viewed":
            early = self.stage == "ready" or (self.stage == "viewing" and self.seconds_left()[0])
            return TARGET if early and not self.lapsed else None
        return None if self.created.pictures[0] is None else TARGET

    def seconds_left(self) -> tuple[float, float]:
        """While the stage is `viewing`: until the target goes, and until the search begins."""
        assert self.terms
        hidden = self.stage_began + timedelta(seconds=self.terms.viewing_seconds)
        left = (hidden - datetime.now(UTC)).total_seconds()
        return max(left, 0), max(left + self.terms.delay_seconds, 0)

    def allows(self, action: Action) -> bool:
        return self.terms is None or action in ("take part", *self.terms.aids)

    @property
    def frame(self) -> Frame:
        return self.frames[-1]

    @property
    def offered(self) -> events.Offered | None:
        event = None if self.offer is None or self.open_query is None else self.log[self.offer]
        return event if isinstance(event, events.Offered) else None

    def latent(self, picture: Picture) -> Latents:
        source = self.source(picture)
        assert isinstance(source, np.ndarray)
        return source

    def source(self, picture: Picture, sliders: Sequence[float] = ()) -> events.Source:
        """Only a refinement's picture has sliders."""
        event = self.log[picture.event] if picture.event < self.revision else None
        if isinstance(event, events.Offered):
            return event.slid(picture.slot, sliders, self.created.space.given({}))
        source = event.pictures[picture.slot] if isinstance(event, events.Pictured) else None
        if source is None:  # It can be so after a restore from a backup.
            raise NotFoundError("this session has no such picture")
        return source

    def apply(self, event: events.Event) -> None:
        match event:
            case events.Shown() | events.LineUp():
                frame = Frame(self.revision, event, self.space, self.start, len(self.history))
                self.frames.append(frame)
                self._open(event)
            case events.Answered():
                self._count(event, self._observation(event.choice))
                self.queries[event.query_id] = event.choice
            case events.Restarted():
                self.start, self.open_query = event.start, None
            case events.Corrected():
                self.space, self.open_query = self.space.given(event.condition), None
            case events.Undone():
                self.frames.pop()
                while event.answers is not None and self.frame.answers > event.answers:
                    self.frames.pop()
                del self.history[self.frame.answers :]
                self.space, self.start = self.frame.space, self.frame.start
                self._open(event)
            case events.Offered():
                self.offer = self.revision
            case events.Adjusted():
                self._count(event, Observation(np.stack(event.latents), 0))
                self.best = Picture(self.revision, 0) if self.allows("own") else None
            case events.BestMarked():
                self.best = Picture(event.event, event.slot)
            case events.Finished():
                self.result, self.open_query = Picture(event.event, event.slot), None
            case events.Moved():
                if self.stage == "practice":
                    self.frames, self.history, self.start = [], [], None
                self.stage, self.stage_began, self._asked_at = event.stage, event.at, event.at
            case events.Rated():
                self.likeness = event.likeness
            case events.Viewed():
                self.viewed_seconds = event.milliseconds / 1000
            case events.Lapsed():
                self.lapsed = event.lapsed
        self.log.append(event)

    def _open(self, event: events.Shown | events.LineUp | events.Undone) -> None:
        self.queries[event.query_id], self.open_query = None, event.query_id
        self.offer, self._asked_at = None, event.at

    def _observation(self, choice: Choice) -> Observation:
        shown = self.frame.shown
        if shown.check:  # It may hold the target itself, which no search must get to see.
            return Observation(np.array([shown.estimate] * 2), "equal", weight=0)
        return Observation(np.array(shown.latents), choice, 1, self.best and self.latent(self.best))

    def _count(self, event: events.Answered | events.Adjusted, observation: Observation) -> None:
        query_id, practice = self.open_query or "", self.stage == "practice"
        self.answers.append(
            Answer(event, query_id, self.frame, observation, self._asked_at, practice)
        )
        self.history.append(observation)
        self.open_query = None
