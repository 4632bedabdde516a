"""Turns an uploaded picture into a latent to start from. The picture is only ever in memory."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request
from pydantic import BaseModel, Field

from pbig.errors import InvalidInputError
from pbig.sessions import rules
from pbig.studies.session import ParticipantSession
from pbig_orchestrator.api import views
from pbig_orchestrator.api.dependencies import Address, App, Token, starter
from pbig_orchestrator.api.uploads import PICTURE_BODY, uploaded
from pbig_orchestrator.limits import network

router = APIRouter(prefix="/v1")


class Projection(BaseModel):
    latent: list[float] = Field(description="Pass it as a new session's `start`")


@router.post(
    "/models/{name}/projections",
    tags=["models"],
    dependencies=[Depends(starter)],
    openapi_extra=PICTURE_BODY,
)
async def project_picture(name: str, request: Request, address: Address, app: App) -> Projection:
    """The body is the picture's file. Add `?attribute=value` to fix attributes."""
    model = await app.generator.model(name)
    if model.space.is_large:
        raise InvalidInputError(f"a search on {name} can't start from a picture")
    space = model.space.given(request.query_params)
    async with uploaded(request, model.image_size, network(address)) as pixels:
        latent = await app.generator.project(model.version, pixels, space)
    return Projection(latent=latent.tolist())


@router.post("/sessions/{id}/projections", tags=["participants"], openapi_extra=PICTURE_BODY)
async def start_from_picture(
    id: str, revision: Annotated[int, Query(ge=0)], request: Request, app: App, token: Token
) -> views.View:
    """Starts a participant's search from a picture, while the view's `study.can_upload`."""
    session = await app.sessions.read(id, token, "upload")
    if not isinstance(session, ParticipantSession):
        raise InvalidInputError("outside a study, pass a `start` when you create the session")
    study = await app.studies.records.study(session.assignment.study)
    frozen = study.frozen_arm(session.assignment.arm)
    async with uploaded(request, frozen.image_size, id) as pixels:
        start = await app.generator.project(frozen.model_version, pixels, session.space)
    session = await app.sessions.change(
        id, token, "upload", lambda s: rules.restart(s, revision, start)
    )
    return views.view(session, app.links)
