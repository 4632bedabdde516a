"""How a picture looks, in a few hundred values. A search of a large space learns from these.

They need no network and no torch, so whoever holds a picture can compute them.
"""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from pbig.search.space import Latents, rounded

_SIDE, _GRID = 32, 8
# In order, each kind's number of values, and its share of a squared distance.
TERMS = {
    "lightness": (_GRID**2, 0.17),
    "colour": (3 * _GRID**2, 0.35),
    "contrast": (_GRID**2, 0.19),
    "colour contrast": (_GRID**2, 0.29),
}
FEATURES = sum(size for size, _ in TERMS.values())
# A search goes by this many of its latest answers, so earlier ones need no features.
REMEMBERED_ANSWERS = 60


def features_of(images: Iterable[Image.Image]) -> Latents:
    """[pictures, FEATURES], rounded as a session stores them."""
    small = [image.convert("RGB").resize((_SIDE, _SIDE), Image.Resampling.BOX) for image in images]
    pixels = np.array(small).transpose(0, 3, 1, 2) / 255
    lightness = pixels.mean(1, keepdims=True)
    colour = pixels - lightness
    terms = [_by_cell(lightness), _by_cell(colour), _contrast(lightness), _contrast(colour)]
    return rounded(np.hstack(terms))


def _by_cell(maps: NDArray[np.float64]) -> NDArray[np.float64]:
    cell = _SIDE // _GRID
    means = maps.reshape(len(maps), -1, _GRID, cell, _GRID, cell).mean((3, 5))
    return np.reshape(means, (len(maps), -1))


def _contrast(maps: NDArray[np.float64]) -> NDArray[np.float64]:
    down, across = np.gradient(maps, axis=(2, 3))
    return np.sqrt(_by_cell((down**2 + across**2).sum(1, keepdims=True)))
