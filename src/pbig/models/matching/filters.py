"""Colour and structure of pictures, in forms that a photo and a drawing of it share.

Colours are in opponent channels (Ohta et al., 1980). Structure is filter responses divided by
their local mean (divisive normalisation; Heeger, 1992), so that lighting and contrast don't count.
All functions take pictures [n, 3, side, side] in [-1, 1].
"""

import torch
import torch.nn.functional as F
from torch import Tensor

SIDE = 64  # Pictures are compared at this size, and every width here is in its pixels.
_OPPONENTS = ((1 / 3, 1 / 3, 1 / 3), (1.2, -1.2, 0.0), (0.4, 0.4, -0.8))
_FINE, _BAND, _SURROUND = 0.7, 2.5, 5.0


def resized(images: Tensor, side: int = SIDE) -> Tensor:
    if images.shape[-1] % side == 0:
        return F.avg_pool2d(images, images.shape[-1] // side)
    return F.interpolate(images, side, mode="bilinear", antialias=images.shape[-1] > side)


def halved(maps: Tensor) -> Tensor:
    return F.avg_pool2d(maps, 2)


def blurred(maps: Tensor, width: float = _FINE) -> Tensor:
    places = torch.arange(maps.shape[-1])
    kernel = (-((places[:, None] - places) ** 2) / (2 * width**2)).softmax(1)
    kernel = kernel * (kernel > 1e-6)  # A CPU multiplies subnormal numbers very slowly.
    return kernel @ maps.contiguous() @ kernel.T


def colours(images: Tensor) -> Tensor:
    """Lightness, red against green and yellow against blue, at half the size."""
    return torch.einsum("oc,nchw->nohw", torch.tensor(_OPPONENTS), halved(images))


def edges(images: Tensor) -> Tensor:
    """Light and dark spots, then the strength of edges across and down: [n, 3, side, side]."""
    lightness = images.mean(1, keepdim=True)
    spots = blurred(lightness) - blurred(lightness, _BAND)
    left, right, above, below = _neighbours(blurred(images, 0.5))
    strength = _strength(right - left, below - above, 1e-4)
    return torch.cat([_normalised(spots, 0.03), _normalised(strength, 0.05)], 1)


def lines(images: Tensor) -> Tensor:
    """The strength of thin lines across and down, from 0 to 2, at half the size.

    Second differences answer to a spectacle frame, and hardly to the shading of a cheek.
    """
    left, right, above, below = _neighbours(images)
    strength = _strength(left + right - 2 * images, above + below - 2 * images, 1e-5)
    strength = _normalised(strength, 0.02)
    return halved(2 * strength / (1 + strength))


def _neighbours(images: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    wide, inner = F.pad(images, (1, 1, 1, 1), "replicate"), slice(1, -1)
    return wide[..., inner, :-2], wide[..., inner, 2:], wide[..., :-2, inner], wide[..., 2:, inner]


def _strength(across: Tensor, down: Tensor, floor: float) -> Tensor:
    energy = torch.stack([across.square().mean(1), down.square().mean(1)], 1)
    return blurred((energy + floor).sqrt())


def _normalised(responses: Tensor, floor: float) -> Tensor:
    return responses / (blurred(responses.abs().mean(1, keepdim=True), _SURROUND) + floor)
