"""What a session's log adds up to. No I/O, and no refit."""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from pbig.errors import NotFoundError
from pbig.search.history import Choice, Observation
from pbig.search.space import Latents, SearchSpace
from pbig_orchestrator.sessions import events


class Picture(NamedTuple):
    """A latent, named by its event's place in the log and its place in that event."""

    event: int
    slot: int


@dataclass(frozen=True)
class Frame:
    """One screen that the person saw, and that undo can return to."""

    event: int
    shown: events.Shown
    space: SearchSpace
    answers: int

    @property
    def estimate(self) -> Picture:
        return Picture(self.event, 0)

    @property
    def query(self) -> list[Picture]:
        return [Picture(self.event, 1 + i) for i in range(len(self.shown.latents))]


class Session:
    def __init__(self, id: str, created: events.Created, rest: Iterable[events.Event] = ()) -> None:
        self.id = id
        self.created = created
        self.log: list[events.Event] = [created]
        self.space = created.space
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
        for event in rest:
            self.apply(event)

    def copy(self) -> "Session":
        twin = copy.copy(self)
        twin.log, twin.frames, twin.history = self.log[:], self.frames[:], self.history[:]
        twin.queries = self.queries.copy()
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
    def can_undo(self) -> bool:
        return len(self.frames) > 1 and not self.finished

    @property
    def frame(self) -> Frame:
        return self.frames[-1]

    @property
    def offered(self) -> events.Offered | None:
        event = None if self.offer is None or self.open_query is None else self.log[self.offer]
        return event if isinstance(event, events.Offered) else None

    def latent(self, picture: Picture, sliders: Sequence[float] = ()) -> Latents:
        """Only a refinement's picture has sliders."""
        event = self.log[picture.event] if picture.event < self.revision else None
        if isinstance(event, events.Offered):
            return event.slid(picture.slot, sliders, self.created.space.given({}))
        if not isinstance(event, events.Pictured):  # It can be so after a restore from a backup.
            raise NotFoundError("this session has no such picture")
        return event.pictures[picture.slot]

    def apply(self, event: events.Event) -> None:
        match event:
            case events.Shown():
                self.frames.append(Frame(self.revision, event, self.space, len(self.history)))
                self._open(event.query_id)
            case events.Answered():
                best = self.best and self.latent(self.best)
                latents = np.stack(self.frame.shown.latents)
                self.history.append(Observation(latents, event.choice, best=best))
                self.queries[event.query_id], self.open_query = event.choice, None
            case events.Corrected():
                self.space, self.open_query = self.space.given(event.condition), None
            case events.Undone():
                self.frames.pop()
                while event.answers is not None and self.frame.answers > event.answers:
                    self.frames.pop()
                del self.history[self.frame.answers :]
                self.space = self.frame.space
                self._open(event.query_id)
            case events.Offered():
                self.offer = self.revision
            case events.Adjusted():
                self.history.append(Observation(np.stack(event.latents), 0))
                self.best, self.open_query = Picture(self.revision, 0), None
            case events.BestMarked():
                self.best = Picture(event.event, event.slot)
            case events.Finished():
                self.result, self.open_query = Picture(event.event, event.slot), None
        self.log.append(event)

    def _open(self, query_id: str) -> None:
        self.queries[query_id], self.open_query = None, query_id
        self.offer = None
