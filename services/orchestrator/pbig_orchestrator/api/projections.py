"""Turns an uploaded picture into a latent to start from. The picture is only ever in memory."""

import asyncio

from fastapi import APIRouter, Depends, Request
from pydantic import BaseModel, Field

from pbig.errors import InvalidInputError
from pbig.models.images import decode_picture
from pbig_orchestrator.api.dependencies import App, starter

router = APIRouter(prefix="/v1/models", tags=["models"], dependencies=[Depends(starter)])

# A large picture takes hundreds of megabytes to decode.
_decoding = asyncio.Semaphore(1)
_PICTURE = {"image/*": {"schema": {"type": "string", "format": "binary"}}}


class Projection(BaseModel):
    latent: list[float] = Field(description="Pass it as a new session's `start`")


@router.post("/{name}/projections", openapi_extra={"requestBody": {"content": _PICTURE}})
async def project_picture(name: str, request: Request, app: App) -> Projection:
    """The body is the picture's file. Add `?attribute=value` to fix attributes."""
    model = await app.model(name)
    space, file = model.space.given(request.query_params), await request.body()
    try:
        async with _decoding:
            pixels = await asyncio.to_thread(decode_picture, file, model.image_size)
    except InvalidInputError as error:
        raise InvalidInputError(f"can't use this picture: {error}") from error
    return Projection(latent=(await app.generator.project(model.version, pixels, space)).tolist())
