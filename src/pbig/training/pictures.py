"""Decodes the pictures of a folder or zip."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache

from PIL import Image

from pbig.errors import InvalidInputError
from pbig.models.images import LOCAL_FORMATS, Pixels, opened_picture, square_pixels
from pbig.models.shades import WHITE_16, brightest_16
from pbig.training.files import Files
from pbig.training.notes import left_out
from pbig.training.words import is_picture_name, suffix_of

_SENSOR_BITS = (8, 10, 12)
_ONE_PICTURE = ("MPO", "PSD")  # Their further frames are previews or layers.


def is_picture(files: Files, path: str) -> bool:
    """A rare suffix, or none, must be borne out by the file's header."""
    if is_picture_name(path):
        return True
    if (suffix := suffix_of(path)) and suffix not in _suffixes():
        return False
    with suppress(InvalidInputError), opened_picture(files.read(path), local=bool(suffix)):
        return True
    return False


@cache
def _suffixes() -> set[str]:
    known = Image.registered_extensions().items()
    return {".mpo", *(suffix for suffix, format in known if format in LOCAL_FORMATS)}


class PictureReader:
    """Reads a set of pictures that belong together, such as all that a model learns from."""

    def __init__(self, files: Files, paths: list[str]) -> None:
        self._files, self._animated = files, set[str]()
        self._white = self._find_white(paths)

    def read(self, path: str, side: int) -> Pixels:
        with self._opened(path) as file:
            pixels = square_pixels(file, side, self._white)
            if file.format not in _ONE_PICTURE and getattr(file, "is_animated", False):
                self._animated.add(path)
            return pixels

    @property
    def notes(self) -> list[str]:
        """About the pictures that were read so far."""
        notes = left_out(self._animated, "files' later frames or pages")
        if self._white != WHITE_16:
            notes.append(f"No 16-bit picture goes above {self._white}, so that level is white.")
        return notes

    def _find_white(self, paths: list[str]) -> int:
        """Cameras store 10 or 12 bits in 16-bit files, which would all look black."""
        brightest = 0
        for path in paths:
            with self._opened(path) as file:
                brightest = max(brightest, brightest_16(file))
            if brightest.bit_length() > _SENSOR_BITS[-1]:
                return WHITE_16
        return next((1 << bits) - 1 for bits in _SENSOR_BITS if brightest.bit_length() <= bits)

    @contextmanager
    def _opened(self, path: str) -> Iterator[Image.Image]:
        content = self._files.read(path)
        try:
            with opened_picture(content, local=True) as file:
                yield file
        except InvalidInputError as error:
            raise InvalidInputError(f"can't read the picture '{path}': {error}") from error
