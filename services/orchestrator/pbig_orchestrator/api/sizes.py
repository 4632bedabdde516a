"""Smaller copies of a picture, for showing it. They are made from the PNG, and never drawn."""

import asyncio
import io
from concurrent.futures import ThreadPoolExecutor
from enum import IntEnum
from typing import Annotated

from fastapi import Query, Response
from PIL import Image

_RESIZERS = ThreadPoolExecutor(2, "resizer")


class Side(IntEnum):
    THUMBNAIL = 128
    SMALL = 256
    MEDIUM = 512
    LARGE = 1024


Size = Annotated[
    Side | None,
    Query(description="The most pixels a side, in a JPEG. Without it, the PNG at its full size."),
]


class PngResponse(Response):
    media_type = "image/png"


async def at_size(png: bytes, size: Side | None) -> Response:
    """A picture no larger than a thumbnail stays as it is: it has no detail to spare."""
    if size is None or max((picture := Image.open(io.BytesIO(png))).size) <= Side.THUMBNAIL:
        return PngResponse(png)
    jpeg = await asyncio.wrap_future(_RESIZERS.submit(_reduced, picture, size))
    return Response(jpeg, media_type="image/jpeg")


def _reduced(picture: Image.Image, side: int) -> bytes:
    picture.thumbnail((side, side), Image.Resampling.LANCZOS)
    picture.save(file := io.BytesIO(), "jpeg", quality=90, subsampling="4:4:4", optimize=True)
    return file.getvalue()
