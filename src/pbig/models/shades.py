"""Turns a picture of any mode, depth and colour profile into the sRGB that a viewer shows."""

import io
from collections.abc import Callable, Iterator
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageCms, ImageFile

STRIP_PIXELS = 1 << 20
WHITE_16 = 2**16 - 1
_NO_DATA = 1e30  # Maps and scans mark their gaps with the largest float.
_OVERSHOOT = 0.1  # Of a range. Resampling and sharpening leave floats a little outside it.
_NATIVE = {"I;16BS": "I;16NS", "I;32BS": "I;32NS", "F;32BF": "F;32NF"}


def mend_byte_order(file: ImageFile.ImageFile) -> None:
    """libtiff returns a compressed TIFF's levels in native order, and Pillow swaps some again."""
    for i, tile in enumerate(file.tile):
        if tile.codec_name == "libtiff" and isinstance(tile.args, tuple):
            raw_mode, *others = tile.args
            file.tile[i] = tile._replace(args=(_NATIVE.get(raw_mode, raw_mode), *others))


def rgba_converter(picture: Image.Image, white: int) -> Callable[[Image.Image], Image.Image]:
    """A function from any crop of the picture to RGBA. `white` is that of 16-bit grey."""
    if _level_type(picture) is not None:
        return _grey_converter(picture, white)
    if picture.mode == "CMYK" and (transform := _to_srgb(picture.info.get("icc_profile"), "CMYK")):
        return lambda crop: transform.apply(crop).convert("RGBA")
    if picture.mode == "LAB":  # Converting it straight to RGBA leaves the alpha unset.
        return lambda crop: crop.convert("RGB").convert("RGBA")
    return lambda crop: crop.convert("RGBA")


def in_srgb(picture: Image.Image, profile: bytes | None) -> Image.Image:
    """An RGBA picture whose colours were those of an ICC profile, such as a phone's Display P3."""
    return transform.apply(picture) if (transform := _to_srgb(profile, "RGBA")) else picture


def brightest_16(picture: Image.Image) -> int:
    """The highest level of a picture in 16-bit grey. Any other counts as reaching white."""
    is_16 = _level_type(picture) == np.uint16 and _bits(picture) == 16
    return int(_extremes(picture)[1]) if is_16 else WHITE_16


@lru_cache(2)
def _to_srgb(profile: bytes | None, mode: str) -> ImageCms.ImageCmsTransform | None:
    """Like a viewer, this ignores a profile that is damaged or made for another mode."""
    if not isinstance(profile, bytes):
        return None
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if ImageCms.getProfileDescription(source).startswith("sRGB"):
            return None
        target = "RGBA" if mode == "RGBA" else "RGB"
        return ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, target)
    except (OSError, ImageCms.PyCMSError):
        return None


def _grey_converter(picture: Image.Image, white_16: int) -> Callable[[Image.Image], Image.Image]:
    """Pillow's own conversion would clip these levels to 0..255."""
    black, white = _black_and_white(picture, white_16)
    if _tag(picture, ExifTags.Base.PhotometricInterpretation) == 0:
        black, white = white, black

    def convert(crop: Image.Image) -> Image.Image:
        levels = _levels(crop, picture)
        shares = np.nan_to_num((levels - black) / (white - black)).clip(0, 1)
        grey = Image.fromarray(np.rint(255 * shares).astype(np.uint8)).convert("RGBA")
        if "transparency" in picture.info:
            grey.putalpha(Image.fromarray(levels != picture.info["transparency"]))
        return grey

    return convert


def _black_and_white(picture: Image.Image, white_16: int) -> tuple[float, float]:
    """Only unsigned levels of up to 16 bits have an agreed range.

    Others get the first usual range that holds them and in which they can be seen. If there is
    none, they are stretched from their darkest to their brightest, as scientific viewers do.
    """
    kind, bits = _level_type(picture), _bits(picture)
    if kind == np.uint16:
        return 0, white_16 if bits == 16 else 2**bits - 1
    low, high = _extremes(picture)
    if kind == np.float32:
        slack, usual = _OVERSHOOT, [(0, 1), (-1, 1), (0, 255), (0, WHITE_16)]
    else:
        top = 2 ** (bits - (kind != np.uint32)) - 1
        slack, usual = 0, [(0, min(white, top)) for white in (255, WHITE_16, top)] + [(~top, top)]
    for black, white in usual:
        span = white - black
        least = 0.01 if span == 1 else span / 8
        fits = black - slack * span <= low and high <= white + slack * span
        if fits and high - (low if black else 0) >= least:
            return black, white
    return low, high if high > low else low + max(abs(low), 1)


def _level_type(picture: Image.Image) -> type[np.number] | None:
    """What the file's grey levels are, unless they are plain bytes. Pillow ignores some signs."""
    sample_format = _tag(picture, ExifTags.Base.SampleFormat, 1)
    if picture.mode == "F":
        return np.float32
    if picture.mode.startswith("I;16"):
        return np.int16 if picture.format == "FITS" else np.uint16
    if picture.mode == "I" and picture.format == "PPM":
        return np.uint16
    if picture.mode == "I":
        return np.uint32 if picture.format == "TIFF" and sample_format == 1 else np.int32
    return np.int8 if picture.mode == "L" and sample_format == 2 else None


def _bits(picture: Image.Image) -> int:
    stored = np.dtype(_level_type(picture)).itemsize * 8
    return _tag(picture, ExifTags.Base.BitsPerSample) or stored


def _tag(picture: Image.Image, tag: int, default: int | None = None) -> int | None:
    value = getattr(picture, "tag_v2", {}).get(tag, default)
    first: int | None = value[0] if isinstance(value, tuple) else value
    return first


def _levels(crop: Image.Image, picture: Image.Image) -> NDArray[np.float64]:
    with np.errstate(invalid="ignore"):  # A signalling NaN
        return np.asarray(crop).astype(_level_type(picture)).astype(np.float64)


def _extremes(picture: Image.Image) -> tuple[float, float]:
    low, high = np.inf, -np.inf
    for strip in _strips(picture):
        levels = _levels(strip, picture)
        known = np.abs(levels) < _NO_DATA
        low, high = levels.min(initial=low, where=known), levels.max(initial=high, where=known)
    return (low, high) if low <= high else (0, 0)


def _strips(picture: Image.Image) -> Iterator[Image.Image]:
    rows = max(STRIP_PIXELS // picture.width, 1)
    for top in range(0, picture.height, rows):
        yield picture.crop((0, top, picture.width, min(top + rows, picture.height)))
