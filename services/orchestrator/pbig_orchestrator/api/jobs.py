"""Operator calls for jobs and warm starts."""

from typing import Annotated, Literal

from fastapi import APIRouter, Body, Depends, Query, Response
from pydantic import BaseModel, Field

from pbig.errors import NotFoundError
from pbig.evaluation.protocol import ArtifactId, Spec
from pbig.jobs import warm_starts
from pbig.jobs.records import Job, MamlJob, TrialJob
from pbig.training.recipe import MamlRecipe
from pbig_orchestrator.api.dependencies import App, operator

router = APIRouter(prefix="/v1", tags=["jobs"], dependencies=[Depends(operator)])


class NewMamlJob(MamlRecipe):
    kind: Literal["maml"]
    model: str = Field(max_length=128, description="The job takes this model's current version")


class Jobs(BaseModel):
    jobs: list[Job]


class WarmStarts(BaseModel):
    current: str | None
    history: list[warm_starts.Published]


class Rollback(Spec):
    id: ArtifactId


@router.post("/jobs", status_code=202)
async def submit_job(
    body: Annotated[NewMamlJob | TrialJob, Body(discriminator="kind")], app: App, response: Response
) -> Job:
    spec: MamlJob | TrialJob
    if isinstance(body, NewMamlJob):
        version = (await app.model(body.model)).version
        spec = MamlJob(model_version=version, **body.model_dump(exclude={"model"}))
    else:
        spec = body
        if all(m.version != spec.model_version for m in (await app.generator.models()).values()):
            raise NotFoundError(f"no model here is at version {spec.model_version}")
    job = await app.board.submit(spec)
    app.reconciler.wake()
    response.headers["Location"] = f"/v1/jobs/{job.id}"
    return job


@router.get("/jobs")
async def list_jobs(
    app: App, after: str = "", limit: Annotated[int, Query(ge=1, le=1000)] = 100
) -> Jobs:
    """Oldest first. For the next page, pass the last id as `after`."""
    jobs = []
    async for job in app.board.jobs(after):
        jobs.append(job)
        if len(jobs) == limit:
            break
    return Jobs(jobs=jobs)


@router.get("/jobs/{id}")
async def get_job(id: str, app: App) -> Job:
    return await app.board.get(id)


@router.post("/jobs/{id}/cancel")
async def cancel_job(id: str, app: App) -> Job:
    """A job that has already ended stays as it is."""
    return await app.board.cancel(id)


@router.delete("/jobs/{id}", status_code=204)
async def delete_job(id: str, app: App) -> None:
    await app.board.delete(id)


@router.get("/models/{name}/warm-starts")
async def list_warm_starts(name: str, app: App) -> WarmStarts:
    known = await app.warm_starts(await app.model(name))
    return WarmStarts(current=known.current, history=known.entries)


@router.post("/models/{name}/warm-starts/rollback")
async def roll_back_warm_start(name: str, body: Rollback, app: App) -> WarmStarts:
    """New sessions get the one before it. Sessions under way keep theirs."""
    model = await app.model(name)
    known = await warm_starts.roll_back(app.store, model.version, model.warm_start, body.id)
    return WarmStarts(current=known.current, history=known.entries)
