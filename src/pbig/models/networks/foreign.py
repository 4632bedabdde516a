"""Brings the output of a network that we didn't write into our own conventions."""

from collections.abc import Iterator
from typing import Any

import torch.nn.functional as F
from torch import Tensor

from pbig.errors import InvalidInputError
from pbig.models.manifest import OutputRange


def pictures_in(output: Any) -> Tensor:
    """The largest batch of pictures in a network's output, as [n, 1 or 3, height, width]."""
    parts = list(_tensors(output))
    batches = [part[:, None] if part.ndim == 3 else part for part in parts if part.ndim in (3, 4)]
    batches = [b if b.shape[1] in (1, 3) else b.permute(0, 3, 1, 2) for b in batches]
    if pictures := [b for b in batches if b.shape[1] in (1, 3) and min(b.shape[2:]) >= 8]:
        return max(pictures, key=Tensor.numel).float()
    shapes = ", ".join(f"the shape {list(part.shape)}" for part in parts) or "no tensor"
    raise InvalidInputError(
        f"this is no generator: it gives {shapes}, and not a batch of grey or RGB pictures "
        "that are at least 8 pixels wide"
    )


def conventional(output: Any, range: OutputRange) -> Tensor:
    """A network's pictures, scaled to [-1, 1] and padded with white to a square."""
    images = pictures_in(output)
    if range == "logits":
        images = (images / 2).tanh()
    elif range != "-1,1":
        images = images * (2 if range == "0,1" else 2 / 255) - 1
    tall, wide = (max(images.shape[2:]) - side for side in images.shape[2:])
    return F.pad(images, (wide // 2, wide - wide // 2, tall // 2, tall - tall // 2), value=1)


def _tensors(output: Any) -> Iterator[Tensor]:
    if isinstance(output, Tensor):
        yield output
    elif isinstance(output, list | tuple | dict):
        for part in output.values() if isinstance(output, dict) else output:
            yield from _tensors(part)
