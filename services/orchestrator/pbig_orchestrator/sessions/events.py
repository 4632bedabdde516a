"""The entries of a session's log, stored as JSON. `Created.format` versions the whole log."""

import base64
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

from pbig.search.history import Choice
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

    @property
    def pictures(self) -> list[Latents]:
        return [] if self.target is None else [self.target]


class Shown(_Event):
    """The estimate after everything before it in the log, and the next query."""

    type: Literal["shown"] = "shown"
    query_id: str
    estimate: Latent
    latents: list[Latent]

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


class BestMarked(_Event):
    type: Literal["best_marked"] = "best_marked"
    event: int
    slot: int


class Finished(_Event):
    type: Literal["finished"] = "finished"
    event: int
    slot: int


Event = Created | Shown | Answered | Corrected | Undone | BestMarked | Finished
_ADAPTER: TypeAdapter[Event] = TypeAdapter(Annotated[Event, Field(discriminator="type")])


def decode_event(entry: bytes) -> Event:
    return _ADAPTER.validate_json(entry)


def encode_event(event: Event) -> bytes:
    return event.model_dump_json().encode()
