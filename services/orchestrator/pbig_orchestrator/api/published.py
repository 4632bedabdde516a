"""Operator calls for a model's warm starts and embeddings."""

from typing import Literal

from fastapi import APIRouter, Depends
from pydantic import BaseModel

from pbig.evaluation.protocol import ArtifactId, Spec
from pbig.jobs import published
from pbig.models.catalog import Aid
from pbig_orchestrator.api.dependencies import App, operator

router = APIRouter(prefix="/v1/models", tags=["jobs"], dependencies=[Depends(operator)])

_Kind = Literal["warm-starts", "embeddings"]
_AIDS: dict[_Kind, Aid] = {"warm-starts": "warm-start", "embeddings": "embedding"}


class History(BaseModel):
    current: str | None
    history: list[published.Published]


class Named(Spec):
    id: ArtifactId


@router.get("/{name}/{kind}")
async def list_published(name: str, kind: _Kind, app: App) -> History:
    known = await app.published(_AIDS[kind], await app.generator.model(name))
    return History(current=known.current, history=known.entries)


@router.post("/{name}/{kind}/rollback")
async def roll_back(name: str, kind: _Kind, body: Named, app: App) -> History:
    """New sessions get the one before it, or none. Sessions under way keep theirs."""
    model, aid = await app.generator.model(name), _AIDS[kind]
    known = await published.roll_back(app.store, aid, model.version, model.shipped[aid], body.id)
    return History(current=known.current, history=known.entries)


@router.post("/{name}/{kind}/reinstate")
async def reinstate(name: str, kind: _Kind, body: Named, app: App) -> History:
    """New sessions get this one, also if it was rolled back."""
    model, aid = await app.generator.model(name), _AIDS[kind]
    known = await published.reinstate(app.store, aid, model.version, model.shipped[aid], body.id)
    return History(current=known.current, history=known.entries)
