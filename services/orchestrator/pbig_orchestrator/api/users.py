"""A team's calls about the sessions of one of its users."""

from contextlib import suppress
from datetime import datetime
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query
from pydantic import BaseModel, Field

from pbig.errors import NotFoundError
from pbig.sessions.events import Owner
from pbig_orchestrator.api.dependencies import App, Token
from pbig_orchestrator.errors import UnreadableError

router = APIRouter(prefix="/v1/sessions", tags=["users"])


class Summary(BaseModel):
    id: str
    model: str
    status: Literal["active", "finished"]
    answers: int
    created_at: datetime
    image: str = Field(description="The result, or until the finish the estimate")


class Summaries(BaseModel):
    sessions: list[Summary]


class Erased(BaseModel):
    erased: int


async def _owner(
    app: App,
    token: Token,
    user_id: Annotated[str, Query(min_length=1, max_length=256)],
) -> Owner:
    return Owner(app=await app.access.require_app(token), user_id=user_id)


_Owner = Annotated[Owner, Depends(_owner)]


@router.get("")
async def list_sessions(
    owner: _Owner, app: App, after: str = "", limit: Annotated[int, Query(ge=1, le=100)] = 100
) -> Summaries:
    """Lists a user's sessions in the order of their ids.

    For the next page, pass the last id as `after`.
    """
    found: list[Summary] = []
    async for id in app.repository.owned_by(owner, after):
        with suppress(NotFoundError, UnreadableError):
            session = await app.repository.load(id)
            summary = Summary(
                id=id,
                model=session.created.model,
                status=session.status,
                answers=len(session.history),
                created_at=session.created.at,
                image=app.links.image(id, session.result or session.frame.estimate),
            )
            found.append(summary)
        if len(found) == limit:
            break
    return Summaries(sessions=found)


@router.delete("")
async def erase_sessions(owner: _Owner, app: App) -> Erased:
    return Erased(erased=await app.sessions.erase_all(owner))
