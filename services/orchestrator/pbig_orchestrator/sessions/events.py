"""The entries of a session's log, stored as JSON. `Created.format` versions the whole log."""

import base64
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, NamedTuple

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
from pbig.studies.quality import CheckKind
from pbig.studies.spec import Mode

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


class Upload(NamedTuple):
    """A picture that a researcher uploaded."""

    id: str


class Result(NamedTuple):
    """What another participant or a shared search found. It isn't copied, so it can be erased."""

    subject: str


Source = Latents | Upload | Result
Stage = Literal["practice", "ready", "viewing", "search", "rating"]


class Terms(BaseModel):
    """What a study asks of one participant, and allows them."""

    study: str
    consent_version: str
    arm: str
    mode: Mode
    answers: int
    aids: list[str]
    attention_checks: int
    repeats: int
    reject_after: int | None
    practice: int
    practice_target: Latent | None
    upload: str | None  # The target, if it isn't generated.
    viewing_seconds: float
    delay_seconds: float
    rating: bool
    abandon_minutes: float
    place: int | None  # None in a preview.
    shared_search: str | None

    @property
    def after_practice(self) -> Stage:
        return "ready" if self.mode == "semi-viewed" else "search"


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
    terms: Terms | None = None

    @property
    def pictures(self) -> list[Source | None]:
        """The target, and that of a practice round."""
        if self.terms is None:
            return [self.target, None]
        upload = self.terms.upload
        return [Upload(upload) if upload else self.target, self.terms.practice_target]


class Check(BaseModel):
    """Marks a query that tests the person, and teaches the search nothing."""

    kind: CheckKind
    expected: Choice

    def is_passed_by(self, choice: Choice) -> bool:
        """Of identical pictures that are far from the target, "neither" is as true as "equal"."""
        return choice == self.expected or (self.kind == "twins" and choice == "neither")


class Shown(_Event):
    """The estimate after everything before it in the log, and the next query."""

    type: Literal["shown"] = "shown"
    query_id: str
    estimate: Latent
    latents: list[Latent]
    progress: Progress | None = None
    check: Check | None = None

    @property
    def pictures(self) -> list[Latents]:
        return [self.estimate, *self.latents]


class LineUp(_Event):
    """Somebody's result in the estimate's place, and its target among decoys in the query's."""

    type: Literal["line_up"] = "line_up"
    query_id: str
    subject: str
    subject_arm: str
    target: int
    latents: list[Latent] = []
    uploads: list[str] = []
    correct: int
    progress: None = None
    check: None = None

    @property
    def pictures(self) -> list[Source]:
        return [Result(self.subject), *self.latents, *map(Upload, self.uploads)]


class Answered(_Event):
    type: Literal["answered"] = "answered"
    query_id: str
    choice: Choice
    milliseconds: int | None = None  # How long the person took, by their own device.


class Corrected(_Event):
    """The fixed attributes were replaced."""

    type: Literal["corrected"] = "corrected"
    condition: dict[str, str]


class Restarted(_Event):
    """Before any answer, the person gave a picture to start from."""

    type: Literal["restarted"] = "restarted"
    start: Latent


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


class Moved(_Event):
    """A participant reached another stage of their study."""

    type: Literal["moved"] = "moved"
    stage: Stage


class Rated(_Event):
    type: Literal["rated"] = "rated"
    likeness: int


class Viewed(_Event):
    """How long a target that is shown once has been on screen, by the participant's device."""

    type: Literal["viewed"] = "viewed"
    milliseconds: int


class Lapsed(_Event):
    """A participant gave up their place by staying away, or came back."""

    type: Literal["lapsed"] = "lapsed"
    lapsed: bool = True


Pictured = Created | Shown | LineUp | Offered | Adjusted
_OfStudies = Restarted | Moved | Rated | Viewed | Lapsed
Event = Pictured | Answered | Corrected | Undone | BestMarked | Finished | _OfStudies
_ADAPTER: TypeAdapter[Event] = TypeAdapter(Annotated[Event, Field(discriminator="type")])


def decode_event(entry: bytes) -> Event:
    return _ADAPTER.validate_json(entry)


def encode_event(event: Event) -> bytes:
    return event.model_dump_json().encode()
