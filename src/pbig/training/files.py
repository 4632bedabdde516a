"""The files of a folder or zip, by their paths."""

import os
import posixpath
import re
import shutil
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO
from unicodedata import normalize

from pbig.errors import InvalidInputError
from pbig.training.notes import left_out
from pbig.training.words import is_picture_name, split_of

MAX_FILES = 1_000_000
MAX_FILE_BYTES, MAX_ARCHIVE_BYTES = 100 << 20, 200 << 30
_LITTER = {"__macosx", "thumbs.db", "desktop.ini", ".git", ".cache"}
_UTF8_FLAG, _UNICODE_PATH = 0x800, 0x7075  # Sections 4.4.4 and 4.6.9 of the zip specification

_Opener = Callable[[], IO[bytes]]


class Files:
    """A source's files, without hidden ones. Zips that hold its pictures count as folders."""

    def __init__(self, source: Path) -> None:
        self.notes: list[str] = []  # What the user should know was left out.
        self.name = source.resolve().stem
        self._source, self._unpacked = source, 0
        self._openers: dict[str, _Opener] = {}
        self._hidden: list[str] = []
        self._twins: list[str] = []
        self._add(self._walk() if source.is_dir() else self._unzip(source, str(source), ""))
        for path in self._inner_zips():
            self._add(self._unzip(self._seekable(path), path, path[: -len(".zip")]))
            del self._openers[path]
        self.names = sorted(self._openers)
        self.notes += left_out(self._hidden, "hidden pictures or folders")
        self.notes += left_out(self._twins, "files whose name another has too")

    def __contains__(self, path: str) -> bool:
        return path in self._openers

    def read(self, path: str) -> bytes:
        with self.open(path) as file:
            content = file.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise InvalidInputError(
                f"'{path}' is larger than the limit of {MAX_FILE_BYTES >> 20} MB"
            )
        return content

    @contextmanager
    def open(self, path: str) -> Iterator[IO[bytes]]:
        try:
            with self._openers[path]() as file:
                yield file
        except (OSError, RuntimeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
            raise InvalidInputError(f"can't read '{path}': {error}") from error

    def _add(self, found: Iterator[tuple[str, _Opener]]) -> None:
        listed = list(islice(found, (room := MAX_FILES - len(self._openers)) + 1))
        if len(listed) > room:
            raise InvalidInputError(f"{self._source} has more than {MAX_FILES:,} files")
        for path, opener in listed:
            parts = path.lower().split("/")
            if _LITTER.intersection(parts) or parts[-1].startswith("._"):
                continue
            if any(part.startswith(".") for part in parts):
                self._hidden += [path] * is_picture_name(path)
            elif path in self._openers:
                self._twins.append(path)
            else:
                self._openers[path] = opener

    def _walk(self) -> Iterator[tuple[str, _Opener]]:
        def refuse(error: OSError) -> None:
            raise InvalidInputError(f"can't read a folder: {error}")

        for parent, folders, names in os.walk(self._source, onerror=refuse, followlinks=True):
            here = Path(parent)
            inside = here.relative_to(self._source)
            if any(here.samefile(self._source / above) for above in inside.parents):
                folders.clear()
            elif "checkpoint.safetensors" in names:  # A run's own sample sheets are no data.
                self.notes.append(f"Left out '{inside}', which is a training run.")
                folders.clear()
            else:
                kept = sorted(name for name in folders if name.lower() not in _LITTER)
                self._hidden += [_on_disk(inside, name) for name in kept if name.startswith(".")]
                folders[:] = [name for name in kept if not name.startswith(".")]
                for name in sorted(names):
                    yield _on_disk(inside, name), partial(_open, parent, name)

    def _unzip(
        self, file: Path | IO[bytes], name: str, folder: str
    ) -> Iterator[tuple[str, _Opener]]:
        try:
            archive = zipfile.ZipFile(file)
        except (OSError, ValueError, NotImplementedError, zipfile.BadZipFile):
            raise InvalidInputError(f"{name} is neither a folder nor a whole zip file") from None
        entries = [e for e in archive.infolist() if not e.filename.endswith(("/", "\\"))]
        self._unpacked += sum(entry.file_size for entry in entries)
        if self._unpacked > MAX_ARCHIVE_BYTES:
            raise InvalidInputError(
                f"{self._source} unpacks to more than {MAX_ARCHIVE_BYTES >> 30} GB"
            )
        paths = [re.sub(r"^(\.\./|/)+", "", tidy_path(_zipped_name(entry))) for entry in entries]
        # images.zip often holds a folder `images`, which then stands in the zip's place.
        above, stem = posixpath.split(folder)
        if stem and all(path.startswith((f"{stem}/", "__MACOSX/")) for path in paths):
            folder = above
        for path, entry in zip(paths, entries, strict=True):
            yield posixpath.join(folder, path), partial(archive.open, entry)

    def _inner_zips(self) -> list[str]:
        """Beside loose pictures, a zip may be their backup. Only a split's is opened there."""
        zips = [path for path in self._openers if path.lower().endswith(".zip")]
        if not zips or not (loose := list(filter(is_picture_name, self._openers))):
            return zips
        unpacked = {split_of(part) for path in loose for part in path.split("/")[:-1]}
        return [
            path
            for path in zips
            if split_of(posixpath.basename(path)[: -len(".zip")]) not in {None, *unpacked}
        ]

    def _seekable(self, path: str) -> IO[bytes]:
        """Seeking within a zip's entry would unpack it again each time."""
        if self._source.is_dir():
            return self._openers[path]()
        copy = TemporaryFile()  # noqa: SIM115
        with self.open(path) as file:
            shutil.copyfileobj(file, copy)
        return copy


def tidy_path(name: str) -> str:
    """macOS stores accents apart, and Windows writes backslashes."""
    return posixpath.normpath(normalize("NFC", name).replace("\\", "/"))


def _open(folder: str, name: str) -> IO[bytes]:
    return Path(folder, name).open("rb")


def _on_disk(folder: Path, name: str) -> str:
    return tidy_path(os.fsencode(f"{folder}/{name}").decode(errors="replace"))


def _zipped_name(entry: zipfile.ZipInfo) -> str:
    """zipfile reads a name without the UTF-8 flag as code page 437, but most tools mean UTF-8."""
    if entry.flag_bits & _UTF8_FLAG:
        return entry.filename
    stored, at = entry.orig_filename.encode("cp437"), 0
    while at + 4 <= len(entry.extra):
        kind, size = struct.unpack_from("<HH", entry.extra, at)
        field, at = entry.extra[at + 4 : at + 4 + size], at + 4 + size
        if kind == _UNICODE_PATH and field[:5] == struct.pack("<BL", 1, zlib.crc32(stored)):
            return field[5:].decode(errors="replace")
    try:
        return stored.decode()
    except UnicodeDecodeError:
        return entry.filename
