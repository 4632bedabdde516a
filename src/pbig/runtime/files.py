"""Writes that a reader sees whole or not at all, even after a crash."""

import errno
import fcntl
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO


@contextmanager
def replacing(path: Path, within: Path | None = None) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only if the block ends without an error.

    A crash leaves it in a folder whose name begins with a dot: beside `path`, or `within` another.
    """
    _make_folder(path.parent)
    _make_folder(within := within or path.parent)
    with TemporaryDirectory(dir=within, prefix=".") as scratch:
        with _synced(Path(scratch, path.name)) as file:
            yield file
        Path(scratch, path.name).replace(path)
    sync_folder(path.parent)


def write_atomically(path: Path, data: bytes, within: Path | None = None) -> None:
    with replacing(path, within) as file:
        file.write(data)


def publish_folder(path: Path, files: Iterable[Path]) -> None:
    """Copies `files` into a content-addressed folder, unless it is already there."""
    if path.exists():
        return
    _make_folder(path.parent)
    with TemporaryDirectory(dir=path.parent, prefix=".") as scratch:
        staged = Path(scratch, path.name)
        staged.mkdir()
        for file in files:
            with file.open("rb") as source, _synced(staged / file.name) as copy:
                shutil.copyfileobj(source, copy)
        sync_folder(staged)
        try:
            staged.rename(path)
        except OSError:
            if not path.exists():  # Otherwise another process published the same content first.
                raise
    sync_folder(path.parent)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Runs one block at a time, among all processes that lock this file. A death frees it."""
    _make_folder(path.parent)
    with path.open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def remove_folder(path: Path) -> None:
    """Removes a folder.

    One that isn't there is no error. Any other failure is, since what it holds must go.
    """
    while path.exists():
        try:
            shutil.rmtree(path)
        except OSError as error:
            if error.errno not in (errno.ENOENT, errno.ENOTEMPTY):  # Another process is at it too.
                raise


def finished_files(folder: Path) -> Iterator[Path]:
    """The files below a folder, relative to it. Writes that are under way are left out."""
    for parent, folders, names in os.walk(folder, onerror=_unless_removed):
        folders[:] = [name for name in folders if not name.startswith(".")]
        yield from (Path(parent, n).relative_to(folder) for n in names if not n.startswith("."))


def sync(descriptor: int) -> None:
    """Returns once the file would survive a power cut.

    On macOS, `fsync` leaves it in the drive's cache, and F_FULLFSYNC empties that too. Some file
    systems there, such as network shares, offer only `fsync`.
    """
    if full := getattr(fcntl, "F_FULLFSYNC", None):
        try:
            fcntl.fcntl(descriptor, full)
            return
        except OSError as error:
            if error.errno not in (errno.ENOTSUP, errno.ENOTTY, errno.EINVAL):
                raise
    os.fsync(descriptor)


def _unless_removed(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError):
        raise error


def _make_folder(path: Path) -> None:
    if not path.is_dir():
        _make_folder(path.parent)
        path.mkdir(exist_ok=True)
        sync_folder(path.parent)


def sync_folder(path: Path) -> None:
    """A new name survives a power cut only once its folder is synced."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        sync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def _synced(path: Path) -> Iterator[BinaryIO]:
    with path.open("wb") as file:
        yield file
        file.flush()
        sync(file.fileno())
