"""A session's pictures, at signed URLs that work in an `<img>` on any replica."""

from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import Field

from pbig_orchestrator.api.dependencies import App
from pbig_orchestrator.errors import ForbiddenError
from pbig_orchestrator.sessions.state import Picture

router = APIRouter(tags=["images"])

Position = Annotated[float, Field(ge=-1, le=1)]


class PngResponse(Response):
    media_type = "image/png"


@router.get("/v1/images/{id}/{event}/{slot}.png", response_class=PngResponse)
async def get_image(
    id: str,
    event: int,
    slot: int,
    signature: str,
    app: App,
    slider: Annotated[
        list[Position] | None,
        Query(max_length=8, description="For a refinement's picture: each slider's position"),
    ] = None,
) -> Response:
    picture = Picture(event, slot)
    if not app.links.opens_image(id, picture, signature):
        raise ForbiddenError("this image URL's signature is wrong")
    session = await app.repository.load(id)
    latent = session.latent(picture, slider or ())
    image = await app.painter.image(session.created.model_version, latent)
    return PngResponse(image, headers={"Cache-Control": "private, max-age=600"})
