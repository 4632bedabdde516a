"""Session logs as files among the artifacts: gzipped JSON Lines, an event a line.

    sessions/ab/ID.jsonl.gz     a finished session
    sessions/ab/ID/N.jsonl.gz   an idle one, when its log had N entries
    sessions/ab/ID/.*           a write under way

A log only grows, so a file's name fixes its content, and no late writer can spoil a newer one.
"""

import asyncio
import gzip
import zlib
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import Literal, TypeVar

from pydantic import BaseModel

from pbig.errors import UnavailableError
from pbig.runtime.files import remove_folder, write_atomically
from pbig.store import interface as op
from pbig.store.backup import is_backing_up
from pbig_orchestrator.errors import UnreadableError
from pbig_orchestrator.sessions import keys

_SUFFIX = ".jsonl.gz"

_T = TypeVar("_T")


class Mark(BaseModel):
    """The record that stands in the store for a log that is in the archive."""

    format: Literal[1] = 1
    length: int | None = None  # None if the session is finished.


class Archive:
    def __init__(self, store: op.Store, home: Path) -> None:
        self._store, self._artifacts = store, home / "artifacts"

    async def is_shared(self, model_version: str) -> bool:
        """A folder that lacks the session's model isn't the one that other processes see."""
        return await _on_disk((self._artifacts / "models" / model_version).is_dir)

    async def write(self, id: str, mark: Mark, entries: list[bytes]) -> None:
        path, folder = self._path(id, mark), self._folder(id)
        await _on_disk(
            lambda: write_atomically(path, gzip.compress(b"\n".join(entries), 6), folder)
        )

    async def read(self, id: str, mark: Mark) -> list[bytes]:
        def read() -> list[bytes]:
            try:
                return gzip.decompress(self._path(id, mark).read_bytes()).split(b"\n")
            except FileNotFoundError:
                raise UnreadableError(id, "its file is missing from the archive") from None
            except (gzip.BadGzipFile, zlib.error, EOFError):
                raise UnreadableError(id, "its file in the archive is damaged") from None

        return await _on_disk(read)

    async def prune(self, id: str, mark: Mark | None) -> bool:
        """Removes the files that came before `mark`, or with None all of them.

        False if they have to stay for now, because a backup is under way.
        """

        def prune() -> None:
            if mark is None:
                self._path(id, Mark()).unlink(missing_ok=True)
            if mark is None or mark.length is None:
                return remove_folder(self._folder(id))
            for file in self._folder(id).glob(f"[0-9]*{_SUFFIX}"):
                if int(file.name.removesuffix(_SUFFIX)) < mark.length:
                    file.unlink(missing_ok=True)

        if await is_backing_up(self._store):
            return False
        await _on_disk(prune)
        return True

    async def sweep(self) -> AsyncIterator[str]:
        """Gives every session that has files, and removes temporary ones that belong to none."""

        def ids_in(folder: Path) -> set[str]:
            names = [path.name for path in folder.iterdir()]
            for name in names:
                if name.startswith(".") and (folder / name).is_dir():
                    remove_folder(folder / name)
            return {name.removesuffix(_SUFFIX) for name in names if not name.startswith(".")}

        for folder in await _on_disk(lambda: list(self._artifacts.glob("sessions/??"))):
            for id in await _on_disk(ids_in, folder):
                yield id

    async def lost(self) -> AsyncIterator[str]:
        """The sessions that the store takes to be here, and that aren't."""
        async for id in op.members(self._store, keys.ALL):
            if stored := await self._store.get(keys.archived(id)):
                here = await _on_disk(self._path(id, Mark.model_validate_json(stored)).exists)
                if not here and await self._store.get(keys.archived(id)) == stored:
                    yield id

    def _folder(self, id: str) -> Path:
        return self._artifacts / "sessions" / id[:2] / id

    def _path(self, id: str, mark: Mark) -> Path:
        if mark.length is None:
            return self._folder(id).with_name(f"{id}{_SUFFIX}")
        return self._folder(id) / f"{mark.length}{_SUFFIX}"


async def _on_disk(work: Callable[..., _T], *arguments: object) -> _T:
    try:
        return await asyncio.to_thread(work, *arguments)
    except OSError as error:
        raise UnavailableError(f"the archive is unavailable ({error.strerror})") from error
