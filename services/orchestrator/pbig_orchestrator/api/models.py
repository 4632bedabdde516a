"""The models on offer, and their sample pictures."""

from typing import Annotated

import numpy as np
from fastapi import APIRouter, Depends, Path, Request, Response
from pydantic import BaseModel, Field

from pbig.errors import NotFoundError
from pbig.models.manifest import ConditionKind
from pbig.rpc.clients import ModelInfo
from pbig.search.parts import Part
from pbig.search.registry import DEFAULT_STRATEGY
from pbig.search.space import Attribute
from pbig_orchestrator.api.dependencies import Address, App, visitor
from pbig_orchestrator.api.sizes import PngResponse, Side, at_size
from pbig_orchestrator.limits import network

router = APIRouter(prefix="/v1/models", tags=["models"], dependencies=[Depends(visitor)])

_SAMPLES, _SLOW_SAMPLES = 12, 4
_LARGE_SIDE = 512  # Such a model is taken to be slow until it has drawn.
_KEEP = {"Cache-Control": "max-age=60"}


class Model(BaseModel):
    name: str
    version: str
    description: str
    credit: str
    image_size: int
    slow: bool = Field(description="Whether its pictures come one by one, with a wait for each")
    attributes: tuple[Attribute, ...]
    parts: tuple[Part, ...] = Field(description="Those that a search can ask about")
    condition: ConditionKind | None = Field(
        description="What it takes beside attributes. A `prompt` is required, as `text`."
    )
    completions: bool = Field(description="Whether it suggests descriptions as a person types")
    interview: bool = Field(description="Whether its default search can ask in words")
    can_start_from_picture: bool
    samples: list[str] = Field(description="Image URLs. Add `?attribute=value` to fix attributes.")
    thumbnails: list[str] = Field(description="The same, at 256 pixels a side or less")


class Models(BaseModel):
    models: list[Model]


@router.get("")
async def list_models(app: App) -> Models:
    return Models(models=[_view(model, app) for model in (await app.generator.models()).values()])


def _view(model: ModelInfo, app: App) -> Model:
    pace, large = app.generator.pace, model.image_size >= _LARGE_SIDE or model.space.is_large
    slow = pace.is_slow(model.version) or (large and not pace.is_fast(model.version))
    count = 0 if model.space.prompted else _SLOW_SAMPLES if slow else _SAMPLES
    path = f"{app.links.base}{router.prefix}"
    small = "samples" if model.image_size <= Side.THUMBNAIL else "thumbnails"
    return Model(
        name=model.name,
        version=model.version,
        description=model.description,
        credit=model.credit,
        image_size=model.image_size,
        slow=slow,
        attributes=model.space.attributes,
        parts=() if model.space.is_large else model.parts,
        condition=model.conditioning.kind if model.conditioning else None,
        completions=bool(model.learned["caption-generator"]),
        interview=model.interviewer_for(DEFAULT_STRATEGY) is not None,
        can_start_from_picture=not model.space.is_large,
        samples=[f"{path}/{model.name}/samples/{i}.png" for i in range(count)],
        thumbnails=[f"{path}/{model.name}/{small}/{i}.png" for i in range(count)],
    )


async def _sample(
    name: str,
    index: Annotated[int, Path(ge=0, lt=_SAMPLES)],
    request: Request,
    address: Address,
    app: App,
) -> bytes:
    model = await app.generator.recent_model(name)  # A page asks for a dozen at once.
    if model.space.prompted:
        raise NotFoundError("a model that draws from a prompt has no samples")
    latent = model.space.given(request.query_params).sample(1, np.random.default_rng(index))
    return await app.images.image(network(address), model.version, latent[0])


@router.get("/{name}/samples/{index}.png", response_class=PngResponse)
async def get_sample(png: Annotated[bytes, Depends(_sample)]) -> Response:
    return PngResponse(png, headers=_KEEP)


# It has a path of its own, since `size` could be the name of an attribute.
@router.get("/{name}/thumbnails/{index}.png", response_class=PngResponse)
async def get_thumbnail(png: Annotated[bytes, Depends(_sample)]) -> Response:
    thumbnail = await at_size(png, Side.SMALL)
    thumbnail.headers.update(_KEEP)
    return thumbnail
