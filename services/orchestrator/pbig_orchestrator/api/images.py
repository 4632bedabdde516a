"""A session's pictures, at signed URLs that work in an `<img>` on any replica."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from pbig.sessions.state import Picture
from pbig_orchestrator.api.dependencies import App
from pbig_orchestrator.api.sizes import PngResponse, Size, at_size

router = APIRouter(tags=["images"])

Position = Annotated[float, Field(ge=-1, le=1)]


@router.get("/v1/images/{id}/{event}/{slot}.png", response_class=PngResponse)
async def get_image(
    id: str,
    event: int,
    slot: int,
    signature: str,
    app: App,
    request: Request,
    slider: Annotated[
        list[Position] | None,
        Query(max_length=8, description="For a refinement's picture: each slider's position"),
    ] = None,
    size: Size = None,
) -> Response:
    app.links.require_signed(f"/v1/images/{id}/{event}/{slot}.png", signature)
    await app.limits.image(id)
    picture, session = Picture(event, slot), await app.repository.load(id)
    request.state.slow_model = app.generator.pace.is_slow(session.created.model_version)
    source = session.source(picture, slider or ())
    image = await at_size(await app.pictures.png(id, session.created.model_version, source), size)
    if rule := session.flow.on_sending(session, picture):
        await app.sessions.apply(session, rule)  # No browser may keep this one.
    else:
        image.headers["Cache-Control"] = "private, max-age=600"
    return image
