"""Maps a small latent to the thousands of noise values that a diffusion model starts from.

The latent's first values are the noise's lowest spatial frequencies, which decide a picture's
layout and colours. The others weigh fixed seeds, whose sum over the weights' length gives all the
finer noise (Bodin et al., arXiv 2408.08558). The cosine transform is orthonormal, so a standard
normal latent gives standard normal noise.
"""

import math
from functools import lru_cache

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor


def starting_noise(frequencies: Tensor, weights: Tensor, shape: torch.Size) -> Tensor:
    """The noise of one picture, whose `shape` ends with its height and width."""
    height, width = shape[-2:]
    spectrum = F.normalize(weights, dim=0) @ _seeds(len(weights), shape.numel())
    lowest = _lowest_first(shape.numel() // (height * width), height, width)[: len(frequencies)]
    spectrum[lowest] = frequencies[: len(lowest)]
    return _cosines(height).T @ spectrum.view(shape) @ _cosines(width)


@lru_cache(4)
def _seeds(count: int, size: int) -> Tensor:
    """NumPy never changes what `RandomState` draws. Its newer generators have no such promise."""
    return torch.from_numpy(np.random.RandomState(0).standard_normal((count, size))).float()


@lru_cache(4)
def _lowest_first(channels: int, height: int, width: int) -> Tensor:
    squares = torch.arange(height)[:, None] ** 2 + torch.arange(width) ** 2
    places = squares.flatten().argsort(stable=True)
    return (places[:, None] + height * width * torch.arange(channels)).flatten()


@lru_cache(4)
def _cosines(size: int) -> Tensor:
    """The orthonormal DCT-II, as [frequency, place]."""
    steps = torch.arange(size, dtype=torch.float64)
    waves = (math.pi / size * steps[:, None] * (steps + 0.5)).cos()
    return F.normalize(waves).float()
