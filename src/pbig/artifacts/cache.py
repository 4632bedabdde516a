"""This machine's copies of remote artifacts, within a size. The least recently used go first.

Processes may share the cache. Each holds a shared `flock` on the copies that it uses, and those are
never evicted. A death frees its locks.
"""

import fcntl
import os
import shutil
import weakref
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from tempfile import mkdtemp

from pbig.runtime import files

_PARTIAL = ".partial"


class LocalCopy:
    """A file or folder that stays at `path` for as long as this object lives."""

    def __init__(self, path: Path, evictable: bool = True) -> None:
        self.path = path
        if evictable:
            weakref.finalize(self, os.close, descriptor := os.open(path, os.O_RDONLY))
            fcntl.flock(descriptor, fcntl.LOCK_SH)


class DiskCache:
    """Its entries have keys of two parts, such as `models/VERSION`."""

    def __init__(self, folder: Path, limit_bytes: int) -> None:
        self.folder, self._limit = folder, limit_bytes

    def get(self, key: str) -> LocalCopy | None:
        with self._locked(), suppress(FileNotFoundError):
            os.utime(self.folder / key)
            return LocalCopy(self.folder / key)
        return None

    def add(self, key: str, download: Callable[[Path], object]) -> LocalCopy:
        """`download` writes the file or folder at the path that it is given."""
        path = self.folder / key
        with self.scratch() as scratch:
            download(staged := scratch / "entry")
            for file in _files_at(staged):
                with file.open("rb") as written:
                    files.sync(written.fileno())
            with self._locked():
                if not path.exists():  # Otherwise another process was first.
                    path.parent.mkdir(exist_ok=True)
                    staged.rename(path)
                copy = LocalCopy(path)
        self.trim()
        return copy

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """An empty folder. If its process dies, the next `trim` removes it."""
        with self._locked():
            (self.folder / _PARTIAL).mkdir(exist_ok=True)
            held = LocalCopy(Path(mkdtemp(dir=self.folder / _PARTIAL)))
        try:
            yield held.path
        finally:
            shutil.rmtree(held.path)

    def trim(self) -> None:
        with self.scratch() as evicted, self._locked():
            entries = sorted(self.folder.glob("[!.]*/[!.]*"), key=lambda e: e.stat().st_mtime_ns)
            sizes = {entry: _size(entry) for entry in entries}
            excess = sum(sizes.values()) - self._limit
            for number, entry in enumerate([*(self.folder / _PARTIAL).iterdir(), *entries]):
                if (excess > 0 or entry not in sizes) and _is_unused(entry):
                    entry.rename(evicted / str(number))  # So that no half of it is left in place.
                    excess -= sizes.get(entry, 0)

    def _locked(self) -> AbstractContextManager[None]:
        return files.locked(self.folder / ".lock")


def _is_unused(entry: Path) -> bool:
    with suppress(BlockingIOError, FileNotFoundError):
        descriptor = os.open(entry, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
        finally:
            os.close(descriptor)
    return False


def _files_at(entry: Path) -> list[Path]:
    return [entry / name for name in files.finished_files(entry)] if entry.is_dir() else [entry]


def _size(entry: Path) -> int:
    return sum(file.stat().st_size for file in _files_at(entry))
