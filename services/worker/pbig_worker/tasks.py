"""What each kind of job does. These are plain functions, which know nothing of Celery."""

import asyncio
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch

from pbig.artifacts import layout
from pbig.errors import NotFoundError
from pbig.evaluation.judges import load_judge
from pbig.evaluation.trial import play
from pbig.jobs.records import (
    CaptionsJob,
    EmbeddingJob,
    ImportJob,
    InterviewJob,
    Job,
    MamlJob,
    TrainingJob,
    TrialJob,
    now,
)
from pbig.jobs.scoring import ScoreJob
from pbig.models.adding import ship_missing_embedding
from pbig.models.catalog import Catalog
from pbig.models.folder_model import FolderModel
from pbig.models.perception.learning import learn_with_resnet
from pbig.models.perception.recipe import EmbeddingRecipe
from pbig.models.releases import Origin, Release
from pbig.runtime.compute import best_device
from pbig.runtime.progress import Report
from pbig.search.learned import ArtifactKind, field_name
from pbig.search.strategies.paper.settings import PbigSettings
from pbig.studies.answers_file import answers_path, read_sessions
from pbig.training.dataset import Dataset
from pbig.training.fidelity import Fidelity
from pbig.training.meta_run import MetaRun
from pbig.training.run import TrainingRun
from pbig_worker.captions import learn_completions
from pbig_worker.importing import import_source, within
from pbig_worker.interview import learn_interviewer
from pbig_worker.isolation import run_isolated
from pbig_worker.scorer import free_memory
from pbig_worker.scoring import score_batch
from pbig_worker.settings import WorkerSettings

# What each kind of job learns for a model version. Its result has the id under the `field_name`.
_LEARNS: dict[str, ArtifactKind] = {
    "maml": "warm-start",
    "embedding": "embedding",
    "captions": "caption-generator",
    "interview": "interviewer",
}


@dataclass(frozen=True)
class Outcome:
    """A job's result. Its artifacts are stored, but none is current yet."""

    message: str
    result: dict[str, Any]


def perform(job: Job, folder: Path, settings: WorkerSettings, report: Report) -> Outcome:
    """`folder` holds its inputs, and the checkpoints of earlier attempts."""
    if not isinstance(job.spec, ScoreJob):
        free_memory()
    match job.spec:
        case ScoreJob():
            return Outcome(*asyncio.run(score_batch(job.spec, settings, report)))
        case MamlJob():
            return _maml(job.spec, folder, settings, report)
        case EmbeddingJob():
            return _embedding(job.spec, settings, report)
        case CaptionsJob():
            return Outcome(*learn_completions(job.spec, folder, settings, report))
        case InterviewJob():
            return Outcome(*learn_interviewer(job.spec, folder, settings, report))
        case ImportJob():
            importing = partial(import_source, job.spec, folder, settings)
            return Outcome(*run_isolated(importing, report, settings.log_level))
        case TrialJob():
            return _trial(job.spec, settings, report)
        case TrainingJob():
            return _training(job.spec, folder, settings, report)


def publish(job: Job, result: dict[str, Any], settings: WorkerSettings) -> bool:
    """Makes a job's result current. A repeat changes nothing, even after a rollback.

    False if the result has to be compared again, because its rival is no longer the current one.
    """
    spec, catalog = job.spec, Catalog(settings)
    match spec:
        case ImportJob():
            file, version = catalog.name_release(result["name"]), result["model_version"]
            if result["staged"]:
                file.update(lambda release: release.staging(version))
                return True
        case TrainingJob():
            file, version = catalog.name_release(spec.name), result["model_version"]
        case EmbeddingJob() | MamlJob() | CaptionsJob() | InterviewJob():
            kind = _LEARNS[spec.kind]
            file, version = (
                catalog.learned_release(kind, spec.model_version),
                result[field_name(kind)],
            )
        case TrialJob() | ScoreJob():
            return True

    def is_due(release: Release) -> bool:
        return release.version == result.get("compared_with", release.version)

    def offer(release: Release) -> Release:
        if version and is_due(release) and not release.has_published(job.id):
            return release.offering(version, Origin(job=job.id, at=now()))
        return release

    release = file.update(offer)
    return release.has_published(job.id) or is_due(release)


def _trial(spec: TrialJob, settings: WorkerSettings, report: Report) -> Outcome:
    def on_answer(count: int) -> None:
        report(count / spec.answers, f"answer {count}")

    return Outcome("", play(spec, settings, on_answer).model_dump())


def _embedding(spec: EmbeddingJob, settings: WorkerSettings, report: Report) -> Outcome:
    torch.set_num_threads(1)
    catalog = Catalog(settings)
    model = FolderModel(catalog.version(spec.model_version), best_device(settings.device))
    fitted = learn_with_resnet(model, settings, spec, report)
    id = catalog.write(fitted.artifact(model.version))
    result = {"embedding": id, "explained": fitted.explained, "samples": fitted.samples}
    return Outcome(f"published {id}: {fitted}", result)


def _maml(spec: MamlJob, folder: Path, settings: WorkerSettings, report: Report) -> Outcome:
    """The result names the new warm start only if it beats the current one."""
    torch.set_num_threads(1)
    catalog, version = Catalog(settings), spec.model_version
    device = best_device(settings.device)
    judge = load_judge(spec.person.judge, spec.person.judge_size, settings.judge_weights, device)
    run = MetaRun(folder, FolderModel(catalog.version(version), device), judge, spec, report)
    real = read_sessions(answers_path(folder)) if spec.study else []
    new = run.learn(PbigSettings(), device, real)
    distance = run.score(new, 0.7)
    its_distance = run.score(rival := catalog.learned(version).get("warm-start"), 0.85)
    id = catalog.write(new) if distance < its_distance else None
    return Outcome(
        f"{f'published {id}' if id else 'not published'}: simulated held-out distance "
        f"{distance:.3f}, against {its_distance:.3f}",
        {
            "warm_start": id,
            "distance": distance,
            "compared_with": rival and rival.id,
            "its_distance": its_distance,
            "resumed_at_step": run.resumed_at,
            "real_sessions": len(real),
        },
    )


def _training(spec: TrainingJob, folder: Path, settings: WorkerSettings, report: Report) -> Outcome:
    """The model is stored with its embedding, and has no name yet."""
    device, catalog = best_device(settings.device), Catalog(settings)
    try:
        copy = catalog.artifacts.fetch(layout.dataset(spec.dataset))
        dataset = Dataset(copy.path)
    except FileNotFoundError:
        raise NotFoundError(
            f"there is no data set {spec.dataset}: give the CLI the workers' PBIG_ARTIFACTS"
        ) from None
    recipe = EmbeddingRecipe(samples=spec.embedding_samples, seconds=spec.embedding_seconds)
    embeds = bool(recipe.samples or recipe.seconds)
    run, share = TrainingRun(folder, dataset, spec, device), 0.9 if embeds else 1
    run.train(lambda done, doing: report(share * done, f"step {run.step}: {doing}"))
    measured = run.measure(settings.embedding_weights)
    version = catalog.store(run.export(measured))
    said = [f"added {spec.name}, version {version}.", str(measured)]
    result = {"model_version": version} | (vars(measured) if isinstance(measured, Fidelity) else {})
    if embeds and isinstance(measured, Fidelity):  # It needs the same network.
        reporting = nullcontext(within(report, share, 1))
        if fitted := ship_missing_embedding(
            catalog, version, recipe, settings, device, reporting, said.append
        ):
            result |= {"embedding_samples": fitted.samples}
    return Outcome(" ".join(said), result)
