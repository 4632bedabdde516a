"""Session logs as files among the artifacts: gzipped JSON Lines, an event a line.

A log only grows, so a file's key fixes its content, and no late writer can spoil a newer one.
"""

import gzip
import zlib
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Literal

from pydantic import BaseModel

from pbig.artifacts import layout
from pbig.artifacts.interface import Artifacts, off_loop
from pbig.store import interface as op
from pbig.store.backup import is_backing_up
from pbig_orchestrator.errors import UnreadableError
from pbig_orchestrator.repositories import session_keys as keys


class Mark(BaseModel):
    """The record that stands in the store for a log that is in the archive."""

    format: Literal[1] = 1
    length: int | None = None  # None if the session is finished.


class Archive:
    def __init__(self, store: op.Store, artifacts: Artifacts) -> None:
        self._store, self._artifacts = store, artifacts

    async def is_shared(self, model_version: str) -> bool:
        """Artifacts that lack the session's model aren't those that other processes see."""
        return await off_loop(self._artifacts.exists, layout.model(model_version).key)

    async def write(self, id: str, mark: Mark, entries: list[bytes]) -> None:
        key, folder = layout.session_log(id, mark.length), layout.session_folder(id)
        await off_loop(
            lambda: self._artifacts.write(key, gzip.compress(b"\n".join(entries), 6), folder)
        )

    async def read(self, id: str, mark: Mark) -> list[bytes]:
        def read() -> list[bytes]:
            try:
                file = self._artifacts.read(layout.session_log(id, mark.length))
                return gzip.decompress(file).split(b"\n")
            except FileNotFoundError:
                raise UnreadableError(id, "its file is missing from the archive") from None
            except (gzip.BadGzipFile, zlib.error, EOFError):
                raise UnreadableError(id, "its file in the archive is damaged") from None

        return await off_loop(read)

    async def prune(self, id: str, mark: Mark | None) -> bool:
        """Removes the files that came before `mark`, or with None all of them.

        False if they have to stay for now, because a backup is under way.
        """

        def prune() -> None:
            if mark is None:
                self._artifacts.remove(layout.session_log(id, None))
            if mark is None or mark.length is None:
                return self._artifacts.remove_folder(layout.session_folder(id))
            for name in self._artifacts.names(layout.session_folder(id)):
                length = name.removesuffix(layout.LOG_SUFFIX)
                if length.isdigit() and int(length) < mark.length:
                    self._artifacts.remove(layout.session_log(id, int(length)))

        if await is_backing_up(self._store):
            return False
        await off_loop(prune)
        return True

    async def sweep(self) -> AsyncIterator[str]:
        """Gives every session that has files, and removes temporary ones that belong to none."""

        def ids_in(folder: str) -> set[str]:
            ids = {name.removesuffix(layout.LOG_SUFFIX) for name in self._artifacts.names(folder)}
            for name in [name for name in ids if name.startswith(".")]:
                with suppress(NotADirectoryError):
                    self._artifacts.remove_folder(f"{folder}/{name}")
            return {id for id in ids if not id.startswith(".")}

        for name in await off_loop(self._artifacts.names, layout.SESSIONS):
            for id in await off_loop(ids_in, f"{layout.SESSIONS}/{name}"):
                yield id

    async def lost(self) -> AsyncIterator[str]:
        """The sessions that the store takes to be here, and that aren't."""
        async for id in op.members(self._store, keys.ALL):
            if stored := await self._store.get(keys.archived(id)):
                key = layout.session_log(id, Mark.model_validate_json(stored).length)
                here = await off_loop(self._artifacts.exists, key)
                if not here and await self._store.get(keys.archived(id)) == stored:
                    yield id
