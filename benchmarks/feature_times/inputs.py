"""Made-up inputs, which nothing in pbig was tuned to."""

import io
from functools import cache

import numpy as np
from PIL import Image
from random_models import KINDS

UPLOADS = {"200 px": (200, 200), "12 megapixels": (4000, 3000)}
LONG_SEARCH = (10, 1000)  # The numbers of answers at which undo is timed.


@cache
def photo(size, seed=0):
    """A JPEG of smooth colours with grain, which is about as large as a camera's."""
    rng = np.random.default_rng(seed)
    colours = Image.fromarray(rng.integers(20, 235, (6, 8, 3), np.uint8))
    pixels = np.asarray(colours.resize(size, Image.Resampling.BILINEAR))
    grainy = Image.fromarray(pixels + rng.integers(0, 20, (size[1], size[0], 1), np.uint8))
    grainy.save(file := io.BytesIO(), "jpeg", quality=90)
    return file.getvalue()


def photos(folder, count, size):
    folder.mkdir()
    for number in range(count):
        (folder / f"{number}.jpg").write_bytes(photo(size, number))
    return folder


def adding(subject, kind):
    """The command that adds a model with random weights, under the name of its kind."""
    (folder := subject.folder / kind).mkdir()
    return ["models", "add", kind, *KINDS[kind](folder), "--no-embedding"]
