"""What each kind of job does. These are plain functions, which know nothing of Celery."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from pbig.evaluation.judges import load_judge
from pbig.evaluation.trial import play
from pbig.jobs.records import EmbeddingJob, MamlJob, TrainingJob, TrialJob
from pbig.models.catalog import Catalog
from pbig.models.folder import ModelFolder
from pbig.models.model import Model
from pbig.models.weights import read_warm_start
from pbig.runtime.compute import best_device
from pbig.search.embedding import encode_embedding
from pbig.search.settings import PbigSettings
from pbig.search.warm_start import decode_warm_start
from pbig.studies.answers_file import answers_path, read_sessions
from pbig.training.dataset import Dataset
from pbig.training.embedding import Learned, learn_embedding
from pbig.training.fidelity import Fidelity
from pbig.training.meta_run import MetaRun
from pbig.training.recipe import Report
from pbig.training.run import TrainingRun
from pbig.training.senses import Senses
from pbig_worker.settings import WorkerSettings


def trial(spec: TrialJob, settings: WorkerSettings, report: Report) -> dict[str, Any]:
    def on_answer(count: int) -> None:
        report(count / spec.answers, f"answer {count}")

    return play(spec, settings, on_answer).model_dump()


def embedding(spec: EmbeddingJob, settings: WorkerSettings, report: Report) -> Learned:
    torch.set_num_threads(1)
    device = best_device(settings.device)
    model = Model(Catalog(settings.home).version(spec.model_version), device)
    return learn_embedding(model, Senses(settings.embedding_weights, device), spec, report)


@dataclass(frozen=True)
class Contest:
    """A new warm start beside the current one. Lower distances are better."""

    file: bytes
    distance: float
    current_distance: float
    resumed_at: int
    real_sessions: int


def maml(
    spec: MamlJob, current: str | None, folder: Path, settings: WorkerSettings, report: Report
) -> Contest:
    torch.set_num_threads(1)
    catalog, version = Catalog(settings.home), spec.model_version
    device = best_device(settings.device)
    judge = load_judge(spec.person.judge, spec.person.judge_size, settings.judge_weights, device)
    run = MetaRun(folder, Model(catalog.version(version), device), judge, spec, report)
    real = read_sessions(answers_path(settings.home, folder.name)) if spec.study else []
    file = run.learn(PbigSettings(), device, real)
    distance = run.score("new", decode_warm_start(file, version), 0.7)
    rival = read_warm_start(catalog, current, version)
    return Contest(file, distance, run.score(current, rival, 0.85), run.resumed_at, len(real))


def training(
    spec: TrainingJob, folder: Path, settings: WorkerSettings, report: Report
) -> tuple[ModelFolder, Fidelity | str]:
    """The model is stored with its embedding, and has no name yet."""
    device, catalog = best_device(settings.device), Catalog(settings.home)
    dataset = Dataset(settings.home / "artifacts" / "datasets" / spec.dataset)
    run, share = TrainingRun(folder, dataset, spec, device), 0.9 if spec.embedding_samples else 1
    run.train(lambda done, doing: report(share * done, f"step {run.step}: {doing}"))
    measured = run.measure(settings.embedding_weights)
    version = catalog.store(run.export(measured))
    if spec.embedding_samples and isinstance(measured, Fidelity):  # It needs the same network.
        job = EmbeddingJob(model_version=version, samples=spec.embedding_samples)
        learned = embedding(job, settings, lambda done, doing: report(share + done / 10, doing))
        catalog.ship("embedding", version, encode_embedding(learned.embedding, version))
    return catalog.version(version), measured
