"""The captions that are kept with a model version. Only the captions job reads them."""

import hashlib
from collections import Counter
from collections.abc import Mapping
from typing import Annotated, Literal

from pydantic import Field, ValidationError, field_validator

from pbig.errors import InvalidInputError, explain
from pbig.models.captions.text import fold, split, tidy_caption
from pbig.models.manifest import Conditioning
from pbig.schema import Spec

# These bound the time of a completion, and keep a word's number within 16 bits.
MAX_CAPTIONS, MAX_VOCABULARY = 20_000, 30_000


class Captions(Spec):
    format: Literal[1] = 1
    counts: dict[str, Annotated[int, Field(ge=1, le=10**9)]] = Field(min_length=1)

    @field_validator("counts")
    @classmethod
    def _within_limits(cls, counts: dict[str, int]) -> dict[str, int]:
        if not (kept := _sampled(counts)):
            raise ValueError("there are no captions")
        return kept

    @classmethod
    def parse(cls, file: bytes) -> "Captions":
        try:
            return cls.model_validate_json(file)
        except ValidationError as error:
            reason = explain(error.errors()[:1])
            raise InvalidInputError(
                f"the model's captions.json is damaged: {reason:.200}"
            ) from error

    def dump(self) -> bytes:
        return self.model_dump_json().encode()


def _sampled(counts: Mapping[str, int]) -> dict[str, int]:
    """The commonest captions, and then the same random ones in whatever order they come."""
    kept, vocabulary = Counter[str](), set[str]()
    for text in sorted(counts, key=lambda text: (-counts[text], _digest(text))):
        if caption := tidy_caption(text):
            vocabulary.update(word.lower() for word in split(caption))
            if len(kept) == MAX_CAPTIONS or len(vocabulary) > MAX_VOCABULARY:
                break
            kept[caption] += counts[text]
    return dict(sorted(kept.items()))


def lot(caption: str, salt: int = 0) -> int:
    """A random number that a caption always gets, whatever its capitals, accents and signs."""
    letters = "".join(filter(str.isalnum, fold(caption)))
    return int.from_bytes(_digest(f"{salt} {letters}"))


def _digest(text: str) -> bytes:
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest()


def require_text(name: str, conditioning: Conditioning | None) -> None:
    if conditioning is None or conditioning.key != "text":
        raise InvalidInputError(f"{name} takes no text, so it has no descriptions to suggest")
