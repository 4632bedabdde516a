"""A request whose body is a picture's file."""

import asyncio

from fastapi import Request

from pbig.errors import InvalidInputError
from pbig.models.images import Pixels, decode_picture

PICTURE_BODY = {
    "requestBody": {"content": {"image/*": {"schema": {"type": "string", "format": "binary"}}}}
}
# A large picture takes hundreds of megabytes to decode.
_decoding = asyncio.Semaphore(1)


async def read_picture(request: Request, side: int) -> Pixels:
    file = await request.body()
    try:
        async with _decoding:
            return await asyncio.to_thread(decode_picture, file, side)
    except InvalidInputError as error:
        raise InvalidInputError(f"can't use this picture: {error}") from error
