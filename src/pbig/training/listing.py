"""Which pictures a folder or zip offers, and what `metadata.csv` or its subfolders say of them."""

import csv
import io
import os
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice, zip_longest
from pathlib import Path, PurePosixPath
from unicodedata import normalize

from pbig.errors import InvalidInputError

MAX_FILES = 1_000_000
MAX_FILE_BYTES, MAX_ARCHIVE_BYTES = 100 << 20, 200 << 30
MAX_ATTRIBUTE_VALUES = 32
UNLABELLED = "unlabelled"
_SUFFIXES = {".png", ".jpg", ".jpeg", ".jfif", ".webp", ".bmp", ".gif", ".avif", ".tif", ".tiff"}
_SPLITS = {"train", "training", "test", "testing", "val", "valid", "validation"}


class Files:
    """A source's files by their paths, without what an operating system left among them."""

    def __init__(self, source: Path) -> None:
        self._source, self._archive = source, None
        if source.is_dir():
            stored = list(islice(_walk(source), MAX_FILES + 1))
        else:
            try:
                self._archive = zipfile.ZipFile(source)
            except (OSError, zipfile.BadZipFile):
                raise InvalidInputError(
                    f"{source} is neither a folder nor a whole zip file"
                ) from None
            entries = [entry for entry in self._archive.infolist() if not entry.is_dir()]
            if sum(entry.file_size for entry in entries) > MAX_ARCHIVE_BYTES:
                raise InvalidInputError(
                    f"{source} unpacks to more than {MAX_ARCHIVE_BYTES >> 30} GB"
                )
            stored = [entry.filename for entry in entries]
        if len(stored) > MAX_FILES:
            raise InvalidInputError(f"{source} has more than {MAX_FILES:,} files")
        names = {tidy_path(name): name for name in sorted(stored)}
        self.names = {path: name for path, name in names.items() if not _is_litter(path)}

    def read(self, path: str) -> bytes:
        name = self.names[path]
        try:
            with (
                self._archive.open(name)
                if self._archive
                else (self._source / name).open("rb") as file
            ):
                content = file.read(MAX_FILE_BYTES + 1)
        except (OSError, RuntimeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
            raise InvalidInputError(f"can't read '{path}': {error}") from error
        if len(content) > MAX_FILE_BYTES:
            raise InvalidInputError(
                f"'{path}' is larger than the limit of {MAX_FILE_BYTES >> 20} MB"
            )
        return content


@dataclass
class Listing:
    pictures: list[str]
    columns: dict[str, list[str]] = field(
        default_factory=dict
    )  # Each has a value for each picture.
    notes: list[str] = field(default_factory=list)  # What the user should know was left out.


def list_pictures(files: Files) -> Listing:
    tables = [name for name in files.names if PurePosixPath(name).name.lower() == "metadata.csv"]
    if len(tables) > 1:
        raise InvalidInputError(f"there are {len(tables)} metadata.csv files; keep one")
    listing = _from_metadata(files, tables[0]) if tables else _from_folders(files)
    paired = [
        name for column, names in listing.columns.items() if is_paired(column) for name in names
    ]
    if unused := sorted(files.names.keys() - {*listing.pictures, *tables, *paired}):
        why = f"that {tables[0]} doesn't list" if tables else "in no format that is read"
        listing.notes.append(f"Left out {len(unused)} files {why}, such as '{unused[0]}'.")
    return listing


def is_paired(column: str) -> bool:
    """Such a column names a second picture, which the first was made from."""
    return column.endswith("_file_name")


def tidy_path(name: str) -> str:
    """macOS stores accents apart, and Windows writes backslashes."""
    return str(PurePosixPath(normalize("NFC", name).replace("\\", "/")))


def tidy_label(text: str) -> str:
    return " ".join(normalize("NFKC", text).lower().split())


def _walk(folder: Path) -> Iterator[str]:
    for parent, folders, names in os.walk(folder, followlinks=True):
        here = Path(parent)
        ancestors = (folder / above for above in here.relative_to(folder).parents)
        is_loop = any(here.samefile(ancestor) for ancestor in ancestors)
        if is_loop or "checkpoint.safetensors" in names:  # A run's own sample sheets are no data.
            folders.clear()
        else:
            folders[:] = [name for name in folders if not _is_litter(name)]
            yield from ((here / name).relative_to(folder).as_posix() for name in names)


def _is_litter(path: str) -> bool:
    litter = ("__macosx", "thumbs.db", "desktop.ini")
    return any(part.startswith(".") or part.lower() in litter for part in path.split("/"))


def _from_folders(files: Files) -> Listing:
    """A picture's own folder is its label, unless that only says which split it is in."""
    listing = Listing([n for n in files.names if PurePosixPath(n).suffix.lower() in _SUFFIXES])
    top = os.path.commonpath([name.rpartition("/")[0] for name in listing.pictures] or [""])
    folders = (PurePosixPath(name).parent.relative_to(top).parts for name in listing.pictures)
    named = ([part for part in map(tidy_label, parts) if part not in _SPLITS] for parts in folders)
    labels = [parts[-1] if parts else "" for parts in named]
    if len(set(labels)) > MAX_ATTRIBUTE_VALUES:
        listing.notes.append(
            f"More than {MAX_ATTRIBUTE_VALUES} subfolders aren't taken for labels."
        )
    elif len(set(labels)) > 1:
        listing.columns["label"] = labels
    return listing


def _from_metadata(files: Files, table: str) -> Listing:
    lines = _lines(files.read(table), table)
    header = [tidy_label(cell) for cell in next(lines, (0, []))[1]]
    named = [name for name in header if name]
    if "file_name" not in named or len(set(named)) < len(named):
        raise InvalidInputError(
            f"{table} must start with distinct, comma-separated column names that include "
            f"file_name, but starts with {','.join(header)!r:.200}"
        )
    columns: dict[str, list[str]] = {name: [] for name in named}
    for number, cells in lines:
        if any(cell for name, cell in zip_longest(header, cells) if not name):
            raise InvalidInputError(f"{table}, line {number}: a value has no column name")
        row = dict(zip(header, cells, strict=False))
        for column, values in columns.items():
            value = row.get(column, "")
            is_file = column == "file_name" or is_paired(column)
            if not value and (is_file or column == "text"):
                raise InvalidInputError(f"{table}, line {number}: no value for {column!r}")
            if is_file:
                value = tidy_path(str(PurePosixPath(table).parent / value))
                if value not in files.names:
                    raise InvalidInputError(
                        f"{table}, line {number}: there is no picture '{value}'"
                    )
            values.append(value)
    return Listing(columns.pop("file_name"), columns)


def _lines(content: bytes, table: str) -> Iterator[tuple[int, list[str]]]:
    """The lines that aren't empty, with their numbers."""
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InvalidInputError(f"{table} isn't UTF-8; save it as 'CSV UTF-8'") from error
    reader = csv.reader(io.StringIO(text, newline=""), skipinitialspace=True)
    try:
        for cells in reader:
            if any(cells := [cell.strip() for cell in cells]):
                yield reader.line_num, cells
    except csv.Error as error:
        raise InvalidInputError(f"{table}, line {reader.line_num}: {error}") from error
