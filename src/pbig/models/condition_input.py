"""Checks the text, vector or picture that a person gives as a condition. It needs no torch."""

import base64
import binascii
import io
from contextlib import suppress

import numpy as np
from PIL import Image

from pbig.errors import InvalidInputError
from pbig.models.images import Pixels, decode_picture
from pbig.models.manifest import Conditioning
from pbig.search.space import MAX_MAGNITUDE, Latents

MAX_TEXT = 500
_SIDE = 128

Given = str | Latents | Pixels


def read_condition(conditioning: Conditioning, value: object) -> Given:
    """A picture is a PIL image, or a file as bytes or base64. A vector can be text with commas."""
    key = conditioning.key
    try:
        if key == "image" and isinstance(value, Image.Image):
            value.save(file := io.BytesIO(), "png", exif=value.getexif(), compress_level=0)
            value = file.getvalue()
        if key == "image" and isinstance(value, str | bytes):
            return decode_picture(value if isinstance(value, bytes) else _file(value), _SIDE)
        if key == "text" and isinstance(value, str):
            if not 0 < len(value.strip()) <= MAX_TEXT:
                raise InvalidInputError(f"it must have 1 to {MAX_TEXT} characters")
            return value.encode(errors="replace").decode()
        if key == "vector" and not isinstance(value, bytes):
            return _vector(value, conditioning.vector_dim)
        raise InvalidInputError(f"it must be {'a picture' if key == 'image' else 'text'}")
    except InvalidInputError as error:
        raise InvalidInputError(f"can't use this {key}: {error}") from error


def _file(text: str) -> bytes:
    try:
        return base64.b64decode(text.rpartition(",")[2])  # It may be a data URL.
    except (binascii.Error, ValueError):
        raise InvalidInputError("it isn't base64") from None


def _vector(value: object, size: int | None) -> Latents:
    with suppress(TypeError, ValueError):
        vector = np.array(value.split(",") if isinstance(value, str) else value, np.float64)
        if vector.shape == (size,) and (np.abs(vector) <= MAX_MAGNITUDE).all():
            return vector.astype(np.float32)
    raise InvalidInputError(f"it must be {size} numbers within ±{MAX_MAGNITUDE:g}")
