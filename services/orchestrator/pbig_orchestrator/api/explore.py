"""Pictures between, beyond and among the results of finished sessions. Nothing is stored."""

import asyncio
import base64
from collections.abc import Sequence

import numpy as np
from fastapi import APIRouter, Depends
from pydantic import BaseModel, ConfigDict, Field

from pbig.errors import InvalidInputError
from pbig.search import mixing
from pbig.search.space import Latents, SearchSpace
from pbig_orchestrator.api.dependencies import Address, App, Token, arrival
from pbig_orchestrator.limits import network

router = APIRouter(prefix="/v1/explore", tags=["explore"], dependencies=[Depends(arrival)])


class _Body(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Named(_Body):
    id: str = Field(max_length=64)
    token: str | None = Field(None, max_length=128, description="An operator needs none")


class Term(Named):
    weight: float = Field(1, ge=-10, le=10)


class Interpolation(_Body):
    sessions: list[Named] = Field(min_length=2, max_length=2)
    steps: int = Field(8, ge=2, le=32, description="Pictures, with both ends")


class Arithmetic(_Body):
    sessions: list[Term] = Field(min_length=1, max_length=200)


class Consensus(_Body):
    sessions: list[Named] = Field(min_length=2, max_length=200)


class Mixed(BaseModel):
    latent: list[float]
    image: str = Field(description="A PNG, as a data URL")


class Mixture(BaseModel):
    model_version: str
    pictures: list[Mixed]


@router.post("/interpolation")
async def interpolate(body: Interpolation, address: Address, app: App, key: Token) -> Mixture:
    version, space, (start, end) = await _results(body.sessions, app, key)
    return await _drawn(app, address, version, mixing.interpolate(space, start, end, body.steps))


@router.post("/arithmetic")
async def add_up(body: Arithmetic, address: Address, app: App, key: Token) -> Mixture:
    """A - B + C is the weights 1, -1 and 1."""
    version, space, latents = await _results(body.sessions, app, key)
    total = mixing.combine(space, latents, [term.weight for term in body.sessions])
    return await _drawn(app, address, version, total[None])


@router.post("/consensus")
async def blend(body: Consensus, address: Address, app: App, key: Token) -> Mixture:
    version, space, latents = await _results(body.sessions, app, key)
    return await _drawn(app, address, version, mixing.consensus(space, latents)[None])


async def _results(
    named: Sequence[Named], app: App, key: str | None
) -> tuple[str, SearchSpace, Latents]:
    versions, spaces, latents = set(), [], []
    for one in named:
        if one.token is None and app.access.is_operator(key):
            session = await app.repository.load(one.id)
        else:
            session = await app.sessions.read(one.id, one.token, "own")
        result = session.result and session.source(session.result)
        if not isinstance(result, np.ndarray):
            raise InvalidInputError(f"session {one.id} has no result; finish it first")
        versions.add(session.created.model_version)
        spaces.append(session.space)
        latents.append(result)
    if len(versions) > 1:
        raise InvalidInputError("these sessions are on different models, or versions of one")
    return versions.pop(), max(spaces, key=lambda space: space.noise_dim), np.stack(latents)


async def _drawn(app: App, address: str, version: str, latents: Latents) -> Mixture:
    caller = network(address)
    images = await asyncio.gather(*(app.images.image(caller, version, x) for x in latents))
    pictures = [
        Mixed(
            latent=latent.tolist(), image=f"data:image/png;base64,{base64.b64encode(png).decode()}"
        )
        for latent, png in zip(latents, images, strict=True)
    ]
    return Mixture(model_version=version, pictures=pictures)
