"""Artifacts on object storage, through fsspec.

There, writing a file is atomic and renaming a folder isn't. Networks load from real files, so a
folder is copied to this machine's cache when it is first used.
"""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO, Any

from fsspec import AbstractFileSystem

from pbig.artifacts.cache import DiskCache, LocalCopy
from pbig.artifacts.interface import Artifacts, ArtifactsUnavailableError
from pbig.artifacts.layout import Folder
from pbig.runtime import files


class RemoteArtifacts(Artifacts):
    is_remote = True

    def __init__(self, system: AbstractFileSystem, root: str, cache: DiskCache) -> None:
        self._system, self._root, self._cache = system, root.rstrip("/"), cache

    def exists(self, key: str = "") -> bool:
        try:
            return bool(self._call(self._system.info, self._path(key)))
        except FileNotFoundError:
            return False

    def read(self, key: str) -> bytes:
        return bytes(self._call(self._system.cat_file, self._path(key)))

    def read_cached(self, key: str) -> bytes:
        copy = self._cache.get(key) or self._cache.add(key, partial(self._download, key))
        return copy.path.read_bytes()

    def open(self, key: str) -> IO[bytes]:
        with self._cache.scratch() as scratch:
            self._download(key, copy := scratch / "copy")
            return copy.open("rb")

    def write(self, key: str, data: bytes, within: str | None = None) -> None:
        self._call(self._system.pipe_file, self._prepared(key), data)

    def create(self, key: str, data: bytes) -> None:
        self._call(self._system.pipe_file, self._prepared(key), data, mode="create")

    def copy_in(self, key: str, file: Path) -> None:
        self._call(self._system.put_file, str(file.resolve()), self._prepared(key))

    def on_disk(self, keys: str, names: Iterable[str], scratch: Path) -> Path:
        for name in names:
            self._download(f"{keys}/{name}", scratch / name)
        return scratch

    def remove(self, key: str) -> None:
        with suppress(FileNotFoundError):
            self._call(self._system.rm_file, self._path(key))

    def remove_folder(self, key: str) -> None:
        with suppress(FileNotFoundError):
            self._call(self._system.rm, self._path(key), recursive=True)

    def names(self, key: str) -> list[str]:
        try:
            paths = self._call(self._system.ls, self._path(key), detail=False)
        except FileNotFoundError:
            return []
        return [path.rstrip("/").rpartition("/")[2] for path in paths]

    def files(self, key: str = "") -> dict[str, str]:
        found = self._call(self._system.find, folder := self._path(key), detail=True)
        return {
            path.lstrip("/").removeprefix(f"{folder.strip('/')}/"): str(details)
            for path, details in found.items()
        }

    def local_path(self, key: str) -> Path:
        return self._cache.folder / key

    def where(self, key: str) -> str:
        """The URL is left out, since it may hold a password."""
        return f"{key} in PBIG_ARTIFACTS"

    def publish(self, folder: Folder, contents: Iterable[Path]) -> None:
        built_here = self._cache.get(folder.key)
        if not self.exists(f"{folder.key}/{folder.last}"):
            for file in sorted(contents, key=lambda file: file.name == folder.last):
                self.copy_in(f"{folder.key}/{file.name}", file)
            if built_here:
                self._cache.trim()

    def fetch(self, folder: Folder) -> LocalCopy:
        if copy := self._cache.get(folder.key):
            for name in folder.replaceable:
                with suppress(OSError):  # The copy stays usable while the storage is down.
                    files.write_atomically(copy.path / name, self.read(f"{folder.key}/{name}"))
            return copy
        if folder.last not in (names := self.names(folder.key)):
            raise FileNotFoundError(folder.key)
        return self._cache.add(folder.key, partial(self.on_disk, folder.key, names))

    def _download(self, key: str, file: Path) -> None:
        file.parent.mkdir(parents=True, exist_ok=True)
        self._call(self._system.get_file, self._path(key), str(file))

    def _call(self, method: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        """Every call to the storage passes through here."""
        try:
            return method(*arguments, **options)
        except (FileNotFoundError, FileExistsError):
            raise
        except OSError as error:
            raise ArtifactsUnavailableError(error.strerror or type(error).__name__) from error

    def _path(self, key: str) -> str:
        return f"{self._root}/{key}".rstrip("/")

    def _prepared(self, key: str) -> str:
        """The path of a file that is about to be written."""
        self._call(self._system.makedirs, self._path(key).rpartition("/")[0], exist_ok=True)
        return self._path(key)
