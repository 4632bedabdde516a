"""Writes that a reader sees whole or not at all, even after a crash."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only if the block ends without an error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent, prefix=".") as scratch:
        with _synced(Path(scratch, path.name)) as file:
            yield file
        Path(scratch, path.name).replace(path)
    _sync_folder(path.parent)


def write_atomically(path: Path, data: bytes) -> None:
    with replacing(path) as file:
        file.write(data)


def publish_folder(path: Path, files: Iterable[Path]) -> None:
    """Copies `files` into a content-addressed folder, unless it is already there."""
    if path.exists():
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent, prefix=".") as scratch:
        staged = Path(scratch, path.name)
        staged.mkdir()
        for file in files:
            with file.open("rb") as source, _synced(staged / file.name) as copy:
                shutil.copyfileobj(source, copy)
        try:
            staged.rename(path)
        except OSError:
            if not path.exists():  # Otherwise another process published the same content first.
                raise
    _sync_folder(path.parent)


def _sync_folder(path: Path) -> None:
    """A new name survives a power cut only once its folder is synced."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def _synced(path: Path) -> Iterator[BinaryIO]:
    with path.open("wb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())
