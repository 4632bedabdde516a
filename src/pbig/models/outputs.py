"""Checks what a network that we didn't write draws, and names the likely cause of a fault."""

import os
import re
import sysconfig
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from pbig.errors import InvalidInputError, PbigError
from pbig.models.manifest import OutputRange
from pbig.models.memory.shortage import is_shortage

_TOLERANCE = 2 / 127.5  # Two levels, since a batch of another size rounds differently.
_LEAST_DEVIATION = 3  # In levels, over the hundredth of the pixels that varies most.
_WHY_FLAT = (
    "Likely causes: it is untrained or has collapsed, its batch norm has no statistics, an input "
    "such as a truncation is near 0, or its pictures' range is another"
)
_NOT_THE_USERS = (
    *(sysconfig.get_path(name) + os.sep for name in ("stdlib", "purelib", "platlib")),
    *(f"{Path(__file__).parents[1]}{os.sep}", "<"),
)
_ABOUT_SHAPES = re.compile(
    r"shapes? .*(cannot|invalid|match)|size of tensor|sizes? .*match|size mismatch|dimension|"
    r"expected .*(\dD|channels|input\[)|should contain \d+ elements|kernel size|broadcast|reshape|"
    r"invalid rank|input channels|normalized_shape",
    re.IGNORECASE,
)
_ABOUT_TYPES = re.compile(r"same (dtype|device)|scalar type|input type", re.IGNORECASE)
RANGES: dict[OutputRange, tuple[float, float]] = {
    "0,1": (0, 1),
    "-1,1": (-1, 1),
    "0,255": (0, 255),
}


class FlatPicturesError(InvalidInputError):
    """A generator's pictures hardly depend on the latent."""


class FailedRunError(InvalidInputError):
    """A network raised an error."""


@contextmanager
def running(advice: str = "") -> Iterator[None]:
    """`advice` is for when a tensor has the wrong shape."""
    try:
        yield
    except Exception as error:
        if isinstance(error, PbigError) or is_shortage(error):  # A runner tries smaller batches.
            raise
        cause = in_plain_words(error, advice)
        raise FailedRunError(f"the network fails when it is run: {cause}") from error


def in_plain_words(error: BaseException, advice: str = "") -> str:
    """What went wrong in a user's code, and on which line of it."""
    frames = reversed(traceback.extract_tb(error.__traceback__))
    own = next((frame for frame in frames if not frame.filename.startswith(_NOT_THE_USERS)), None)
    place = f", in line {own.lineno} of {Path(own.filename).name}" if own else ""
    text = str(error).strip()
    # ONNX Runtime's errors have no common base.
    of_tensors = type(error) in (RuntimeError, ValueError, IndexError) or "ONNXRuntime" in text
    if "more than 1 value per channel" in text:
        return f"a batch norm uses its batch's statistics, so no picture can be drawn alone{place}"
    if of_tensors and _ABOUT_SHAPES.search(text):
        return f"a layer gets a tensor of the wrong shape{place}{advice and '. '}{advice}"
    if of_tensors and _ABOUT_TYPES.search(text):
        return f"a layer gets a tensor of the wrong type, or on the wrong device{place}"
    last = text.splitlines()[-1] if text else ""
    return f"{type(error).__name__}: {last:.300}{place}"


def require_finite(images: Tensor) -> None:
    if not images.isfinite().all():
        raise InvalidInputError("its pictures have values that are NaN or infinite")


def require_varied(images: Tensor) -> None:
    """Takes pictures in [-1, 1]. It is enough that a small part of them differs."""
    if torch.equal(images[1:], images[:-1]):
        raise FlatPicturesError(f"all of its pictures are the same. {_WHY_FLAT}")
    deviations = images.float().std(0).amax(0).flatten()
    levels = 127.5 * float(deviations.topk(max(len(deviations) // 100, 1)).values.mean())
    if levels < _LEAST_DEVIATION:
        raise FlatPicturesError(
            f"its pictures barely differ, by {levels:.1f} levels of 255. {_WHY_FLAT}"
        )


def require_repeatable(batch: Tensor, again: Tensor, alone: Tensor) -> None:
    """Takes a batch of pictures in [-1, 1], the same drawn again, and its first drawn alone."""
    if (batch - again).abs().max() > _TOLERANCE:
        raise InvalidInputError(
            "the same latent gives another picture each time: turn off its dropout or noise "
            "inputs. pbig holds noise fixed only if torch draws it, in a network given by --class"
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
    require_varied(2 * images)  # If they are flat even as 0,1, no range would help.
    raise InvalidInputError(
        f"{seen}. Say how to read that: {option}=-1,1 (after a tanh), 0,1 (after a sigmoid), "
        "0,255 or logits"
    )


def takes_an_image(run: Callable[[Tensor], object], noise: Tensor) -> bool:
    """Whether a generator wants its noise [n, dim] as [n, dim, 1, 1].

    If it runs on neither, the first failure is raised.
    """
    try:
        run(noise)
    except FailedRunError:
        with suppress(InvalidInputError):
            run(noise[:, :, None, None])
            return True
        raise
    return False
