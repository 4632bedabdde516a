"""What a session's log adds up to. No I/O, and no refit."""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self

import numpy as np

from pbig.errors import NotFoundError
from pbig.search.interview import Interviewer
from pbig.search.questions import (
    Adjustment,
    Choice,
    Chosen,
    Observation,
    Question,
    answered_question,
)
from pbig.search.space import Latents, SearchSpace
from pbig.sessions import events

if TYPE_CHECKING:
    from pbig.sessions.flow import Flow

# What a request can want. "own" stands for all that only a session's owner may do.
Action = Literal["take part", "undo", "estimate", "sliders", "stop", "upload", "own"]


class Picture(NamedTuple):
    """A picture, named by its event's place in the log and its place in that event."""

    event: int
    slot: int


TARGET = Picture(0, 0)


@dataclass(frozen=True)
class Frame:
    """One screen that the person saw, and that undo can return to."""

    event: int
    shown: events.Asked
    space: SearchSpace
    start: Latents | None
    answers: int

    @property
    def estimate(self) -> Picture:
        return Picture(self.event, 0)

    @property
    def query(self) -> list[Picture]:
        return [Picture(self.event, slot) for slot in range(1, len(self.shown.pictures))]


class GivenAnswer(NamedTuple):
    """An answer, including one that was later undone. One that counts is also in the history."""

    event: events.Answered | events.Adjusted
    query_id: str
    frame: Frame
    question: Question  # The one that was answered: the person may have named a part.
    observation: Observation
    asked_at: datetime

    @property
    def choice(self) -> Choice | None:
        """None for an adjustment."""
        return self.event.choice if isinstance(self.event, events.Answered) else None

    @property
    def words(self) -> dict[str, str | None]:
        """For a question in words, its `attribute` and the `value` that was named, if any."""
        if (attribute := self.question.asked_attribute) is None:
            return {}
        value = attribute.values[self.choice] if isinstance(self.choice, int) else None
        return {"attribute": attribute.name, "value": value}


class OpenedQuery(NamedTuple):
    question: Question
    answer: GivenAnswer | None = None


class _Rewind(NamedTuple):
    """What a rewind took away, for undo to bring back."""

    kept: int  # The number of frames that it left.
    landed: int  # The same, with any new query that followed.
    frames: list[Frame]
    history: list[Observation]


class Session:
    codec = events.EventCodec(events.Created, events.Shown, *events.ACTIONS)

    def __init__(self, id: str, created: events.Created, flow: "Flow[Any, Any]") -> None:
        self.id, self.created, self.flow = id, created, flow
        self.log: list[events.Event] = [created]
        self.space, self.start = created.space, created.start
        self.frames: list[Frame] = []
        self.answers: list[GivenAnswer] = []
        # The answers that count: those that weren't undone.
        self.history: list[Observation] = []
        self.features: dict[Observation, list[Latents]] = {}  # As far as the log has them.
        # Every query that was ever opened, with its answer if it got one.
        self.queries: dict[str, OpenedQuery] = {}
        self.open_query: str | None = None
        self.best: Picture | None = None
        self.result: Picture | None = None
        # Where in the log the refinements of the current estimate are, if there are any.
        self.offer: int | None = None
        self._asked_at = created.at
        self._rewinds: list[_Rewind] = []
        # For each adjustment that became the best: its picture, and the best before it.
        self._replaced: dict[Observation, tuple[Picture, Picture | None]] = {}

    def copy(self) -> Self:
        twin = copy.copy(self)
        twin.log, twin.frames, twin.history = self.log[:], self.frames[:], self.history[:]
        twin.queries, twin.answers = self.queries.copy(), self.answers[:]
        twin.features = self.features.copy()
        twin._rewinds, twin._replaced = self._rewinds[:], self._replaced.copy()
        return twin

    def as_of(self, revision: int) -> Self:
        """The session as it was when its log had so many entries."""
        return type(self)(self.id, self.created, self.flow).extend(self.log[1:revision])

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
        """Whether the session is between an answer or a correction and its next query."""
        return self.open_query is None and not self.finished

    @property
    def takes_answers(self) -> bool:
        return self.flow.takes_answers(self)

    @property
    def can_undo(self) -> bool:
        has_past = len(self.frames) > 1 or bool(self._rewinds)
        return has_past and self.takes_answers and self.allows("undo")

    @property
    def interviewer(self) -> Interviewer | None:
        return self.created.interviewer

    @property
    def answers_in_words(self) -> int:
        """How many of the answers that count were to questions in words."""
        return sum(told.question.asked_attribute is not None for told in self.history)

    @property
    def can_restart(self) -> bool:
        """A starting picture can follow answers in words, but none about pictures."""
        return all(told.question.asked_attribute for told in self.history)

    def allows(self, action: Action) -> bool:
        return self.flow.allows(self, action)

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
        """A picture's latent, or what it refers to. Only a refinement's picture has sliders."""
        event = self.log[picture.event] if picture.event < self.revision else None
        if isinstance(event, events.Offered):
            return event.slid(picture.slot, sliders, self.created.space.given({}))
        source = next(islice(event.pictures, picture.slot, None), None) if event else None
        if source is None:  # It can be so after a restore from a backup.
            raise NotFoundError("this session has no such picture")
        return source

    def extend(self, added: Iterable[events.Event]) -> Self:
        for event in added:
            self._apply(event)
            self.log.append(event)
        return self

    def _apply(self, event: events.Event) -> None:
        match event:
            case events.Asked():
                frame = Frame(self.revision, event, self.space, self.start, len(self.history))
                self.frames.append(frame)
                if isinstance(event, events.Shown) and event.features:
                    self.features[self.history[-1]] = event.features
                self._open(event)
            case events.Answered():
                asked = self.frame.shown.question
                question = answered_question(asked, event.part, self.created.parts)
                self._count(event, question, self._observation(question, event.choice))
                self.queries[event.query_id] = OpenedQuery(asked, self.answers[-1])
            case events.Restarted():
                self.start, self.open_query = event.start, None
            case events.Corrected():
                self.space, self.open_query = self.space.given(event.condition), None
            case events.Undone():
                self._step_back(event.restores_best)
                while event.answers is not None and self.frame.answers > event.answers:
                    self._step_back(event.restores_best)
                self.space, self.start = self.frame.space, self.frame.start
                self._open(event)
            case events.Rewound():
                self._rewind(event)
            case events.Offered():
                self.offer = self.revision
            case events.Adjusted():
                observation = Observation(Adjustment(), np.stack(event.latents), Chosen(0))
                self._count(event, observation.question, observation)
                if event.best and self.allows("own"):
                    before, self.best = self.best, Picture(self.revision, 0)
                    self._replaced[observation] = self.best, before
            case events.BestMarked():
                self.best = Picture(event.event, event.slot)
            case events.BestCleared():
                self.best = None
            case events.Finished():
                self.result, self.open_query = Picture(event.event, event.slot), None

    def _step_back(self, restores_best: bool) -> None:
        if self._rewinds and len(self.frames) <= self._rewinds[-1].landed:
            rewind = self._rewinds.pop()
            self.frames[rewind.kept :] = rewind.frames
            self.history += rewind.history
        else:
            self.frames.pop()
        while len(self.history) > self.frame.answers:
            replaced = self._replaced.get(self.history.pop())
            if restores_best and replaced and replaced[0] == self.best:
                self.best = replaced[1]

    def _rewind(self, event: events.Rewound) -> None:
        kept = sum(frame.answers <= event.answers for frame in self.frames)
        reopens = self.frames[kept - 1].space == self.space
        self._rewinds.append(
            _Rewind(kept, kept + (not reopens), self.frames[kept:], self.history[event.answers :])
        )
        del self.frames[kept:], self.history[event.answers :]
        self.open_query = None
        if reopens:
            self._open(event)

    def _open(self, event: events.Asked | events.Undone | events.Rewound) -> None:
        self.queries[event.query_id] = OpenedQuery(self.frame.shown.question)
        self.open_query, self.offer, self._asked_at = event.query_id, None, event.at

    def _observation(self, question: Question, choice: Choice) -> Observation:
        shown, best = self.frame.shown, self.best and self.latent(self.best)
        answer = question.answer(choice, question.pictures(self.created.choices))
        return Observation(question, np.array(shown.latents), answer, 1, best)

    def _count(
        self, event: events.Answered | events.Adjusted, question: Question, observation: Observation
    ) -> None:
        query_id, asked_at = self.open_query or "", self._asked_at
        self.answers.append(
            GivenAnswer(event, query_id, self.frame, question, observation, asked_at)
        )
        self.history.append(observation)
        self.open_query = None
