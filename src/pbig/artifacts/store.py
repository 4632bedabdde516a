"""Reads and writes artifacts by their keys, on any file system that fsspec offers.

A reader sees a file whole or not at all. A missing one raises `FileNotFoundError`.
"""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from fsspec import AbstractFileSystem, url_to_fs
from fsspec.implementations.local import LocalFileSystem

from pbig.artifacts.layout import Folder
from pbig.errors import InvalidInputError
from pbig.runtime import files
from pbig.runtime.settings import Settings


class Artifacts:
    """Artifacts on object storage, where writing a file is atomic and renaming a folder isn't.

    Networks load from real files, so a folder is copied to `cache` when it is first used.
    """

    def __init__(self, system: AbstractFileSystem, root: str, cache: Path) -> None:
        self._system, self._root, self._cache = system, root.rstrip("/"), cache

    def exists(self, key: str = "") -> bool:
        return bool(self._system.exists(self._path(key)))

    def read(self, key: str) -> bytes:
        return bytes(self._system.cat_file(self._path(key)))

    def open(self, key: str) -> IO[bytes]:
        file: IO[bytes] = self._system.open(self._path(key), "rb")
        return file

    def write(self, key: str, data: bytes, within: str | None = None) -> None:
        """If a crash leaves part of the file behind, that is in the folder `within`."""
        self._system.pipe_file(self._prepared(key), data)

    def copy_in(self, key: str, file: Path) -> None:
        self._system.put_file(str(file.resolve()), self._prepared(key))

    def move_in(self, key: str, file: Path) -> None:
        self.copy_in(key, file)
        file.unlink()

    def on_disk(self, keys: str, names: Iterable[str], scratch: Path) -> Path:
        """A folder on this machine with these files from below `keys`. A copy goes to `scratch`."""
        for name in names:
            (scratch / name).parent.mkdir(parents=True, exist_ok=True)
            self._system.get_file(self._path(f"{keys}/{name}"), str(scratch / name))
        return scratch

    def remove(self, key: str) -> None:
        with suppress(FileNotFoundError):
            self._system.rm_file(self._path(key))

    def remove_folder(self, key: str) -> None:
        with suppress(FileNotFoundError):
            self._system.rm(self._path(key), recursive=True)

    def names(self, key: str) -> list[str]:
        """The names in a folder. A name that begins with a dot is a write under way."""
        try:
            return [_name(path) for path in self._system.ls(self._path(key), detail=False)]
        except (FileNotFoundError, NotADirectoryError):
            return []

    def all_keys(self) -> Iterator[str]:
        """Every file that is whole."""
        for path in self._system.find(self._root):
            yield path.lstrip("/").removeprefix(self._root.lstrip("/")).lstrip("/")

    def local_path(self, key: str) -> Path:
        """Where this machine keeps a folder. A folder may be built there, and then published."""
        return self._cache / key

    def where(self, key: str) -> str:
        """Where a person finds a file. The URL is left out, since it may hold a password."""
        return f"{key} in PBIG_ARTIFACTS"

    def publish(self, folder: Folder, contents: Iterable[Path]) -> None:
        """Stores a folder with these files, unless it is stored already."""
        if not self.exists(f"{folder.key}/{folder.last}"):
            for file in sorted(contents, key=lambda file: file.name == folder.last):
                self.copy_in(f"{folder.key}/{file.name}", file)

    def fetch(self, folder: Folder) -> Path:
        """The folder on this machine."""
        if not (path := self.local_path(folder.key)).is_dir():
            if folder.last not in (names := self.names(folder.key)):
                raise FileNotFoundError(folder.key)
            path.parent.mkdir(parents=True, exist_ok=True)
            with TemporaryDirectory(dir=path.parent, prefix=".") as scratch:
                for name in names:
                    self._system.get_file(self._path(f"{folder.key}/{name}"), f"{scratch}/{name}")
                files.publish_folder(path, Path(scratch).iterdir())
        else:
            self._refresh(folder)
        return path

    def _refresh(self, folder: Folder) -> None:
        """Brings this machine's copy up to date. It stays usable while the storage is down."""
        for key in (f"{folder.key}/{name}" for name in folder.replaceable):
            with suppress(OSError):
                files.write_atomically(self.local_path(key), self.read(key))

    def _path(self, key: str) -> str:
        return f"{self._root}/{key}"

    def _prepared(self, key: str) -> str:
        """Most object stores have no folders, and fsspec then makes none."""
        self._system.makedirs(self._path(key).rpartition("/")[0], exist_ok=True)
        return self._path(key)


class LocalArtifacts(Artifacts):
    """Artifacts in a folder. Each write is synced and then renamed, which fsspec's own isn't."""

    def __init__(self, root: Path) -> None:
        super().__init__(LocalFileSystem(), str(root.absolute()), root)

    def write(self, key: str, data: bytes, within: str | None = None) -> None:
        files.write_atomically(self.local_path(key), data, self._cache / within if within else None)

    def copy_in(self, key: str, file: Path) -> None:
        with file.open("rb") as source, files.replacing(self.local_path(key)) as copy:
            shutil.copyfileobj(source, copy)

    def move_in(self, key: str, file: Path) -> None:
        shutil.move(file, self._prepared(key))

    def on_disk(self, keys: str, names: Iterable[str], scratch: Path) -> Path:
        return self.local_path(keys)

    def remove_folder(self, key: str) -> None:
        files.remove_folder(self.local_path(key))

    def all_keys(self) -> Iterator[str]:
        return (str(path) for path in files.finished_files(self._cache))

    def where(self, key: str) -> str:
        return str(self.local_path(key))

    def publish(self, folder: Folder, contents: Iterable[Path]) -> None:
        files.publish_folder(self.local_path(folder.key), contents)

    def _refresh(self, folder: Folder) -> None:
        """There is no copy."""


def open_artifacts(settings: Settings) -> Artifacts:
    if settings.artifacts is None:
        return LocalArtifacts(settings.home / "artifacts")
    try:
        system, root = url_to_fs(settings.artifacts.get_secret_value(), use_listings_cache=False)
    except (ImportError, ValueError) as error:
        raise InvalidInputError(f"PBIG_ARTIFACTS: {error}") from error
    if isinstance(system, LocalFileSystem):
        return LocalArtifacts(Path(root))
    return Artifacts(system, root, settings.home / "cache")


def _name(path: str) -> str:
    return path.rstrip("/").rpartition("/")[2]
