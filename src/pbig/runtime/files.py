"""Writes that a reader sees whole or not at all, even after a crash."""

import os
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory


def write_atomically(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent, prefix=".") as scratch:
        _write(Path(scratch, path.name), data)
        Path(scratch, path.name).replace(path)
    _sync_folder(path.parent)


def publish_folder(path: Path, files: Iterable[Path]) -> None:
    """Copies `files` into a content-addressed folder, unless it is already there."""
    if path.exists():
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent, prefix=".") as scratch:
        staged = Path(scratch, path.name)
        staged.mkdir()
        for file in files:
            _write(staged / file.name, file.read_bytes())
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


def _write(path: Path, data: bytes) -> None:
    with path.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
