"""Reads and writes artifacts by their keys, wherever they are.

A reader sees a file whole or not at all. A missing one raises `FileNotFoundError`. Every call may
wait for a network, so an event loop makes it through `off_loop`.
"""

import asyncio
import contextvars
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import IO, TypeVar

from pbig.artifacts.cache import LocalCopy
from pbig.artifacts.layout import Folder
from pbig.errors import UnavailableError

TRANSFERS = 8  # How many files a backup or a restore moves at once.
# Not the loop's own threads, which calls to a stalled server would take from everything else.
_THREADS = ThreadPoolExecutor(16, "artifacts")
_T = TypeVar("_T")


class ArtifactsUnavailableError(UnavailableError, OSError):
    """Their storage is down, full, or refuses us."""

    def __str__(self) -> str:
        return f"the artifacts are unavailable ({self.args[0]})"


class Artifacts(ABC):
    is_remote: bool

    @abstractmethod
    def exists(self, key: str = "") -> bool: ...

    @abstractmethod
    def read(self, key: str) -> bytes: ...

    @abstractmethod
    def read_cached(self, key: str) -> bytes:
        """For a file that never changes, and that no erasure has to reach."""

    @abstractmethod
    def open(self, key: str) -> IO[bytes]:
        """The file as it is now, even if it is replaced or removed while it is read."""

    @abstractmethod
    def write(self, key: str, data: bytes, within: str | None = None) -> None:
        """If a crash leaves part of the file behind, that is in the folder `within`."""

    @abstractmethod
    def create(self, key: str, data: bytes) -> None:
        """Writes a new file. Of several writers at once, all but one get `FileExistsError`."""

    @abstractmethod
    def copy_in(self, key: str, file: Path) -> None: ...

    def move_in(self, key: str, file: Path) -> None:
        self.copy_in(key, file)
        file.unlink()

    @abstractmethod
    def on_disk(self, keys: str, names: Iterable[str], scratch: Path) -> Path:
        """A folder on this machine with these files from below `keys`. A copy goes to `scratch`."""

    @abstractmethod
    def remove(self, key: str) -> None:
        """A file that isn't there is no error."""

    @abstractmethod
    def remove_folder(self, key: str) -> None: ...

    @abstractmethod
    def names(self, key: str) -> list[str]:
        """The names in a folder. A name that begins with a dot is a write under way."""

    @abstractmethod
    def files(self, key: str = "") -> dict[str, str]:
        """Every whole file below a folder, by its path from there.

        Each has a tag, which changes when the file does.
        """

    @abstractmethod
    def local_path(self, key: str) -> Path:
        """Where this machine keeps a folder. A folder may be built there, and then published."""

    @abstractmethod
    def where(self, key: str) -> str:
        """Where a person finds a file."""

    @abstractmethod
    def publish(self, folder: Folder, contents: Iterable[Path]) -> None:
        """Stores a folder with these files, unless it is stored already."""

    @abstractmethod
    def fetch(self, folder: Folder) -> LocalCopy:
        """The folder on this machine. Keep the result for as long as its files are needed."""


async def off_loop(work: Callable[..., _T], *arguments: object) -> _T:
    """Runs work with the artifacts on a thread. A disk's failure is reported as a bucket's is."""
    try:
        return await asyncio.get_running_loop().run_in_executor(
            _THREADS, contextvars.copy_context().run, work, *arguments
        )
    except ArtifactsUnavailableError:
        raise
    except OSError as error:
        raise ArtifactsUnavailableError(error.strerror) from error
