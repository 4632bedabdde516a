"""What each kind of job does. These are plain functions, which know nothing of Celery."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from pbig.artifacts import layout
from pbig.errors import NotFoundError
from pbig.evaluation.judges import load_judge
from pbig.evaluation.trial import play
from pbig.jobs.records import EmbeddingJob, Job, MamlJob, TrainingJob, TrialJob, now
from pbig.models.catalog import Catalog
from pbig.models.folder_model import FolderModel
from pbig.models.perception.features import PerceptualFeatures
from pbig.models.perception.learning import learn_embedding
from pbig.models.releases import Origin, Release
from pbig.runtime.compute import best_device
from pbig.runtime.progress import Report
from pbig.search.embedding import encode_embedding
from pbig.search.learned import LearnedArtifact
from pbig.search.strategies.paper.settings import PbigSettings
from pbig.studies.answers_file import answers_path, read_sessions
from pbig.training.dataset import Dataset
from pbig.training.fidelity import Fidelity
from pbig.training.meta_run import MetaRun
from pbig.training.run import TrainingRun
from pbig_worker.settings import WorkerSettings


@dataclass(frozen=True)
class Outcome:
    """A job's result. Its artifacts are stored, but none is current yet."""

    message: str
    result: dict[str, Any]


def perform(job: Job, settings: WorkerSettings, report: Report) -> Outcome:
    folder = settings.jobs_folder / job.id
    match job.spec:
        case MamlJob():
            return _maml(job.spec, folder, settings, report)
        case EmbeddingJob():
            artifact, explained = _learn_embedding(job.spec, settings, report)
            id = Catalog(settings).write(artifact)
            message = f"published {id}: it explains {explained:.0%} of held-out features"
            return Outcome(message, {"embedding": id, "explained": explained})
        case TrialJob():
            return _trial(job.spec, settings, report)
        case TrainingJob():
            return _training(job.spec, folder, settings, report)


def publish(job: Job, result: dict[str, Any], settings: WorkerSettings) -> bool:
    """Makes a job's result current. A repeat changes nothing, even after a rollback.

    False if a warm start has to be compared again, because its rival is no longer the current one.
    """
    spec, catalog = job.spec, Catalog(settings)
    match spec:
        case TrainingJob():
            file, version = catalog.name_release(spec.name), result["model_version"]
        case EmbeddingJob():
            file, version = (
                catalog.learned_release("embedding", spec.model_version),
                result["embedding"],
            )
        case MamlJob():
            file, version = (
                catalog.learned_release("warm-start", spec.model_version),
                result["warm_start"],
            )
        case TrialJob():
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


def _learn_embedding(
    spec: EmbeddingJob, settings: WorkerSettings, report: Report
) -> tuple[LearnedArtifact, float]:
    """The embedding, and the share of held-out features that it explains."""
    torch.set_num_threads(1)
    device = best_device(settings.device)
    model = FolderModel(Catalog(settings).version(spec.model_version), device)
    perceive = PerceptualFeatures(settings.embedding_weights, device)
    fitted = learn_embedding(model, perceive, spec, report)
    return encode_embedding(fitted.embedding, model.version), fitted.explained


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
        dataset = Dataset(catalog.artifacts.fetch(layout.dataset(spec.dataset)))
    except FileNotFoundError:
        raise NotFoundError(
            f"there is no data set {spec.dataset}: share PBIG_HOME and PBIG_ARTIFACTS with the CLI"
        ) from None
    run, share = TrainingRun(folder, dataset, spec, device), 0.9 if spec.embedding_samples else 1
    run.train(lambda done, doing: report(share * done, f"step {run.step}: {doing}"))
    measured = run.measure(settings.embedding_weights)
    version = catalog.store(run.export(measured))
    if spec.embedding_samples and isinstance(measured, Fidelity):  # It needs the same network.
        job = EmbeddingJob(model_version=version, samples=spec.embedding_samples)
        catalog.ship(
            _learn_embedding(job, settings, lambda done, doing: report(share + done / 10, doing))[0]
        )
    figures = vars(measured) if isinstance(measured, Fidelity) else {}
    return Outcome(
        f"added {spec.name}, version {version}. {measured}", {"model_version": version} | figures
    )
