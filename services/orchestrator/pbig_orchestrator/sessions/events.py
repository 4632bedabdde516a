"""The entries of a session's log, stored as JSON. `Created.format` versions the whole log."""

import base64
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    SerializationInfo,
    TypeAdapter,
)

from pbig.errors import InvalidInputError
from pbig.search.history import Choice, Progress
from pbig.search.space import Latents, SearchSpace, rounded

# Pass this as the serialisation context to get latents as lists of numbers.
READABLE = "readable"


def _read_latent(value: str | Latents) -> Latents:
    if isinstance(value, str):
        return np.frombuffer(base64.b64decode(value), "<f2").astype(np.float32)
    return rounded(value)


def _write_latent(latent: Latents, info: SerializationInfo) -> Any:
    if info.context == READABLE:
        return latent.tolist()
    return base64.b64encode(latent.astype("<f2").tobytes()).decode()


Latent = Annotated[Latents, PlainValidator(_read_latent), PlainSerializer(_write_latent)]


class _Event(BaseModel):
    model_config = ConfigDict(frozen=True)

    at: datetime = Field(default_factory=lambda: datetime.now(UTC))


class Owner(BaseModel):
    """The user of a team's app whom a session was started for."""

    app: str
    user_id: str


class Created(_Event):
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
    target: Latent | None = None
    embedding: str | None = None
    start: Latent | None = None
    owner: Owner | None = None
    return_url: str | None = None

    @property
    def pictures(self) -> list[Latents]:
        return [] if self.target is None else [self.target]


class Shown(_Event):
    """The estimate after everything before it in the log, and the next query."""

    type: Literal["shown"] = "shown"
    query_id: str
    estimate: Latent
    latents: list[Latent]
    progress: Progress | None = None

    @property
    def pictures(self) -> list[Latents]:
        return [self.estimate, *self.latents]


class Answered(_Event):
    type: Literal["answered"] = "answered"
    query_id: str
    choice: Choice


class Corrected(_Event):
    """The fixed attributes were replaced."""

    type: Literal["corrected"] = "corrected"
    condition: dict[str, str]


class Undone(_Event):
    """Takes back the last answer or correction. The query before it reopens as `query_id`."""

    type: Literal["undone"] = "undone"
    query_id: str
    answers: int | None = None  # Goes on back until only so many answers are left.


class Offered(_Event):
    """Alternatives to the estimate, and sliders, for the person to steer by."""

    type: Literal["offered"] = "offered"
    latents: list[Latent]  # The estimate, then its alternatives
    sliders: list[Latent]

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


class Adjusted(_Event):
    """The person steered to a picture by hand. It counts as an answer, and becomes the best."""

    type: Literal["adjusted"] = "adjusted"
    latents: list[Latent]  # That picture, then those that it was preferred to

    @property
    def pictures(self) -> list[Latents]:
        return self.latents


class BestMarked(_Event):
    type: Literal["best_marked"] = "best_marked"
    event: int
    slot: int


class Finished(_Event):
    type: Literal["finished"] = "finished"
    event: int
    slot: int


Event = Created | Shown | Answered | Corrected | Undone | Offered | Adjusted | BestMarked | Finished
Pictured = Created | Shown | Offered | Adjusted
_ADAPTER: TypeAdapter[Event] = TypeAdapter(Annotated[Event, Field(discriminator="type")])


def decode_event(entry: bytes) -> Event:
    return _ADAPTER.validate_json(entry)


def encode_event(event: Event) -> bytes:
    return event.model_dump_json().encode()
