"""What a person is asked about some pictures, and what they can answer, as tagged types.

A type's `kind` is its tag everywhere: in a session's log, in the view, in the export, and as the
name of its field in `protos/pbig/v1/reward.proto`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, ClassVar, Literal, Self, SupportsIndex

import numpy as np
from pydantic import Field

from pbig.errors import InvalidInputError
from pbig.schema import Spec, as_integer
from pbig.search.features import FEATURES
from pbig.search.parts import Part, Parts, find_part
from pbig.search.space import MAX_MAGNITUDE, Attribute, Latents

CHOICES = range(2, 10)  # How many pictures a query can have.
VALUES = range(2, 33)  # How many values an attribute can have, and still be asked about.

# An answer as people and programs give it: a picture's index, or a verdict's kind.
Choice = int | Literal["equal", "neither", "unsure"]


@dataclass(frozen=True)
class Chosen:
    """The answer that picks one picture."""

    kind: ClassVar = "chosen"
    index: int

    @property
    def choice(self) -> Choice:
        return self.index


@dataclass(frozen=True)
class Verdict:
    """An answer about all of the pictures, which picks none."""

    kind: ClassVar[Literal["equal", "neither", "unsure"]]

    @property
    def choice(self) -> Choice:
        return self.kind


class Equal(Verdict):
    """The pictures are about equally close."""

    kind = "equal"


class Neither(Verdict):
    """None of the pictures is close."""

    kind = "neither"


class Unsure(Verdict):
    """The person can't tell, as when they don't remember what is asked about."""

    kind = "unsure"


Answer = Chosen | Verdict


class _Question(Spec):
    verdicts: ClassVar[tuple[Verdict, ...]] = (Equal(), Neither())
    # Whether a chosen picture, as a whole, beats the others. Only such answers train reward models.
    ranks_pictures: ClassVar[bool] = True

    @property
    def asked_part(self) -> Part | None:
        """None for a question about whole pictures."""
        return None

    @property
    def asked_attribute(self) -> Attribute | None:
        """None unless it is a question in words."""
        return None

    @property
    def sizes(self) -> range:
        """How many pictures it can come with."""
        return CHOICES

    def pictures(self, choices: int) -> int:
        """How many it comes with in a search whose queries have `choices`."""
        return choices if choices in self.sizes else self.sizes[0]

    def answer(self, choice: SupportsIndex | str, pictures: int) -> Answer:
        """The answer that a choice stands for. Refuses one that this question doesn't take."""
        if isinstance(choice, str):
            for verdict in self.verdicts:
                if choice == verdict.kind:
                    return verdict
        elif (index := as_integer(choice)) is not None:
            if not 0 <= index < pictures:
                raise InvalidInputError(
                    f"choice {index} is out of range: the images are 0 to {pictures - 1}"
                )
            return Chosen(index)
        allowed = [f"an integer from 0 to {pictures - 1}", *(repr(v.kind) for v in self.verdicts)]
        raise InvalidInputError(f"a choice must be {' or '.join(allowed)}, not {choice!r:.80}")


class Closest(_Question):
    """Asks which picture is closest to the one that the person has in mind."""

    kind: Literal["closest"] = "closest"


class ClosestPart(_Question):
    """Asks which picture is closest in one part, whatever the rest of it looks like."""

    kind: Literal["part"] = "part"
    part: Part
    verdicts = (Equal(), Neither(), Unsure())
    ranks_pictures = False

    @property
    def asked_part(self) -> Part:
        return self.part


class WhichValue(_Question):
    """Asks in words which value an attribute has. It has a sample picture of each, in order."""

    kind: Literal["attribute"] = "attribute"
    attribute: Attribute
    verdicts = (Unsure(),)
    ranks_pictures = False

    @property
    def asked_attribute(self) -> Attribute:
        return self.attribute

    @property
    def sizes(self) -> range:
        return range(count := len(self.attribute.values), count + 1)


class Adjustment(_Question):
    """Asks the person to steer by hand. The picture that they made is chosen over the others."""

    kind: Literal["adjustment"] = "adjustment"
    verdicts = ()


class Identify(_Question):
    """Asks which picture a likeness was made of. No search learns from the answer."""

    kind: Literal["identify"] = "identify"
    ranks_pictures = False


Question = Annotated[
    Closest | ClosestPart | WhichValue | Adjustment | Identify, Field(discriminator="kind")
]
CLOSEST = Closest()


def answered_question(asked: Question, part: str | None, parts: Parts) -> Question:
    """The question that an answer belongs to. A person may name a part of any pictures."""
    if part is None:
        return asked
    if asked.asked_attribute:
        raise InvalidInputError("the answer to a question about an attribute names no part")
    return ClosestPart(part=find_part(parts, part))


@dataclass(frozen=True, eq=False)
class Observation:
    """A query with its answer: what a strategy learns from."""

    question: Question
    latents: Latents  # [pictures, dim]
    answer: Answer
    weight: float = 1.0  # How far to trust the answer, from 0 to 1.
    best: Latents | None = None  # [dim]: the picture that was marked as best at the time
    features: Latents | None = None  # [pictures, FEATURES], for a strategy that takes them

    @classmethod
    def of(
        cls,
        latents: Latents,
        choice: SupportsIndex | str,
        weight: float = 1.0,
        best: Latents | None = None,
        question: Question = CLOSEST,
    ) -> Self:
        return cls(question, latents, question.answer(choice, len(latents)), weight, best)

    def with_features(self, features: Sequence[Latents] | Latents) -> Self:
        """The observation with these features of its pictures. With no rows, it stays as it is."""
        if not len(features):
            return self
        if len(features) != len(self.latents) or not all(
            row.shape == (FEATURES,) and (np.abs(row) <= MAX_MAGNITUDE).all() for row in features
        ):
            raise InvalidInputError(f"features must be {FEATURES} small numbers for each picture")
        return replace(self, features=np.array(features))

    @property
    def choice(self) -> Choice:
        return self.answer.choice

    @property
    def winner(self) -> Latents | None:
        return self.latents[self.answer.index] if isinstance(self.answer, Chosen) else None
