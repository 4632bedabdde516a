"""Captions from a data set, from its table alone, or from a file with one on each line."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from pbig.errors import InvalidInputError
from pbig.models.captions.collection import MAX_CAPTIONS, MAX_VOCABULARY, Captions
from pbig.models.captions.text import tidy_caption
from pbig.models.folder import CAPTIONS
from pbig.training.columns import ColumnChoice, named_column, text_column
from pbig.training.files import MAX_FILE_BYTES, Files
from pbig.training.listing import list_pictures
from pbig.training.tables import TABLE_NAMES, decode_text, read_table
from pbig.training.words import UNLABELLED, column_key, label_values, suffix_of

_TABLE_SUFFIXES = set(map(suffix_of, TABLE_NAMES))


def collect_captions(texts: Iterable[str]) -> tuple[Captions | None, list[str]]:
    """The captions among these texts, without gaps. Also says what was left out."""
    counts = Counter(texts)
    for text, value in zip(list(counts), label_values(list(counts)), strict=True):
        if value == UNLABELLED:
            del counts[text]
    if not any(map(tidy_caption, counts)):
        return None, []
    captions = Captions(counts=counts)
    if (kept := sum(captions.counts.values())) == counts.total():
        return captions, []
    return captions, [
        f"Suggestions can use {kept:,} of the {counts.total():,} captions: the limits are "
        f"{MAX_CAPTIONS:,} different captions, and {MAX_VOCABULARY:,} different words."
    ]


def read_captions(source: Path, column: str | None = None) -> tuple[Captions, list[str]]:
    if source.is_dir() or suffix_of(source.name) == ".zip":
        texts: Iterable[str] = list_pictures(Files(source), ColumnChoice(text=column)).texts
    else:
        with source.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise InvalidInputError(f"{source} is over the limit of {MAX_FILE_BYTES >> 20} MB")
        if source.name == CAPTIONS:
            with suppress(InvalidInputError):  # Others give a table this name too.
                return Captions.parse(content), []
        is_table = suffix_of(source.name) in _TABLE_SUFFIXES
        texts = (_column if is_table else _lines)(content, source.name, column)
    captions, notes = collect_captions(texts)
    if captions is None:
        raise InvalidInputError(
            f"{source} has no captions. In a table, name their column text, or give --text-column"
        )
    return captions, notes


def _lines(content: bytes, name: str, column: str | None) -> list[str]:
    if column:
        raise InvalidInputError(f"--text-column is for a table, and {name} is read as plain lines")
    if "\0" in (text := decode_text(content, name)):
        raise InvalidInputError(f"{name} isn't UTF-8; save it as UTF-8")
    return text.splitlines()


def _column(content: bytes, name: str, column: str | None) -> list[str]:
    """Of a row's several texts, the first counts, as in training."""

    def is_wanted(header: str) -> bool:
        return column_key(header) == column_key(column) if column else bool(text_column([header]))

    def marks_the_header(cell: str) -> bool:
        return is_wanted(cell) or ColumnChoice().names_pictures(cell)

    found: dict[str, list[str]] = {}
    headers: dict[str, bool] = {}
    for _, cells in read_table(content, name, marks_the_header):
        for header, cell in cells.items():
            if header not in headers:
                headers[header] = is_wanted(header)
            if headers[header]:
                first = cell if isinstance(cell, str) else cell[0]
                found.setdefault(column_key(header), []).append(first)
    chosen = named_column(column, headers, "--text-column") if column else text_column(found)
    return found[column_key(chosen)] if chosen else []
