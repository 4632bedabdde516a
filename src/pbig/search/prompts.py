"""A prompt as the *code* of a latent, so that the latent alone still determines its picture."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from pbig.errors import InvalidInputError

PROMPT_BYTES = 500
_UNIT = 64  # A byte over this is exact in float16, and about as large as noise.


class LongPromptError(InvalidInputError):
    """A prompt has more than a latent holds, or than the model reads."""


def prompt_code(text: str) -> NDArray[np.float32]:
    """One value for each byte of UTF-8, and then zeros."""
    if len(data := " ".join(text.replace("\0", " ").split()).encode()) > PROMPT_BYTES:
        raise LongPromptError(
            f"can't use this text: it has {len(data)} bytes in UTF-8, and the limit is "
            f"{PROMPT_BYTES}"
        )
    return (np.frombuffer(data.ljust(PROMPT_BYTES, b"\0"), np.uint8) / _UNIT).astype(np.float32)


def read_prompt(code: Sequence[float] | NDArray[np.float32]) -> str:
    data = bytes((np.asarray(code) * _UNIT).round().clip(0, 255).astype(np.uint8))
    return data.rstrip(b"\0").decode(errors="replace")
