"""Finished sessions' logs as files among the artifacts: gzipped JSON Lines, an event a line."""

import asyncio
import gzip
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pbig.errors import UnavailableError
from pbig.runtime.files import write_atomically


class Archive:
    def __init__(self, home: Path) -> None:
        self._artifacts = home / "artifacts"

    async def is_shared(self, model_version: str) -> bool:
        """A folder that lacks the session's model isn't the one that other processes see."""
        return await asyncio.to_thread((self._artifacts / "models" / model_version).is_dir)

    async def write(self, id: str, entries: list[bytes]) -> None:
        with _reaching():
            await asyncio.to_thread(
                lambda: write_atomically(self._path(id), gzip.compress(b"\n".join(entries), 6))
            )

    async def read(self, id: str) -> list[bytes]:
        with _reaching():
            return gzip.decompress(await asyncio.to_thread(self._path(id).read_bytes)).split(b"\n")

    async def remove(self, id: str) -> None:
        with _reaching():
            await asyncio.to_thread(self._path(id).unlink, missing_ok=True)

    def _path(self, id: str) -> Path:
        return self._artifacts / "sessions" / id[:2] / f"{id}.jsonl.gz"


@contextmanager
def _reaching() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UnavailableError(f"the archive is unavailable ({error.strerror})") from error
