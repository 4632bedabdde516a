"""Pictures as pixel arrays and as PNG files."""

import asyncio
import io
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from pbig.errors import InvalidInputError

Pixels = NDArray[np.uint8]

MAX_MEGAPIXELS, MAX_SIDE = 64, 30_000
# Their decoders hold several copies of a picture, and the others one.
_FEWER_MEGAPIXELS = {"WEBP": 25, "AVIF": 25}
MAX_PICTURE_BYTES = 20 << 20  # Of an upload
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "AVIF")
_STRIP_PIXELS = 1 << 20
_ORIENTATION = ExifTags.Base.Orientation
_DECODER = ThreadPoolExecutor(1, "decoder")

_T = TypeVar("_T")


async def decoding(work: Callable[..., _T], *arguments: object) -> _T:
    """Runs a service's `decode_picture` calls one at a time: each can take 500 MB."""
    return await asyncio.wrap_future(_DECODER.submit(work, *arguments))


def decode_picture(data: bytes, side: int, also: str | None = None) -> Pixels:
    """A picture file as an upright square [side, side, 3], with transparency turned to white.

    `also` is a format to take beside those that are safe to take from the network.
    """
    try:
        file = Image.open(io.BytesIO(data), formats=(*_FORMATS, also) if also else _FORMATS)
        most = _FEWER_MEGAPIXELS.get(file.format or "", MAX_MEGAPIXELS)
        if file.width * file.height > most * 10**6:
            raise InvalidInputError(f"it has more than {most} megapixels")
        if max(file.size) > MAX_SIDE:
            raise InvalidInputError(f"a side of it is longer than {MAX_SIDE:,} pixels")
        file.draft(None, (4 * side, 4 * side))
        file.load()
        picture = _reduced_square(file, 4 * side)
        picture.getexif()[_ORIENTATION] = file.getexif().get(_ORIENTATION, 1)
        picture = ImageOps.exif_transpose(picture).resize((side, side), Image.Resampling.LANCZOS)
    except InvalidInputError:
        raise
    except Image.DecompressionBombError:
        raise InvalidInputError(f"it has more than {MAX_MEGAPIXELS} megapixels") from None
    except UnidentifiedImageError:
        raise InvalidInputError("it isn't a JPEG, PNG, WebP, GIF, BMP or AVIF picture") from None
    except (OSError, SyntaxError, ValueError) as error:
        raise InvalidInputError(f"it is damaged ({error})") from error
    white = Image.new("RGBA", picture.size, "white")
    return np.asarray(Image.alpha_composite(white, picture).convert("RGB"))


def _reduced_square(picture: Image.Image, least: int) -> Image.Image:
    """A picture's central square in RGBA, shrunk by a whole factor, but not below `least`.

    It is done in strips, so that no second copy of a large picture is ever made.
    """
    factor = max(min(picture.size) // least, 1)
    side = min(picture.size) // factor
    left, top = ((length - side * factor) // 2 for length in picture.size)
    square, rows = Image.new("RGBA", (side, side)), max(_STRIP_PIXELS // (side * factor**2), 1)
    for row in range(0, side, rows):
        bottom = top + min(row + rows, side) * factor
        strip = picture.crop((left, top + row * factor, left + side * factor, bottom))
        if strip.mode == "I;16":  # Converting it would clip every shade to white.
            strip = strip.point(lambda level: level / 257)
        square.paste(strip.convert("RGBA").reduce(factor), (0, row))
    return square


def encode_png(pixels: Pixels) -> bytes:
    """Encodes one picture [height, width, 3], with settings that favour speed over size."""
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "png", compress_level=1, compress_type=zlib.Z_RLE)
    return buffer.getvalue()


def contact_sheet(pixels: Pixels, columns: int) -> Pixels:
    """Tiles pictures [n, height, width, 3] into one. `columns` must divide n."""
    return np.vstack([np.hstack(list(row)) for row in np.split(pixels, len(pixels) // columns)])
