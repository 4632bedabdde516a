"""Targets that researchers upload, kept among the artifacts as PNGs with no metadata."""

import asyncio
import hashlib
import re
from pathlib import Path

from pbig.errors import NotFoundError
from pbig.models.images import Pixels, encode_png
from pbig.runtime.files import write_atomically


class Uploads:
    def __init__(self, home: Path) -> None:
        self._folder = home / "artifacts" / "targets"

    async def add(self, pixels: Pixels) -> str:
        id = hashlib.sha256(file := encode_png(pixels)).hexdigest()[:32]
        await asyncio.to_thread(write_atomically, self._path(id), file)
        return id

    async def read(self, id: str) -> bytes:
        try:
            return await asyncio.to_thread(self._path(id).read_bytes)
        except FileNotFoundError:
            raise _unknown(id) from None

    async def remove(self, id: str) -> None:
        await asyncio.to_thread(self._path(id).unlink, missing_ok=True)

    def _path(self, id: str) -> Path:
        if not re.fullmatch("[0-9a-f]{32}", id):
            raise _unknown(id)
        return self._folder / f"{id}.png"


def _unknown(id: str) -> NotFoundError:
    return NotFoundError(f"no picture was uploaded as {id[:64]!r}")
