"""One MAML run on disk: it resumes, and compares its result on targets that it never saw."""

from collections.abc import Sequence
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from statistics import fmean

import torch
from safetensors.numpy import load_file, save

from pbig.errors import PbigError
from pbig.evaluation.calibration import calibrate
from pbig.evaluation.judges import Judge
from pbig.evaluation.protocol import Task, TrialResult
from pbig.evaluation.trial import run_trial
from pbig.models.model import Model
from pbig.runtime.files import write_atomically
from pbig.runtime.progress import Report
from pbig.search.learned import LearnedArtifact
from pbig.search.questions import Observation
from pbig.search.search import Search
from pbig.search.seeds import Stream
from pbig.search.strategies import paper
from pbig.search.strategies.paper.settings import PbigSettings
from pbig.search.strategies.paper.warm_start import encode_warm_start
from pbig.training.checkpoint import load_checkpoint, save_checkpoint
from pbig.training.maml import MamlTrainer
from pbig.training.recipe import MamlRecipe
from pbig.training.simulated_sessions import Gallery, judge_gallery

_SAVE_EVERY = 50


class MetaRun:
    """Every file in `folder` is a function of the model and the recipe, and is written whole."""

    def __init__(
        self, folder: Path, model: Model, judge: Judge, recipe: MamlRecipe, report: Report
    ) -> None:
        self._folder, self._model, self._judge = folder, model, judge
        self._recipe, self._report = recipe, report
        self._scales = calibrate(model, judge)
        self.resumed_at = 0

    def learn(
        self, settings: PbigSettings, device: torch.device, real: Sequence[list[Observation]] = ()
    ) -> LearnedArtifact:
        """The warm start. Reports progress up to 0.7.

        `real` sessions are repeated until they are as many as the simulated ones.
        """
        recipe, checkpoint = self._recipe, self._folder / "checkpoint.safetensors"
        sessions = self._sessions()
        sessions += islice(cycle(real), max(len(sessions), len(real)))
        trainer = MamlTrainer(sessions, self._model.space, settings, recipe, device)
        run = self._model.version + recipe.model_dump_json(exclude={"study"})
        if checkpoint.exists():
            self.resumed_at = load_checkpoint(checkpoint, trainer.modules, trainer.optimizers, run)
        for step in range(self.resumed_at + 1, recipe.steps + 1):
            loss = trainer.step(step - 1)
            if not loss < 1e4:  # Also true of NaN.
                raise PbigError(f"diverged at step {step}: lower inner_rate or outer_rate")
            if step % _SAVE_EVERY == 0 or step == recipe.steps:
                save_checkpoint(checkpoint, trainer.modules, trainer.optimizers, step, run)
            self._report(0.35 + 0.35 * step / recipe.steps, f"step {step}, loss {loss:.3f}")
        return encode_warm_start(trainer.parameters, self._model.version)

    def score(self, warm_start: LearnedArtifact | None, progress: float) -> float:
        """The estimate's mean distance over the held-out searches. Reports 0.15 of progress."""
        recipe, means = self._recipe, []
        for target in range(recipe.held_out_targets):
            path = self._folder / f"trial-{warm_start and warm_start.id}-{target}.json"
            if not path.exists():
                done = progress + 0.15 * target / recipe.held_out_targets
                write_atomically(path, self._trial(target, warm_start, done))
            means.append(fmean(TrialResult.model_validate_json(path.read_bytes()).distances))
        return fmean(means)

    def _trial(self, target: int, warm_start: LearnedArtifact | None, progress: float) -> bytes:
        spec = Task(
            model_version=self._model.version,
            person=self._recipe.person,
            scales=self._scales,
            # Apart from the galleries, and from any benchmark's targets.
            seed=int(Stream.HELD_OUT.rng(self._recipe.seed).integers(2**53)),
            target=target,
            answers=self._recipe.held_out_answers,
        )
        message = f"searching for held-out target {target + 1}"
        create = partial(Search, strategy=paper.SPEC.name, artifact=warm_start)
        result = run_trial(
            spec, self._model, self._judge, create, lambda _: self._report(progress, message)
        )
        return result.model_dump_json().encode()

    def _sessions(self) -> list[list[Observation]]:
        recipe, sessions = self._recipe, []
        for number in range(recipe.galleries):
            self._report(0.35 * number / recipe.galleries, f"simulating gallery {number + 1}")
            pictures, answers = Stream.META_DATA.rng(recipe.seed, number).spawn(2)
            path = self._folder / f"gallery-{number}.safetensors"
            if not path.exists():
                gallery = judge_gallery(self._model, self._judge, self._scales, pictures)
                write_atomically(path, save(vars(gallery)))
            gallery = Gallery(**load_file(path))
            sessions += gallery.sessions(recipe.person, recipe.session_answers, answers)
        return sessions
