"""The models on offer, and their sample pictures."""

from typing import Annotated

import numpy as np
from fastapi import APIRouter, Depends, Path, Request, Response
from pydantic import BaseModel, Field

from pbig.models.manifest import ConditionKind
from pbig.search.parts import Part
from pbig.search.space import Attribute
from pbig_orchestrator.api.dependencies import Address, App, visitor
from pbig_orchestrator.api.images import PngResponse
from pbig_orchestrator.limits import network

router = APIRouter(prefix="/v1/models", tags=["models"], dependencies=[Depends(visitor)])

_SAMPLES = 12


class Model(BaseModel):
    name: str
    version: str
    description: str
    credit: str
    image_size: int
    attributes: tuple[Attribute, ...]
    parts: tuple[Part, ...] = Field(description="Those that a search can ask about")
    condition: ConditionKind | None = Field(description="What it takes beside attributes")
    samples: list[str] = Field(description="Image URLs. Add `?attribute=value` to fix attributes.")


class Models(BaseModel):
    models: list[Model]


@router.get("")
async def list_models(app: App) -> Models:
    return Models(
        models=[
            Model(
                name=name,
                version=model.version,
                description=model.description,
                credit=model.credit,
                image_size=model.image_size,
                attributes=model.space.attributes,
                parts=model.parts,
                condition=model.conditioning.kind if model.conditioning else None,
                samples=[
                    f"{app.links.base}{router.prefix}/{name}/samples/{i}.png"
                    for i in range(_SAMPLES)
                ],
            )
            for name, model in (await app.generator.models()).items()
        ]
    )


@router.get("/{name}/samples/{index}.png", response_class=PngResponse)
async def get_sample(
    name: str,
    index: Annotated[int, Path(ge=0, lt=_SAMPLES)],
    request: Request,
    address: Address,
    app: App,
) -> Response:
    model = await app.generator.model(name)
    latent = model.space.given(request.query_params).sample(1, np.random.default_rng(index))
    image = await app.images.image(network(address), model.version, latent[0])
    return PngResponse(image, headers={"Cache-Control": "max-age=60"})
