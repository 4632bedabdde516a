"""What `pbig models add` is told, and what an importer gives back."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pbig.errors import InvalidInputError
from pbig.models.manifest import Manifest, OutputRange, Prior
from pbig.models.weights import Networks
from pbig.search.space import Attribute

MAX_LABELS = 1000
JUDGES_RGBA = "it judges RGBA pictures, and pbig lays those over white"


@dataclass(frozen=True)
class Options:
    """The options of `pbig models add`.

    Each is named as its flag is. None means that it wasn't given.
    """

    file: str | None = None
    key: str | None = None
    discriminator: Path | None = None
    prior: Prior | None = None
    range: OutputRange | None = None
    noise_dim: int | None = None
    labels: str | None = None
    labels_first: bool | None = None
    truncation: float | None = None
    text_encoder: str | None = None
    generator_class: str | None = None
    discriminator_class: str | None = None
    argument: Sequence[str] | None = None
    input: Sequence[str] | None = None
    steps: int | None = None
    guidance: float | None = None
    size: int | None = None
    code: Path | None = None
    description: str | None = None
    credit: str | None = None
    trust: bool = False

    def allow_only(self, what: str, *names: str) -> None:
        """An option that would be ignored is a misunderstanding."""
        for name, value in vars(self).items():
            if value and name not in (*names, "trust"):
                flag = name.replace("generator_", "").replace("_", "-")
                raise InvalidInputError(f"{what} takes no --{flag}")

    def attributes(self, classes: int | None = None) -> tuple[Attribute, ...]:
        """`--labels [NAME=]A,B,C`. `classes` is how many the file shows that there are."""
        if self.labels is None:
            if classes:
                raise InvalidInputError(
                    f"it takes one of {classes} labels: name them in order, with --labels A,B,…"
                )
            return ()
        name, _, listed = self.labels.rpartition("=")
        values = tuple(value.strip() for value in listed.split(","))
        if not all(values) or len(set(values)) < len(values) or not 1 < len(values) <= MAX_LABELS:
            raise InvalidInputError(f"--labels takes 2 to {MAX_LABELS} distinct names, with commas")
        if classes not in (None, len(values)):
            raise InvalidInputError(f"it takes {classes} labels, and --labels has {len(values)}")
        return (Attribute(name=name.strip() or "label", values=values),)


def named_values(given: Sequence[str] | None, flag: str) -> dict[str, str]:
    """The values of a flag that takes NAME=VALUE, by name."""
    values: dict[str, str] = {}
    for text in given or ():
        name, equals, value = text.partition("=")
        if not (name and equals):
            raise InvalidInputError(f"{flag} takes NAME=VALUE, not {text!r:.80}")
        if name in values:
            raise InvalidInputError(f"{flag} {name} is given twice")
        values[name] = value
    return values


ALWAYS = ("file", "description", "credit")


class DiscriminatorError(InvalidInputError):
    """The discriminator can't be used, though the generator may."""


@dataclass(frozen=True)
class Imported:
    manifest: Manifest
    networks: Networks
    origin: str  # What it is, for its card.
    files: dict[str, Path] = field(default_factory=dict)

    def noting(self, *notes: str) -> "Imported":
        """Puts sentences on what was chosen or assumed before its origin, a line each."""
        return replace(self, origin="\n".join([*notes, self.origin]))


def manifest_of(**fields: Any) -> Manifest:
    """An imported model's manifest, which gets its own name later."""
    return Manifest(name="new", **fields)
