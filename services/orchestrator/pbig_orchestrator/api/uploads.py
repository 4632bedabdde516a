"""A request whose body is a picture's file."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from weakref import WeakValueDictionary

from fastapi import Request

from pbig.errors import InvalidInputError
from pbig.models.images import Pixels, decode_picture, decoding

PICTURE_BODY = {
    "requestBody": {"content": {"image/*": {"schema": {"type": "string", "format": "binary"}}}}
}
_turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()


@asynccontextmanager
async def uploaded(request: Request, side: int, caller: str) -> AsyncIterator[Pixels]:
    """Each caller's pictures are decoded and used one at a time, so that callers take turns."""
    file = await request.body()
    async with _turns.setdefault(caller, asyncio.Lock()):
        try:
            pixels = await decoding(decode_picture, file, side)
        except InvalidInputError as error:
            raise InvalidInputError(f"can't use this picture: {error}") from error
        yield pixels
