"""Pictures as pixel arrays and as files."""

import asyncio
import io
import struct
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray
from pi_heif import register_heif_opener
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from pbig.errors import InvalidInputError
from pbig.models.shades import STRIP_PIXELS, WHITE_16, in_srgb, mend_byte_order, rgba_converter

Pixels = NDArray[np.uint8]

MAX_MEGAPIXELS, MAX_SIDE = 64, 30_000
MAX_PICTURE_BYTES = 20 << 20  # Of an upload
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "AVIF", "HEIF")
# Not among them: EPS, which runs Ghostscript; IPTC, which can wrap it; and those with no decoder.
LOCAL_FORMATS = (
    *_FORMATS,
    *("TIFF", "JPEG2000", "PPM", "PSD", "QOI", "DDS", "PCX", "DCX", "SGI", "SUN", "FITS", "DIB"),
    *("ICO", "ICNS", "CUR", "XBM", "XPM", "MSP", "BLP", "FTEX", "FLI", "GBR", "PIXAR", "MCIDAS"),
    *("XVTHUMB", "IM", "IMT", "PCD", "SPIDER", "TGA"),
)
_DECODING_ERRORS = (
    *(OSError, EOFError, SyntaxError, ValueError),
    *(RuntimeError, LookupError, TypeError, struct.error),
)
_ORIENTATION = ExifTags.Base.Orientation
_PNG_RGB, _PNG_FILTER_UP = 2, 2
_DECODER = ThreadPoolExecutor(1, "decoder")

_T = TypeVar("_T")

register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)


async def decoding(work: Callable[..., _T], *arguments: object) -> _T:
    """Runs a service's `decode_picture` calls one at a time: each can take 500 MB."""
    return await asyncio.wrap_future(_DECODER.submit(work, *arguments))


def decode_picture(data: bytes, side: int) -> Pixels:
    """A file from the network as `square_pixels` gives it."""
    with opened_picture(data) as file:
        return square_pixels(file, side)


@contextmanager
def opened_picture(data: bytes, local: bool = False) -> Iterator[Image.Image]:
    """A picture that is within the limits, and not yet decoded. Errors in decoding are explained.

    A `local` file may have formats that aren't safe to take from the network.
    """
    try:
        file = Image.open(io.BytesIO(data), formats=LOCAL_FORMATS if local else _FORMATS)
        most = MAX_MEGAPIXELS if local else _most_megapixels(file)
        if file.width * file.height > most * 10**6:
            raise InvalidInputError(f"it has more than {most} megapixels")
        if max(file.size) > MAX_SIDE:
            raise InvalidInputError(f"a side of it is longer than {MAX_SIDE:,} pixels")
        mend_byte_order(file)
        yield file
    except InvalidInputError:
        raise
    except Image.DecompressionBombError:
        raise InvalidInputError(f"it has more than {MAX_MEGAPIXELS} megapixels") from None
    except UnidentifiedImageError:
        raise InvalidInputError(
            "it is no picture, or of a kind that Pillow can't open"
            if local
            else "it isn't a JPEG, PNG, WebP, GIF, BMP, AVIF or HEIC picture"
        ) from None
    except _DECODING_ERRORS as error:
        raise InvalidInputError(f"it is damaged ({str(error).strip()})") from error


def _most_megapixels(file: Image.Image) -> int:
    """Of an upload. Some decoders hold several copies of a picture, and deep ones take more."""
    if file.format == "HEIF":
        kind = file.mode, file.info.get("bit_depth"), file.info.get("chroma")
        return 50 if kind == ("RGB", 8, 420) else 25
    return 25 if file.format in ("WEBP", "AVIF") else MAX_MEGAPIXELS


def square_pixels(file: Image.Image, side: int, white: int = WHITE_16) -> Pixels:
    """A picture as an upright square [side, side, 3] in sRGB, with transparency turned to white.

    `white` is the level that is white in 16-bit grey.
    """
    file.draft(None, (4 * side, 4 * side))
    file.load()
    picture = _reduced_square(file, 4 * side, white)
    picture.getexif()[_ORIENTATION] = file.getexif().get(_ORIENTATION, 1)
    picture = ImageOps.exif_transpose(picture).resize((side, side), Image.Resampling.LANCZOS)
    picture = in_srgb(picture, file.info.get("icc_profile"))
    paper = Image.new("RGBA", picture.size, "white")
    return np.asarray(Image.alpha_composite(paper, picture).convert("RGB"))


def _reduced_square(picture: Image.Image, least: int, white: int) -> Image.Image:
    """A picture's central square in RGBA, shrunk by a whole factor, but not below `least`.

    It is done in strips, so that no second copy of a large picture is ever made.
    """
    factor = max(min(picture.size) // least, 1)
    side = min(picture.size) // factor
    left, top = ((length - side * factor) // 2 for length in picture.size)
    square, rows = Image.new("RGBA", (side, side)), max(STRIP_PIXELS // (side * factor**2), 1)
    to_rgba = rgba_converter(picture, white)
    for row in range(0, side, rows):
        bottom = top + min(row + rows, side) * factor
        strip = picture.crop((left, top + row * factor, left + side * factor, bottom))
        square.paste(to_rgba(strip).reduce(factor), (0, row))
    return square


def encode_png(pixels: Pixels) -> bytes:
    """Encodes one picture [height, width, 3].

    Pillow would try each of PNG's filters on each row, and take eight times as long.
    """
    height, width, _ = pixels.shape
    rows = np.empty((height, 1 + 3 * width), np.uint8)
    rows[:, 0], rows[:, 1:] = _PNG_FILTER_UP, pixels.reshape(height, -1)
    rows[1:, 1:] -= pixels[:-1].reshape(height - 1, 3 * width)
    chunks = (
        b"IHDR" + struct.pack(">2I5B", width, height, 8, _PNG_RGB, 0, 0, 0),
        b"IDAT" + isal_zlib.compress(rows.data, 1),
        b"IEND",
    )
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        (len(chunk) - 4).to_bytes(4) + chunk + isal_zlib.crc32(chunk).to_bytes(4)
        for chunk in chunks
    )


def contact_sheet(pixels: Pixels, columns: int) -> Pixels:
    """Tiles pictures [n, height, width, 3] into one. `columns` must divide n."""
    return np.vstack([np.hstack(list(row)) for row in np.split(pixels, len(pixels) // columns)])
