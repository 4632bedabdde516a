"""Ways of seeing how far apart two images are. A judge sees pixels and nothing else."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from pbig.evaluation.protocol import JudgeName
from pbig.evaluation.vgg import Vgg
from pbig.models.images import Pixels
from pbig.runtime.compute import CPU

# One [n, features] matrix for each term of a judge's distance.
Features = list[Tensor]
_Eye = Callable[[Tensor], list[Tensor]]
_BATCH = 16


class Judge:
    """A distance is the mean of four terms, each a mean absolute difference of features."""

    def __init__(self, eye: _Eye, size: int | None, device: torch.device) -> None:
        self._eye, self._size, self._device = eye, size, device

    def see(self, pixels: Pixels) -> Features:
        batches = [self._see(pixels[i : i + _BATCH]) for i in range(0, len(pixels), _BATCH)]
        return [torch.cat(term) for term in zip(*batches, strict=True)]

    @torch.inference_mode()
    def _see(self, pixels: Pixels) -> Features:
        images = torch.tensor(pixels, device=self._device).permute(0, 3, 1, 2) / 255
        if self._size and self._size != images.shape[-1]:
            images = F.interpolate(images, self._size, mode="bilinear", antialias=True)
        return [term.flatten(1).cpu() for term in self._eye(images)]


def term_distances(a: Features, b: Features) -> Tensor:
    """Each term between each image of `a` and each of `b`: [a, b, terms]."""
    return torch.stack([torch.cdist(x, y, p=1) / x.shape[1] for x, y in zip(a, b, strict=True)], -1)


def relative_distances(a: Features, b: Features, scales: Sequence[float]) -> NDArray[np.float32]:
    """[a, b], where two random pictures are 1 apart."""
    return (term_distances(a, b) / torch.tensor(scales)).mean(-1).numpy()


def _colour(images: Tensor) -> list[Tensor]:
    """Squints: lightness and two opponent colours, on coarse grids. Blind to lines and texture."""
    red, green, blue = images.unbind(1)
    lightness = images.mean(1, keepdim=True)
    opponents = torch.stack([red - green, (red + green) / 2 - blue], 1)
    return [F.adaptive_avg_pool2d(x, side) for x in (lightness, opponents) for side in (4, 16)]


def _edges(images: Tensor) -> list[Tensor]:
    """Sees a line drawing: how strong the edges of each direction are, by area. Blind to hue."""
    grey = F.adaptive_avg_pool2d(images.mean(1), min(64, images.shape[-1]))
    down, across = torch.gradient(grey, dim=(1, 2))
    angles = torch.arange(6, device=images.device)[:, None, None] * torch.pi / 6
    energy = (across[:, None] * angles.cos() + down[:, None] * angles.sin()).square()
    return [(F.adaptive_avg_pool2d(energy, side) + 1e-8) ** 0.25 for side in (2, 4, 8, 16)]


@lru_cache(2)
def load_judge(
    name: JudgeName,
    size: int | None = None,
    weights: Path | None = None,
    device: torch.device = CPU,
) -> Judge:
    """`weights` replaces the model hub's copy of a VGG."""
    simple: dict[str, _Eye] = {"colour": _colour, "edges": _edges}
    return Judge(simple.get(name) or Vgg(name, weights, device), size, device)
