"""What the names of files, folders and columns usually mean."""

import posixpath
import re
from collections.abc import Sequence
from unicodedata import normalize

MAX_ATTRIBUTE_VALUES = 32
UNLABELLED = "unlabelled"

_PICTURE_SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".jfif", ".webp", ".bmp", ".gif", ".avif", ".tif", ".tiff"),
    *(".heic", ".heif", ".ppm", ".pgm", ".jp2", ".tga"),
)
# These are the split names of Hugging Face `datasets`, which may stand among other words.
_SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "valid", "dev", "val"), "validation"),
    **dict.fromkeys(("test", "testing", "eval", "evaluation"), "test"),
}
_GAP = re.compile(r"|nan|null|<na>|#?n/a|#[a-z/0]+[!?]")  # The last are spreadsheets' errors.
_WORD = re.compile(r"[^-._ 0-9]+")


def is_picture_name(path: str) -> bool:
    """Whether it has a usual picture's suffix. Rarer formats are told by their content."""
    return path.lower().endswith(_PICTURE_SUFFIXES)


def suffix_of(path: str) -> str:
    return posixpath.splitext(path)[1].lower()


def words_of(name: str) -> list[str]:
    return _WORD.findall(name.lower())


def split_of(name: str) -> str | None:
    """The split that a name such as `val2017` or `seg_train` mentions."""
    return next((_SPLITS[word] for word in words_of(name) if word in _SPLITS), None)


def tidy_label(text: str) -> str:
    return " ".join(normalize("NFKC", text).lower().split())


def label_values(cells: Sequence[str]) -> list[str]:
    """A column's values as a model has them. Programs write a gap as NaN, and 1 as 1.0."""
    tidied = {cell: tidy_label(cell) for cell in set(cells)}
    spellings = set(tidied.values())

    def value(text: str) -> str:
        whole = re.fullmatch(r"(-?\d+)[.,]0+", text)
        if whole and whole[1] in spellings:
            return whole[1]
        return UNLABELLED if _GAP.fullmatch(text) else text

    values = {cell: value(text) for cell, text in tidied.items()}
    return [values[cell] for cell in cells]


def column_key(name: str) -> str:
    """The same for `File Name`, `file-name`, `fileName` and `FILE_NAME`."""
    return re.sub(r"[\s._-]+", "", tidy_label(name))
