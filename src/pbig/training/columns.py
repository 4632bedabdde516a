"""What each column of a table is for: pictures, texts, labels, or nothing that training can use."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from pbig.errors import InvalidInputError
from pbig.training.tables import Cell
from pbig.training.words import (
    MAX_ATTRIBUTE_VALUES,
    UNLABELLED,
    column_key,
    is_picture_name,
    label_values,
)

# These are matched against a `column_key`. Of several that fit a role, the first counts.
_PICTURE_NAMES = (
    "filenames?",
    "(image|img|picture|photo)(file|path|filename|filepath)s?|file(path)?s?|fname",
    "(output|target|edited|after).*filenames?",
    "(?!input|source|src|original|before|cond|control|mask|edge|sketch).*filenames?",
    ".*filenames?",
    "(image|img|picture|photo)(name)?|(relative|rel)?path",
    "(image|img|picture|photo|file)?id",
)
_SOURCE_NAMES = ("(input|source|src|before|cond|control|edge|sketch).*", ".*")
_TEXT_NAMES = ("texts?", "captions?", "prompts?")
_LABEL_NAME = re.compile("(label|class|category|target)(s|es|id|idx|index|name)?")
_BOOKKEEPING = re.compile(
    r"|(image|img|picture|photo|file|row|record|sample|item)?(id|idx|index|no|nr|num|number)|#"
    r"|u?uid|guid|key|unnamed:?\d*|column\d+|indexlevel\d+"
    r"|notes?|remarks?|comments?|memo|split|subset|partition|fold"
    r"|.*url|licen[cs]e|copyright|sha\d*|md5|hash|checksum|timestamp|(created|updated)(at)?"
)
_FEWEST_TO_JUDGE = 5  # Among fewer values, it means nothing that none repeats.
_LONGEST_LABEL = 6  # Words


@dataclass(frozen=True)
class ColumnChoice:
    """The columns that the user named. Roles that are left open go by names and values."""

    labels: Sequence[str] = ()
    text: str | None = None
    picture: str | None = None
    source: str | None = None  # The pictures of an `image` condition

    def names_pictures(self, column: str) -> bool:
        key = column_key(column)
        if self.picture:
            return key == column_key(self.picture)
        return key.isalnum() and _first([column], _PICTURE_NAMES) is not None


def named_column(name: str, columns: Collection[str], option: str) -> str:
    for column in columns:
        if column_key(column) == column_key(name):
            return column
    raise InvalidInputError(
        f"{option}: there is no column {name!r}; choose from: {', '.join(columns) or 'none'}"
    )


def picture_column(found: Collection[str], columns: Collection[str]) -> str | None:
    """`found` are the columns whose values name files that are there."""
    by_name = _first(found, _PICTURE_NAMES) or next(iter(found), None)
    return _first(columns, _PICTURE_NAMES[:1]) or by_name or _first(columns, _PICTURE_NAMES)


def source_column(found: Collection[str]) -> str | None:
    """By Hugging Face's convention, a further picture's column is named `*_file_name`."""
    return _first([c for c in found if _first([c], [".*filenames?"])], _SOURCE_NAMES)


def text_column(columns: Collection[str]) -> str | None:
    return _first(columns, _TEXT_NAMES)


def why_no_label(name: str, cells: Sequence[Cell], chosen: bool) -> str | None:
    """A column that the user has `chosen` is refused only if it can't be an attribute at all."""
    if not all(isinstance(cell, str) for cell in cells):
        return "lists"
    counts = Counter(label_values(list(map(str, cells))))
    if len(counts) > MAX_ATTRIBUTE_VALUES:
        return f"more than {MAX_ATTRIBUTE_VALUES} values"
    filled = len(cells) - counts.pop(UNLABELLED, 0)
    if chosen or _LABEL_NAME.fullmatch(key := column_key(name)):
        return None
    if _BOOKKEEPING.fullmatch(key):
        return "an id, a remark or the like, by its name"
    if not filled:
        return "no values"
    if all(map(is_picture_name, counts)):
        return "pictures' names"
    if filled >= _FEWEST_TO_JUDGE and len(counts) > 0.9 * filled:
        return "values that hardly repeat"
    words = sum(len(value.split()) * count for value, count in counts.items())
    return "sentences" if words > _LONGEST_LABEL * filled else None


def _first(columns: Collection[str], patterns: Sequence[str]) -> str | None:
    fitting = (c for pattern in patterns for c in columns if re.fullmatch(pattern, column_key(c)))
    return next(fitting, None)
