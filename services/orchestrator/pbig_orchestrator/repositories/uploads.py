"""Targets that researchers upload, kept among the artifacts as PNGs with no metadata."""

import hashlib

from pbig.artifacts import layout
from pbig.artifacts.interface import Artifacts, off_loop
from pbig.errors import NotFoundError
from pbig.models.images import Pixels, encode_png


class Uploads:
    def __init__(self, artifacts: Artifacts) -> None:
        self._artifacts = artifacts

    async def add(self, pixels: Pixels, store: bool) -> str:
        id = hashlib.sha256(file := encode_png(pixels)).hexdigest()[:32]
        if store:
            await off_loop(self._artifacts.write, layout.target(id), file)
        return id

    async def read(self, id: str) -> bytes:
        def read() -> bytes:
            try:
                return self._artifacts.read(layout.target(id))
            except (FileNotFoundError, NotFoundError):
                raise NotFoundError(f"no picture was uploaded as {id[:64]!r}") from None

        return await off_loop(read)

    async def remove(self, id: str) -> None:
        await off_loop(self._artifacts.remove, layout.target(id))
