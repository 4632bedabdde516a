"""Pictures as pixel arrays and as PNG files."""

import io
import zlib

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from pbig.errors import InvalidInputError

Pixels = NDArray[np.uint8]

MAX_MEGAPIXELS = 64
MAX_PICTURE_BYTES = 20 << 20  # Of an upload
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "AVIF")


def decode_picture(data: bytes, side: int, also: str | None = None) -> Pixels:
    """A picture file as an upright square [side, side, 3], with transparency turned to white.

    `also` is a format to take beside those that are safe to take from the network.
    """
    try:
        file = Image.open(io.BytesIO(data), formats=(*_FORMATS, also) if also else _FORMATS)
        if file.width * file.height > MAX_MEGAPIXELS * 10**6:
            raise Image.DecompressionBombError
        file.draft(None, (4 * side, 4 * side))
        picture = ImageOps.exif_transpose(file)
        if picture.mode == "I;16":  # Converting it would clip every shade to white.
            picture = picture.point(lambda level: level / 257)
        picture = ImageOps.fit(picture.convert("RGBA"), (side, side), Image.Resampling.LANCZOS)
    except Image.DecompressionBombError:
        raise InvalidInputError(f"it has more than {MAX_MEGAPIXELS} megapixels") from None
    except UnidentifiedImageError:
        raise InvalidInputError("it isn't a JPEG, PNG, WebP, GIF, BMP or AVIF picture") from None
    except (OSError, SyntaxError, ValueError) as error:
        raise InvalidInputError(f"it is damaged ({error})") from error
    white = Image.new("RGBA", picture.size, "white")
    return np.asarray(Image.alpha_composite(white, picture).convert("RGB"))


def encode_png(pixels: Pixels) -> bytes:
    """Encodes one picture [height, width, 3], with settings that favour speed over size."""
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "png", compress_level=1, compress_type=zlib.Z_RLE)
    return buffer.getvalue()


def contact_sheet(pixels: Pixels, columns: int) -> Pixels:
    """Tiles pictures [n, height, width, 3] into one. `columns` must divide n."""
    return np.vstack([np.hstack(list(row)) for row in np.split(pixels, len(pixels) // columns)])
