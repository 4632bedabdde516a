"""The entries of a session's log, stored as JSON. `Created.format` versions the whole log."""

import operator
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import reduce
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    TypeAdapter,
)

from pbig.errors import InvalidInputError
from pbig.schema import Language
from pbig.search.interview import Interviewer
from pbig.search.parts import Parts
from pbig.search.questions import CLOSEST, Choice, Question
from pbig.search.space import Latents, SearchSpace, StoredLatent, rounded
from pbig.search.strategy import Progress


@dataclass(frozen=True)
class Reference:
    """A picture that the log only names, because it has no latent or must stay erasable."""

    id: str


Source = Latents | Reference


class Event(BaseModel):
    """An entry of the log. Read as this base class, any entry gives its type and its time."""

    model_config = ConfigDict(frozen=True, populate_by_name=True)

    at: datetime = Field(default_factory=lambda: datetime.now(UTC))
    type: str

    @property
    def pictures(self) -> Sequence[Source | None]:
        """The pictures that the event shows. A `Picture` names one of these by its slot."""
        return []


class Owner(BaseModel):
    """The user of a team's app whom a session was started for."""

    app: str
    user_id: str


class Created(Event):
    """Pins all that the session searches with."""

    type: Literal["created"] = "created"
    format: Literal[1] = 1
    token_hash: str
    model: str
    model_version: str
    has_discriminator: bool
    space: SearchSpace
    strategy: str
    settings: dict[str, Any]
    warm_start: str | None
    choices: int
    seed: int
    target: StoredLatent | None = None
    embedding: str | None = None
    parts: Parts = ()  # Those that a query or an answer may be about.
    interviewer: Interviewer | None = None  # With one, the first queries may ask in words.
    start: StoredLatent | None = None
    owner: Owner | None = None
    return_url: str | None = None
    # The app that started it, with or without a user's id, and the id of the key that it used.
    app: str | None = Field(default_factory=lambda given: given.get("owner") and given["owner"].app)
    key: str | None = None
    language: Language | None = None

    @property
    def pictures(self) -> Sequence[Source | None]:
        return [self.target]


class Asked(Event):
    """Opens a query. Its pictures are the estimate, and then the choices."""

    query_id: str
    question: Question = CLOSEST
    progress: Progress | None = None
    latents: list[StoredLatent] = []


class Shown(Asked):
    """The estimate after everything before it in the log, and the search's next query."""

    type: Literal["shown"] = "shown"
    estimate: StoredLatent
    strategy_revision: int = 1
    # For a strategy that takes them: how the pictures of the last answer that counts look. With
    # these in the log, a search is rebuilt without drawing its pictures again.
    features: list[StoredLatent] = []

    @property
    def pictures(self) -> list[Latents]:
        return [self.estimate, *self.latents]


class Answered(Event):
    """The person answered the open query."""

    type: Literal["answered"] = "answered"
    query_id: str
    choice: Choice  # The query's question says what it stands for.
    part: str | None = None  # The part that the person said it is about, whatever was asked.
    milliseconds: int | None = None  # How long the person took, by their own device.


class Corrected(Event):
    """The fixed attributes were replaced."""

    type: Literal["corrected"] = "corrected"
    condition: dict[str, str]


class Restarted(Event):
    """Before any answer about pictures, the person gave a picture to start from."""

    type: Literal["restarted"] = "restarted"
    start: StoredLatent


class Undone(Event):
    """Takes back the last answer, correction or rewind. The query before reopens as `query_id`."""

    type: Literal["undone"] = "undone"
    query_id: str
    answers: int | None = None  # Goes on back until only so many answers are left.
    restores_best: bool = False  # An undone adjustment gives back the best that it replaced.


class Rewound(Event):
    """Goes back to when there were so many answers, but keeps the attributes that are now fixed.

    The query of that time reopens as `query_id`, unless the attributes were others then.
    """

    type: Literal["rewound"] = "rewound"
    query_id: str
    answers: int


class Offered(Event):
    """Alternatives to the estimate, and sliders, for the person to steer by."""

    type: Literal["offered"] = "offered"
    latents: list[StoredLatent]  # The estimate, then its alternatives
    sliders: list[StoredLatent]

    @property
    def pictures(self) -> list[Latents]:
        return self.latents

    def slid(self, slot: int, positions: Sequence[float], space: SearchSpace) -> Latents:
        """One of the pictures, moved along the sliders."""
        if len(positions) > len(self.sliders) or slot >= len(self.latents):
            raise InvalidInputError(
                f"there are {len(self.latents)} pictures and {len(self.sliders)} sliders"
            )
        if not any(positions):
            return self.latents[slot]
        moved = self.latents[slot] + np.dot(positions, self.sliders[: len(positions)])
        shortest = np.linalg.norm(self.latents[slot][: space.noise_dim]) / space.radius
        latent: Latents = rounded(
            space.project(moved[None].astype(np.float32), min(float(shortest), 1))
        )[0]
        return latent


class Adjusted(Event):
    """The person steered to a picture by hand. It counts as an answer."""

    type: Literal["adjusted"] = "adjusted"
    latents: list[StoredLatent]  # That picture, then those that it was preferred to
    best: bool = True  # Whether it also becomes the best.

    @property
    def pictures(self) -> list[Latents]:
        return self.latents


class BestMarked(Event):
    type: Literal["best_marked"] = "best_marked"
    event: int
    slot: int


class BestCleared(Event):
    type: Literal["best_cleared"] = "best_cleared"


class Finished(Event):
    type: Literal["finished"] = "finished"
    event: int
    slot: int


class EventCodec:
    """Reads the log entries of sessions that can have these kinds of event."""

    def __init__(self, *kinds: type[Event]) -> None:
        tagged: Any = Annotated[reduce(operator.or_, kinds), Field(discriminator="type")]
        self._adapter: TypeAdapter[Event] = TypeAdapter(tagged)

    def decode(self, entry: bytes) -> Event:
        return self._adapter.validate_json(entry)


# What the person does, in a session of any kind.
ACTIONS = (
    *(Answered, Corrected, Restarted, Undone, Rewound),
    *(Offered, Adjusted, BestMarked, BestCleared, Finished),
)


def encode_event(event: Event) -> bytes:
    return event.model_dump_json(by_alias=True).encode()


def new_query_id() -> str:
    """The id starts with a letter, or a spreadsheet would take some for numbers."""
    return f"q{secrets.token_hex(6)}"
