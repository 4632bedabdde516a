"""A job's folder, in which it reads its inputs and writes its checkpoints as ordinary files.

In local artifacts, that is the stored folder itself. Otherwise it is a copy in the home.
"""

from contextlib import suppress
from pathlib import Path

from pbig.artifacts import layout
from pbig.artifacts.interface import Artifacts
from pbig.artifacts.local import tagged_files
from pbig.runtime.files import remove_folder

_COPIES = "work"


class Workspace:
    """Write each file atomically. A name that begins with a dot is never stored."""

    def __init__(self, artifacts: Artifacts, home: Path, job: str) -> None:
        self._artifacts, self._key = artifacts, layout.job(job)
        self.path = home / _COPIES / job if artifacts.is_remote else artifacts.local_path(self._key)
        self._stored: dict[str, str] | None = None  # The tags of the copies that are up to date.

    def pull(self) -> None:
        """Gets what earlier attempts have left, unless it has done so."""
        if self._artifacts.is_remote and self._stored is None:
            self.discard()
            with suppress(FileNotFoundError):  # The job was cancelled just now.
                self._artifacts.on_disk(self._key, self._artifacts.files(self._key), self.path)
            self._stored = tagged_files(self.path)

    def push(self) -> None:
        """Stores the files that have changed."""
        if self._stored is not None:
            for name, tag in tagged_files(self.path).items():
                if self._stored.get(name) != tag:
                    with suppress(FileNotFoundError):
                        self._artifacts.copy_in(f"{self._key}/{name}", self.path / name)
                        self._stored[name] = tag

    def discard(self) -> None:
        """Removes this machine's copy."""
        if self._artifacts.is_remote:
            remove_folder(self.path)

    def remove(self) -> None:
        self.discard()
        self._artifacts.remove_folder(self._key)


def jobs_with_files(artifacts: Artifacts, home: Path) -> set[str]:
    """Also those of which a killed worker has left a copy here."""
    names = {*artifacts.names(layout.JOBS), *(path.name for path in (home / _COPIES).glob("*"))}
    return {name for name in names if not name.startswith(".")}
