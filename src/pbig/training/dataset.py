"""A folder or zip of pictures with an optional `metadata.csv`, decoded once to a file on disk."""

import csv
import io
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from tempfile import TemporaryFile
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from pbig.errors import InvalidInputError
from pbig.models.images import decode_picture
from pbig.models.manifest import Attribute

MAX_ATTRIBUTE_VALUES = 32
_SUFFIXES = {".png", ".jpg", ".jpeg", ".webp", ".bmp"}

_Entry = Path | zipfile.Path


@dataclass(frozen=True)
class Dataset:
    images: NDArray[np.uint8]  # [n, size, size, 3], mapped from disk
    labels: NDArray[np.int64]  # [n, attributes]
    attributes: tuple[Attribute, ...]


def load_dataset(source: Path, size: int) -> Dataset:
    if not (source.is_dir() or zipfile.is_zipfile(source)):
        raise InvalidInputError(f"{source} is neither a folder nor a zip file")
    files = dict(_walk(source if source.is_dir() else zipfile.Path(source)))
    tables = [name for name in files if name.name.lower() == "metadata.csv"]
    if len(tables) > 1:
        raise InvalidInputError(f"{source} has {len(tables)} metadata.csv files; keep one")
    if tables:
        rows = _read_metadata(files, tables[0])
    else:
        rows = [(name, {}) for name in files if name.suffix.lower() in _SUFFIXES]
    if len(rows) < 2:
        raise InvalidInputError(f"{source} needs at least two pictures, and has {len(rows)}")

    attributes = tuple(_attribute(name, {row[name] for _, row in rows}) for name in rows[0][1])
    labels = [[a.values.index(row[a.name]) for a in attributes] for _, row in rows]
    with TemporaryFile() as file:
        images = np.memmap(file, np.uint8, "w+", shape=(len(rows), size, size, 3))
    for i, (name, _) in enumerate(rows):
        images[i] = _read_picture(files[name], name, size)
    return Dataset(images, np.array(labels, np.int64), attributes)


def _walk(folder: _Entry, prefix: str = "") -> Iterator[tuple[PurePosixPath, _Entry]]:
    entries: list[_Entry] = list(folder.iterdir())
    for entry in sorted(entries, key=lambda entry: entry.name):
        if entry.name.startswith(".") or entry.name == "__MACOSX":
            continue
        name = prefix + normalize("NFC", entry.name)  # macOS stores accents apart.
        if entry.is_dir():
            yield from _walk(entry, f"{name}/")
        else:
            yield PurePosixPath(name), entry


def _read_metadata(
    files: dict[PurePosixPath, _Entry], table: PurePosixPath
) -> list[tuple[PurePosixPath, dict[str, str]]]:
    try:
        text = files[table].read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InvalidInputError(f"{table} isn't UTF-8; save it as 'CSV UTF-8'") from error
    reader = csv.reader(io.StringIO(text, newline=""), skipinitialspace=True)
    lines = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    lines = [(number, cells) for number, cells in lines if any(cells)]
    header = [_label(cell) for cell in lines[0][1]] if lines else []
    named = [name for name in header if name]
    if "file_name" not in named or len(set(named)) < len(named):
        raise InvalidInputError(
            f"{table} must start with distinct, comma-separated column names that include "
            f"file_name, but starts with {','.join(header)!r}"
        )
    rows = []
    for number, cells in lines[1:]:
        row = {name: cell for name, cell in zip(header, cells, strict=False) if name and cell}
        if missing := [name for name in named if name not in row]:
            raise InvalidInputError(f"{table}, line {number}: no value for {missing[0]!r}")
        if sum(map(bool, cells)) > len(named):
            raise InvalidInputError(f"{table}, line {number}: a value has no column name")
        name = table.parent / normalize("NFC", row.pop("file_name")).replace("\\", "/")
        if name not in files:
            raise InvalidInputError(f"{table}, line {number}: there is no picture '{name}'")
        rows.append((name, {key: _label(value) for key, value in row.items()}))
    return rows


def _label(text: str) -> str:
    return " ".join(normalize("NFKC", text).lower().split())


def _attribute(name: str, values: set[str]) -> Attribute:
    if len(values) > MAX_ATTRIBUTE_VALUES:
        raise InvalidInputError(
            f"column {name!r} has {len(values)} different values, and an attribute can have "
            f"{MAX_ATTRIBUTE_VALUES}; remove the column if it isn't a label"
        )
    return Attribute(name=name, values=tuple(sorted(values)))


def _read_picture(entry: _Entry, name: PurePosixPath, size: int) -> NDArray[np.uint8]:
    try:
        return decode_picture(entry.read_bytes(), size)
    except (OSError, zipfile.BadZipFile, InvalidInputError) as error:
        raise InvalidInputError(f"can't read the picture '{name}': {error}") from error
