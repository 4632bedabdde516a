"""Where a search may go: a model's prior, and the attributes that are left open."""

import base64
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeInt,
    PlainSerializer,
    PlainValidator,
    PositiveInt,
    SerializationInfo,
)

from pbig.errors import InvalidInputError
from pbig.schema import Spec

Latents = NDArray[np.float32]

# From this many dimensions up, nearly all of a normal's mass lies close to radius √d.
_THIN_SHELL = 16
MAX_MAGNITUDE = 100.0
MAX_DIM, LARGEST_LEARNED = 4096, 1024
# The least length of a latent that is shown, as a share of a typical one's. Shorter ones give
# washed-out pictures.
SHORTEST = 0.7
# Where bands of frequencies end, and the least and most root mean square of each. The last two
# are for the remaining frequencies and for the seeds.
_BAND_ENDS, _BAND_SPREADS = (3, 12, 48), ((0, 3), (0.6, 1.3), (0.85, 1.3), (0.95, 1.3), (1, 1))
# Pass this as the serialisation context to get stored latents as lists of numbers.
READABLE = "readable"
_FEWEST_ELIDED = 64


class Attribute(Spec):
    """A label that a model is conditioned on, such as hair colour."""

    name: str
    values: tuple[str, ...] = Field(min_length=1)


class SearchSpace(BaseModel):
    """A latent is `noise_dim` values from the prior, then a one-hot block for each attribute.

    Fixed attributes keep their block, so a latent always determines its picture, and answers stay
    meaningful when a person corrects an attribute.

    A text or a sketch fixes the last `code_dim` values of the model's noise as `code`, and they
    then no longer count in `noise_dim`. Without one, they are searched like the rest. The code
    of a `prompted` model is its prompt, which is never searched.
    """

    model_config = ConfigDict(frozen=True)

    prior: Literal["normal", "uniform"]
    noise_dim: PositiveInt
    attributes: tuple[Attribute, ...] = ()
    condition: dict[str, str] = {}
    code_dim: NonNegativeInt = 0
    code: tuple[float, ...] = ()
    prompted: bool = False
    # For a diffusion model: how many of the first values are its noise's frequencies, lowest first.
    frequencies: NonNegativeInt = 0

    @property
    def is_large(self) -> bool:
        """Whether it is too large to learn ahead, so a search goes by the pictures it shows."""
        return bool(self.frequencies) or self.width > LARGEST_LEARNED

    @property
    def width(self) -> int:
        """The length of the model's noise, whether part of it is fixed or not."""
        return self.noise_dim + (self.code_dim if self.prompted else len(self.code))

    def coded(self, code: Latents | None) -> Self:
        """The space with this code fixed, or with none."""
        fixed = () if code is None else tuple(rounded(code).tolist())
        searched = self.noise_dim if self.prompted else self.width - len(fixed)
        return self.model_copy(update={"code": fixed, "noise_dim": searched})

    def require_prompt(self) -> Self:
        if self.prompted and not any(self.code):
            raise InvalidInputError('this model draws from a prompt: give the condition "text"')
        return self

    def code_of(self, latent: Latents) -> Latents:
        return latent[self.width - self.code_dim : self.width]

    @property
    def dim(self) -> int:
        return self.width + sum(len(attribute.values) for attribute in self.attributes)

    def blocks(self) -> Iterator[tuple[Attribute, slice]]:
        start = self.width
        for attribute in self.attributes:
            yield attribute, slice(start, start := start + len(attribute.values))

    @property
    def open_attributes(self) -> list[Attribute]:
        return [a for a in self.attributes if a.name not in self.condition]

    def variants(self, latents: Latents, attribute: Attribute) -> Latents:
        """Latents [..., dim] with each value of an attribute: [values, ..., dim]."""
        variants = latents[None].repeat(len(attribute.values), axis=0)
        for variant, label in zip(variants, _one_hot(len(variants)), strict=True):
            variant[..., dict(self.blocks())[attribute]] = label
        return variants

    def given(self, condition: Mapping[str, str | None]) -> Self:
        """The space with these attributes fixed, and all others open."""
        known = {attribute.name: attribute.values for attribute in self.attributes}
        for name, value in condition.items():
            if name not in known:
                raise InvalidInputError(
                    f"unknown attribute {name!r}; this model has: {', '.join(known) or 'none'}"
                )
            if value is not None and value not in known[name]:
                raise InvalidInputError(
                    f"unknown value {value!r} of attribute {name!r}; "
                    f"choose from: {', '.join(known[name])}"
                )
        fixed = {name: value for name, value in condition.items() if value is not None}
        return self.model_copy(update={"condition": fixed})

    def like(self, latent: Latents) -> Self:
        """The space with every attribute, and the code, fixed as it is in this latent."""
        labels = zip(self.attributes, self.labels(latent[None])[0], strict=True)
        space = self.given({attribute.name: attribute.values[i] for attribute, i in labels})
        return space.coded(self.code_of(latent))

    def admits(self, latent: Latents) -> bool:
        """Whether a latent has the attributes that are fixed."""
        return bool((self.snap(latent[None].copy()) == latent).all())

    def check(self, latents: Latents, name: str, rows: range) -> Latents:
        """Returns `latents` if they are a finite [rows, dim] array of moderate values."""
        if latents.ndim != 2 or latents.shape[1] != self.dim or len(latents) not in rows:
            raise InvalidInputError(
                f"{name} must have shape [n, {self.dim}] with n from {rows[0]} to {rows[-1]}, "
                f"not {list(latents.shape)}"
            )
        if not (np.abs(latents) <= MAX_MAGNITUDE).all():
            raise InvalidInputError(
                f"{name} must hold no NaN, and no value beyond ±{MAX_MAGNITUDE:g}"
            )
        return latents

    def read(self, values: ArrayLike, name: str, rows: range = range(1, 2)) -> Latents:
        """One latent or several, in any form that NumPy takes, as a checked array [rows, dim]."""
        try:
            latents: NDArray[Any] = np.atleast_2d(np.asarray(values, np.float64))
        except (TypeError, ValueError):
            raise InvalidInputError(f"{name} must be an array of numbers") from None
        return self.check(latents, name, rows).astype(np.float32)

    def labels(self, latents: Latents) -> NDArray[np.int64]:
        """Each latent's value index for each attribute: [n, attributes]."""
        labels = np.empty((len(latents), len(self.attributes)), np.int64)
        for i, (attribute, block) in enumerate(self.blocks()):
            labels[:, i] = self._label(attribute, latents[:, block])
        return labels

    def _label(self, attribute: Attribute, block: Latents) -> NDArray[np.int64] | int:
        fixed = self.condition.get(attribute.name)
        return block.argmax(1) if fixed is None else attribute.values.index(fixed)

    def sample(self, count: int, rng: np.random.Generator) -> Latents:
        """Draws from the prior. Open attributes take each of their values equally often."""
        latents = rng.standard_normal((count, self.dim), np.float32)
        latents[:, self.noise_dim : self.width] = 0  # With no code, that is the empty prompt.
        if self.prior == "uniform":
            latents[:, : self.noise_dim] = rng.uniform(-1, 1, (count, self.noise_dim))
        return self.snap(latents)

    def around(
        self, centre: Latents, count: int, sigma: float, switch: float, rng: np.random.Generator
    ) -> Latents:
        """Neighbours of one latent.

        `sigma` is in units of the prior's deviation. Each open attribute is drawn again with
        probability `switch`.
        """
        latents = self.sample(count, rng)
        noise = slice(self.noise_dim)
        offsets = rng.standard_normal((count, self.noise_dim))
        latents[:, noise] = centre[noise] + sigma * self.deviation * offsets
        for _, block in self.blocks():
            latents[rng.random(count) >= switch, block] = centre[block]
        return self.project(latents)

    @property
    def deviation(self) -> float:
        return 1.0 if self.prior == "normal" else 3**-0.5

    @property
    def radius(self) -> float:
        """The length of typical noise."""
        return float(self.deviation * self.noise_dim**0.5)

    @property
    def is_shell(self) -> bool:
        """Whether all typical noise has about that length."""
        return self.noise_dim >= _THIN_SHELL

    def project(self, latents: Latents, shortest: float = 1) -> Latents:
        """Moves latents into the prior's typical set, where the generator draws well.

        In a shell, noise may stay as short as the share `shortest` of the radius. A diffusion
        model's noise needs the usual energy in each band of frequencies, or its picture is flat.
        """
        latents = latents.copy()
        if self.frequencies:
            ends = [*(min(end, self.frequencies) for end in _BAND_ENDS), self.frequencies]
            bands = np.hsplit(latents[:, : self.noise_dim], ends)
            for band, (least, most) in zip(bands, _BAND_SPREADS, strict=True):
                spread = np.linalg.norm(band, axis=1, keepdims=True) / max(band.shape[1], 1) ** 0.5
                band *= spread.clip(least, most) / spread.clip(1e-12)
            return self.snap(latents)
        noise = latents[:, : self.noise_dim]
        length = np.maximum(np.sqrt((noise * noise).sum(1, keepdims=True)), 1e-12)
        if self.is_shell:
            noise *= np.minimum(np.maximum(length, shortest * self.radius), self.radius) / length
        elif self.prior == "normal":
            noise *= np.minimum(1, (self.radius + 1.5) / length)
        if self.prior == "uniform":
            noise.clip(-1, 1, out=noise)
        return self.snap(latents)

    def snap(self, latents: Latents) -> Latents:
        """In place, writes the code, and makes each block one-hot at its fixed or largest value."""
        if self.code:
            latents[:, self.noise_dim : self.width] = self.code
        for attribute, block in self.blocks():
            latents[:, block] = _one_hot(len(attribute.values))[
                self._label(attribute, latents[:, block])
            ]
        return latents


@lru_cache(64)
def _one_hot(size: int) -> Latents:
    return np.eye(size, dtype=np.float32)


def rounded(latents: Latents) -> Latents:
    """Latents as a session stores them. Round before rendering, so that the log is exact."""
    return latents.astype(np.float16).astype(np.float32)


def _read_latent(value: object) -> Latents:
    if isinstance(value, str):
        data, _, zeros = value.partition(",")
        values = np.frombuffer(base64.b64decode(data), "<f2").astype(np.float32)
        return np.pad(values, (0, min(int(zeros), MAX_DIM))) if zeros else values
    if not isinstance(value, np.ndarray):
        raise ValueError("a latent is stored as base64")
    return rounded(value)


def _write_latent(latent: Latents, info: SerializationInfo) -> Any:
    if info.context == READABLE:
        return latent.tolist()
    data = latent.astype("<f2").tobytes()
    zeros = (len(data) - len(data.rstrip(b"\0"))) // 2
    if zeros < _FEWEST_ELIDED:
        return base64.b64encode(data).decode()
    return f"{base64.b64encode(data[: -2 * zeros]).decode()},{zeros}"


# A latent in a stored record: float16 values in base64. Many zeros at its end, as a short prompt
# leaves, are written as a comma and their number.
StoredLatent = Annotated[Latents, PlainValidator(_read_latent), PlainSerializer(_write_latent)]
