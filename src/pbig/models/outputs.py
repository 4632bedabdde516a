"""Checks what a network that we didn't write draws, and names the likely cause of a fault."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

from pbig.errors import InvalidInputError, PbigError
from pbig.models.manifest import OutputRange

_TOLERANCE = 2 / 127.5  # Two levels, since a batch of another size rounds differently.
RANGES: dict[OutputRange, tuple[float, float]] = {
    "0,1": (0, 1),
    "-1,1": (-1, 1),
    "0,255": (0, 255),
}


@contextmanager
def running() -> Iterator[None]:
    try:
        yield
    except (PbigError, torch.OutOfMemoryError):  # A runner then tries smaller batches.
        raise
    except Exception as error:
        raise InvalidInputError(f"the network fails when it is run: {error!r:.500}") from error


def require_finite(images: Tensor) -> None:
    if not images.isfinite().all():
        raise InvalidInputError("its pictures have values that are NaN or infinite")


def require_varied(images: Tensor) -> None:
    if torch.equal(images[1:], images[:-1]):
        raise InvalidInputError("all of its pictures are the same")


def require_repeatable(batch: Tensor, again: Tensor, alone: Tensor) -> None:
    """Takes a batch of pictures in [-1, 1], the same drawn again, and its first drawn alone."""
    if (batch - again).abs().max() > _TOLERANCE:
        raise InvalidInputError(
            "the same latent gives another picture each time: turn off its dropout or noise inputs"
        )
    if (batch[:1] - alone).abs().max() > _TOLERANCE:
        raise InvalidInputError(
            "a picture depends on the others in its batch: is its batch norm in training mode?"
        )
    require_varied(batch)


def read_range(images: Tensor, given: OutputRange | None, option: str) -> OutputRange:
    """The range that the pictures are in. `option` is how the user can say so.

    A network with no last activation overshoots a little, so the extremes don't count.
    """
    low, high = map(float, np.quantile(images.numpy(), [0.01, 0.99]))
    fitting = [
        name
        for name, (least, most) in RANGES.items()
        if low >= least - 0.1 * (most - least) and high <= most + 0.1 * (most - least)
    ]
    seen = f"its pictures run from {low:.2f} to {high:.2f}"
    if given:
        if given not in (*fitting, "logits"):
            raise InvalidInputError(f"{seen}, which isn't {option} {given}")
        return given
    if fitting and high - low > 0.4 * np.ptp(RANGES[fitting[0]]):
        return fitting[0]
    raise InvalidInputError(f"{seen}. Say how to read that: {option}=-1,1, 0,1, 0,255 or logits")
