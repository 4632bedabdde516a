"""Pictures as pixel arrays and as PNG files."""

import io

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Pixels = NDArray[np.uint8]


def encode_png(pixels: Pixels) -> bytes:
    """Encodes one picture [height, width, 3], with settings that favour speed over size."""
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "png", compress_level=1)
    return buffer.getvalue()


def contact_sheet(pixels: Pixels, columns: int) -> Pixels:
    """Tiles pictures [n, height, width, 3] into one. `columns` must divide n."""
    return np.vstack([np.hstack(list(row)) for row in np.split(pixels, len(pixels) // columns)])
