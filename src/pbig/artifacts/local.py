"""Artifacts in a folder. Each write is synced, and then gets its name."""

import os
import secrets
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import IO

from pbig.artifacts.cache import LocalCopy
from pbig.artifacts.interface import Artifacts
from pbig.artifacts.layout import Folder
from pbig.runtime import files


class LocalArtifacts(Artifacts):
    is_remote = False

    def __init__(self, root: Path) -> None:
        self._root = root

    def exists(self, key: str = "") -> bool:
        return self.local_path(key).exists()

    def read(self, key: str) -> bytes:
        return self.local_path(key).read_bytes()

    def read_cached(self, key: str) -> bytes:
        return self.read(key)

    def open(self, key: str) -> IO[bytes]:
        return self.local_path(key).open("rb")

    def write(self, key: str, data: bytes, within: str | None = None) -> None:
        files.write_atomically(self.local_path(key), data, self._root / within if within else None)

    def create(self, key: str, data: bytes) -> None:
        """A hard link, unlike a rename, fails where the name is taken, also on NFS."""
        path = self.local_path(key)
        files.write_atomically(staged := path.with_name(f".{secrets.token_hex(8)}"), data)
        try:
            os.link(staged, path)
        finally:
            staged.unlink()
        files.sync_folder(path.parent)

    def copy_in(self, key: str, file: Path) -> None:
        with file.open("rb") as source, files.replacing(self.local_path(key)) as copy:
            shutil.copyfileobj(source, copy)

    def on_disk(self, keys: str, names: Iterable[str], scratch: Path) -> Path:
        return self.local_path(keys)

    def remove(self, key: str) -> None:
        self.local_path(key).unlink(missing_ok=True)

    def remove_folder(self, key: str) -> None:
        files.remove_folder(self.local_path(key))

    def names(self, key: str) -> list[str]:
        try:
            return [path.name for path in self.local_path(key).iterdir()]
        except (FileNotFoundError, NotADirectoryError):
            return []

    def files(self, key: str = "") -> dict[str, str]:
        return tagged_files(self.local_path(key))

    def local_path(self, key: str) -> Path:
        return self._root / key

    def where(self, key: str) -> str:
        return str(self.local_path(key))

    def publish(self, folder: Folder, contents: Iterable[Path]) -> None:
        files.publish_folder(self.local_path(folder.key), contents)

    def fetch(self, folder: Folder) -> LocalCopy:
        if not (path := self.local_path(folder.key)).is_dir():
            raise FileNotFoundError(folder.key)
        return LocalCopy(path, evictable=False)


def tagged_files(folder: Path) -> dict[str, str]:
    tags = {}
    for name in files.finished_files(folder):
        with suppress(FileNotFoundError):
            stat = (folder / name).stat()
            tags[str(name)] = f"{stat.st_ino} {stat.st_size} {stat.st_mtime_ns}"
    return tags
