"""Operator calls for jobs."""

from typing import Annotated, Literal

from fastapi import APIRouter, Body, Depends, Query, Response
from pydantic import BaseModel, Field

from pbig.artifacts import layout
from pbig.artifacts.interface import off_loop
from pbig.errors import InvalidInputError, NotFoundError
from pbig.jobs.records import (
    CaptionsJob,
    EmbeddingJob,
    ImportJob,
    InterviewJob,
    Job,
    JobSpec,
    MamlJob,
    TrainingJob,
    TrialJob,
    new_id,
)
from pbig.models.captions.collection import require_text
from pbig.models.perception.recipe import EmbeddingRecipe, require_learnable
from pbig.training.interview.recipe import InterviewRecipe, require_askable
from pbig.training.recipe import CaptionsRecipe, MamlRecipe
from pbig_orchestrator.api.dependencies import App, IdempotencyKey, operator

router = APIRouter(prefix="/v1", tags=["jobs"], dependencies=[Depends(operator)])


_Model = Annotated[str, Field(max_length=128, description="The job takes its current version")]


class NewMamlJob(MamlRecipe):
    kind: Literal["maml"]
    model: _Model
    study: str | None = Field(None, max_length=64, description="Also learn from its sessions")


class NewEmbeddingJob(EmbeddingRecipe):
    kind: Literal["embedding"]
    model: _Model


class NewCaptionsJob(CaptionsRecipe):
    kind: Literal["captions"]
    model: _Model


class NewInterviewJob(InterviewRecipe):
    kind: Literal["interview"]
    model: _Model


# Those that name a model.
_NewModelJob = NewMamlJob | NewEmbeddingJob | NewCaptionsJob | NewInterviewJob


class Jobs(BaseModel):
    jobs: list[Job]


@router.post("/jobs", status_code=202)
async def submit_job(
    body: Annotated[
        _NewModelJob | TrialJob | TrainingJob | ImportJob,
        Body(discriminator="kind"),
    ],
    app: App,
    response: Response,
    idempotency_key: IdempotencyKey = None,
) -> Job:
    spec: JobSpec
    name = body.model if isinstance(body, _NewModelJob) else None
    if isinstance(body, TrainingJob | ImportJob):
        spec = body
    elif not isinstance(body, TrialJob):
        spec = await _for_current_version(body, app)
    else:
        spec = body.completed()
        if all(m.version != spec.model_version for m in (await app.generator.models()).values()):
            raise NotFoundError(f"no model here is at version {spec.model_version}")
    id = await app.jobs.id_for(idempotency_key) if idempotency_key else new_id()
    if isinstance(spec, MamlJob) and spec.study:
        study = await app.studies.records.study(spec.study)
        job = await app.studies.learning.submit(study, spec, id, name)
    else:
        job = await app.jobs.submit(spec, id, name)
    app.reconciler.woken.set()
    response.headers["Location"] = f"/v1/jobs/{job.id}"
    return job


async def _for_current_version(body: _NewModelJob, app: App) -> JobSpec:
    """Refuses a model that the job can learn nothing for."""
    model = await app.generator.model(body.model)
    fields = body.model_dump(exclude={"model"}) | {"model_version": model.version}
    match body:
        case NewMamlJob():
            require_learnable(model.space, "warm start")
            return MamlJob(**fields)
        case NewEmbeddingJob():
            require_learnable(model.space, "embedding")
            return EmbeddingJob(**fields)
        case NewInterviewJob():
            require_askable(model.space)
            return InterviewJob(**fields)
        case NewCaptionsJob():
            require_text(model.name, model.conditioning)
            if not await off_loop(app.artifacts.exists, layout.captions(model.version)):
                raise InvalidInputError(
                    f"{model.name} has no captions. Give it some with "
                    f"`pbig models captions {model.name} FILE`"
                )
            return CaptionsJob(**fields)


@router.get("/jobs")
async def list_jobs(
    app: App,
    after: str = "",
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    newest_first: bool = False,
) -> Jobs:
    """Lists jobs, by default oldest first. For the next page, pass the last id as `after`."""
    if newest_first:
        return Jobs(jobs=await app.jobs.newest(limit, before=after))
    jobs = []
    async for job in app.jobs.jobs(after):
        jobs.append(job)
        if len(jobs) == limit:
            break
    return Jobs(jobs=jobs)


@router.get("/jobs/{id}")
async def get_job(id: str, app: App) -> Job:
    return await app.jobs.get(id)


@router.post("/jobs/{id}/cancel")
async def cancel_job(id: str, app: App) -> Job:
    """A job that has ended, or is publishing its result, stays as it is."""
    return await app.jobs.cancel(id)


@router.delete("/jobs/{id}", status_code=204)
async def delete_job(id: str, app: App) -> None:
    job = await app.jobs.get(id)
    await app.jobs.delete(id)
    await app.studies.learning.remove_files(job)
