"""Operator calls for what jobs publish for a model, such as its warm starts."""

from collections.abc import Callable
from functools import partial
from typing import Literal

from fastapi import APIRouter, Depends
from pydantic import BaseModel

from pbig.artifacts.interface import off_loop
from pbig.models.releases import Published, Release, ReleaseFile
from pbig.schema import ArtifactId, Spec
from pbig.search.learned import ARTIFACT_KINDS, noun
from pbig_orchestrator.api.dependencies import App, operator

router = APIRouter(prefix="/v1/models", tags=["jobs"], dependencies=[Depends(operator)])

_Plural = Literal["warm-starts", "embeddings", "interviewers", "caption-generators"]
_KINDS = {f"{kind}s": kind for kind in ARTIFACT_KINDS}


class History(BaseModel):
    current: str | None
    history: list[Published]


class Named(Spec):
    id: ArtifactId


@router.get("/{name}/{kind}")
async def list_published(name: str, kind: _Plural, app: App) -> History:
    return await _history(app, name, kind, ReleaseFile.read)


@router.post("/{name}/{kind}/rollback")
async def roll_back(name: str, kind: _Plural, body: Named, app: App) -> History:
    """New sessions get the one before it, or none. Sessions under way keep theirs."""
    change = partial(Release.rolling_back, version=body.id, noun=noun(_KINDS[kind]))
    return await _history(app, name, kind, lambda file: file.update(change))


@router.post("/{name}/{kind}/reinstate")
async def reinstate(name: str, kind: _Plural, body: Named, app: App) -> History:
    """New sessions get this one, also if it was rolled back."""
    change = partial(Release.reinstating, version=body.id, noun=noun(_KINDS[kind]))
    return await _history(app, name, kind, lambda file: file.update(change))


async def _history(
    app: App, name: str, kind: _Plural, action: Callable[[ReleaseFile], Release]
) -> History:
    file = app.releases.of_learned(_KINDS[kind], (await app.generator.model(name)).version)
    release = await off_loop(action, file)
    return History(current=release.version, history=release.history)
