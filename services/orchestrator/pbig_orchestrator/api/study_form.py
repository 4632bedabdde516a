"""What a form for a study needs to know, such as the console's."""

from typing import Any, get_args

from fastapi import APIRouter, Depends, Response
from pydantic import BaseModel, ConfigDict, Field

from pbig.evaluation.people import JudgeName
from pbig.schema import ArtifactId, Language
from pbig.search.registry import BUILT_IN, strategy_names
from pbig.studies.modes import MODES
from pbig.studies.spec import StudySpec
from pbig_orchestrator.api.dependencies import App, operator
from pbig_orchestrator.api.sizes import PngResponse, Side, at_size
from pbig_orchestrator.catalogues import english

router = APIRouter(prefix="/v1", tags=["studies"])


class Mode(BaseModel):
    task: str = Field(description="Its instructions, unless the study has its own")
    fields: list[str] = Field(description="Those that it takes, of the ones that only some take")
    choices: int = Field(description="Pictures in a query, by default")
    searches: bool
    interviews: bool = Field(description="Whether an arm can ask in words")


class StudyOptions(BaseModel):
    defaults: dict[str, Any] = Field(description="Of each field that isn't required")
    modes: dict[str, Mode]
    strategies: dict[str, dict[str, Any]] = Field(description="With a built-in one's settings")
    judges: list[str]
    languages: list[str]


class Targets(BaseModel):
    model_config = ConfigDict(extra="forbid")

    ids: list[ArtifactId] = Field(max_length=1000)


class Thumbnails(BaseModel):
    urls: dict[str, str] = Field(description="By the target's id")


@router.get("/study-options", dependencies=[Depends(operator)])
async def get_study_options() -> StudyOptions:
    modes = {
        name: Mode(
            task=english(flow.task_key),
            fields=list(flow.fields),
            choices=flow.default_choices,
            searches=flow.searches,
            interviews=flow.interviews,
        )
        for name, flow in MODES.items()
    }
    fields = StudySpec.model_fields.items()
    return StudyOptions(
        defaults={name: field.default for name, field in fields if not field.is_required()},
        modes=modes,
        strategies={n: BUILT_IN[n].complete() if n in BUILT_IN else {} for n in strategy_names()},
        judges=list(get_args(JudgeName)),
        languages=list(get_args(Language)),
    )


@router.post("/targets/thumbnails", dependencies=[Depends(operator)])
async def link_thumbnails(body: Targets, app: App) -> Thumbnails:
    """Image URLs for uploaded targets, which need no key."""
    return Thumbnails(urls={id: app.links.signed(_path(id)) for id in body.ids})


@router.get("/targets/thumbnails/{id}", response_class=PngResponse)
async def get_target_thumbnail(id: ArtifactId, signature: str, app: App) -> Response:
    app.links.require_signed(_path(id), signature)
    return await at_size(await app.studies.uploads.read(id), Side.THUMBNAIL)


def _path(id: str) -> str:
    return f"/v1/targets/thumbnails/{id}"
