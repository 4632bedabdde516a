"""How unlike the subjects of two pictures are, in colour, outline and structure.

Colour is compared only where both have their subject, at several scales as in a Gaussian pyramid
(Burt and Adelson, 1983).
"""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from pbig.models.matching.filters import colours, halved, lines
from pbig.models.matching.subject import Subject

_OUTLINE, _LINES = 0.35, 0.3  # Their weights beside colour
_ADDED = 0.3  # A line that the picture lacks costs this much more, and a missing one less.
# A shadow takes away at most this share of the light, and this much of its error is forgiven.
_DEEPEST, _SHADOW = 0.27, 0.85
_BLACK = torch.tensor([-1.2, 0, 0])[:, None, None]


class Appearance(NamedTuple):
    """Maps [n, channels, 32, 32] of some pictures."""

    colours: Tensor
    lines: Tensor
    masks: Tensor


def appearance(images: Tensor, masks: Tensor) -> Appearance:
    return Appearance(colours(images), lines(images), masks)


def distance(drawn: Appearance, wanted: Appearance, subject: Subject) -> Tensor:
    """From each drawn picture [n] to the one that is wanted."""
    shared = drawn.masks * wanted.masks
    errors = drawn.colours - wanted.colours
    if not subject.draws_lighting:
        errors = errors - _SHADOW * _shadows(errors, drawn.colours.detach())
    errors = errors * shared
    # Coarse scales count as much as fine ones, since the details will never quite match.
    colour = sum(_mean(_lengths(F.avg_pool2d(errors, side))) for side in (1, 2, 4)) / 3
    outline = _mean((drawn.masks - wanted.masks).abs())
    added = drawn.lines - wanted.lines
    inside = halved(subject.inside)
    structure = _mean((added.abs() + _ADDED * added) * inside) / inside.mean()
    return colour / (_mean(shared) + 1e-6) + _OUTLINE * outline + _LINES * structure


def _shadows(errors: Tensor, drawn: Tensor) -> Tensor:
    """The part of each error that a shadow on the drawn colour would explain."""
    brightness = _lengths(drawn - _BLACK)
    lighter = (drawn - _BLACK) / brightness
    return lighter * (errors * lighter).sum(1, keepdim=True).relu().minimum(_DEEPEST * brightness)


def _mean(maps: Tensor) -> Tensor:
    return maps.mean((1, 2, 3))


def _lengths(errors: Tensor) -> Tensor:
    return (errors.square().sum(1, keepdim=True) + 1e-6).sqrt()
