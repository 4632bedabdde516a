"""Brings the output of a network that we didn't write into our own conventions."""

from collections.abc import Iterator
from typing import Any

import torch.nn.functional as F
from torch import Tensor

from pbig.errors import InvalidInputError
from pbig.models.manifest import OutputRange

COLOURS = (1, 3, 4)  # Grey, RGB and RGBA.


def pictures_in(output: Any) -> Tensor:
    """The largest batch of pictures in a network's output, as [n, 1, 3 or 4, height, width].

    Four channels may be a map of features, so they count only where there is nothing else.
    """
    parts = list(_tensors(output))
    batches = [part[:, None] if part.ndim == 3 else part for part in parts if part.ndim in (3, 4)]
    batches = [b if b.shape[1] in COLOURS else b.permute(0, 3, 1, 2) for b in batches]
    if pictures := [b for b in batches if b.shape[1] in COLOURS and min(b.shape[2:]) >= 8]:
        return max(pictures, key=lambda batch: (batch.shape[1] != 4, batch.numel())).float()
    shapes = ", ".join(f"the shape {list(part.shape)}" for part in parts) or "no tensor"
    raise InvalidInputError(
        f"this is no generator: it gives {shapes}, and not a batch of grey, RGB or RGBA pictures "
        "that are at least 8 pixels wide"
    )


def one_picture_each(output: Any, count: int) -> Tensor:
    """The pictures for `count` latents. A network may squeeze a batch of one."""
    if count == 1 and isinstance(output, Tensor) and output.ndim in (2, 3) and len(output) > 1:
        output = output[None]
    if len(images := pictures_in(output)) != count:
        raise InvalidInputError(
            f"for {count} latents it gives the shape {list(images.shape)}, "
            "and not one picture for each"
        )
    return images


def over_white(images: Tensor) -> Tensor:
    """RGBA pictures in [-1, 1] as RGB, on a white ground. Others stay as they are."""
    if images.shape[1] != 4:
        return images
    colours, alpha = images.clamp(-1, 1).split(3, 1)
    opaque: Tensor = colours.new_ones(()).lerp(colours, (alpha + 1) / 2)
    return opaque


def conventional(output: Any, range: OutputRange) -> Tensor:
    """A network's pictures, scaled to [-1, 1], opaque, and padded with white to a square."""
    images = pictures_in(output)
    if range == "logits":
        images = (images / 2).tanh()
    elif range != "-1,1":
        images = images * (2 if range == "0,1" else 2 / 255) - 1
    images = over_white(images)
    tall, wide = (max(images.shape[2:]) - side for side in images.shape[2:])
    return F.pad(images, (wide // 2, wide - wide // 2, tall // 2, tall - tall // 2), value=1)


def _tensors(output: Any) -> Iterator[Tensor]:
    if isinstance(output, Tensor):
        yield output
    elif isinstance(output, list | tuple | dict):
        for part in output.values() if isinstance(output, dict) else output:
            yield from _tensors(part)
