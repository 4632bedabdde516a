"""One training run on disk: it resumes, writes sample sheets and ends as a model folder."""

import copy
import shutil
from pathlib import Path

import numpy as np
import torch

from pbig.errors import PbigError, UnavailableError
from pbig.models.card import model_card
from pbig.models.folder import SHEET, ModelFolder, read_folder
from pbig.models.images import Pixels, contact_sheet, encode_png
from pbig.models.manifest import Manifest
from pbig.models.perception.features import PerceptualFeatures
from pbig.models.runner import to_pixels
from pbig.models.weights import Networks, write_folder
from pbig.runtime.files import write_atomically
from pbig.runtime.progress import Report
from pbig.training.checkpoint import load_checkpoint, save_checkpoint
from pbig.training.dataset import Dataset
from pbig.training.fidelity import Fidelity, measure_fidelity
from pbig.training.gan import GanSettings, GanTrainer
from pbig.training.recipe import TrainingRecipe

_SAVE_EVERY = 250
_SHEET_COLUMNS, _SHEET_ROWS = 10, 6
_MEASURED = 2000


class TrainingRun:
    def __init__(
        self, folder: Path, dataset: Dataset, recipe: TrainingRecipe, device: torch.device
    ) -> None:
        self._folder, self._dataset, self._recipe, self._device = folder, dataset, recipe, device
        warmup_steps = recipe.warmup_steps if recipe.network == "gan" else 2**62
        self._settings = GanSettings(warmup_steps=warmup_steps, seed=recipe.seed)
        self._trainer = GanTrainer(dataset, self._settings, device)
        self._checkpoint, self._identity = (
            folder / "checkpoint.safetensors",
            f"{dataset.id} {self._settings}",
        )
        self.step = 0
        (folder / "samples").mkdir(parents=True, exist_ok=True)
        if self._checkpoint.exists():
            self.step = load_checkpoint(
                self._checkpoint, self._trainer.modules, self._trainer.optimizers, self._identity
            )

    def train(self, report: Report) -> None:
        """Trains until the recipe's steps have been taken in all."""
        while self.step < (steps := self._recipe.steps):
            losses = self._trainer.step(self.step)
            if not np.isfinite(list(losses.values())).all():
                raise PbigError(f"training diverged at step {self.step}: {losses}")
            self.step += 1
            if self.step % _SAVE_EVERY == 0 or self.step == steps:
                self._save()
            report(self.step / steps, " ".join(f"{key} {loss:.2f}" for key, loss in losses.items()))

    def measure(self, weights: Path | None) -> Fidelity | str:
        """Samples get the conditions of the pictures that they are set beside."""
        try:
            perceive = PerceptualFeatures(weights, self._device)
        except UnavailableError as error:
            return f"Its Fréchet distance and diversity weren't measured: {error}."
        rng = np.random.default_rng(self._recipe.seed)
        rows = rng.permutation(len(self._dataset.images))[:_MEASURED]
        batches = np.array_split(rows, -(-len(rows) // 32))
        real = (self._dataset.images[batch] for batch in batches)
        return measure_fidelity(real, (self._draw(batch, rng) for batch in batches), perceive)

    def export(self, measured: Fidelity | str) -> ModelFolder:
        recipe, trainer, dataset = self._recipe, self._trainer, self._dataset
        manifest = Manifest(
            **recipe.model_dump(include={"name", "description", "credit"}),
            architecture=trainer.architecture,
            noise_dim=trainer.noise_dim,
            image_size=dataset.size,
            attributes=dataset.attributes,
            conditioning=trainer.conditioning,
        )
        origin = (
            f"Trained on {len(dataset.images):,} pictures for {self.step:,} steps:\n\n"
            f"```sh\n{recipe.command}\n```\n\n{measured}"
        )
        adversarial = self.step > self._settings.warmup_steps
        # Half precision halves the size, and changes no pixel visibly.
        networks = Networks(
            copy.deepcopy(trainer.generator).half(),
            copy.deepcopy(trainer.discriminator()).half() if adversarial else None,
            trainer.conditioner if trainer.conditioning else None,
        )
        shutil.rmtree(path := self._folder / "model", ignore_errors=True)
        write_folder(path, manifest, networks, model_card(manifest, origin), dataset.files)
        (path / SHEET).write_bytes(self._sheet())
        return read_folder(path)

    def _save(self) -> None:
        trainer = self._trainer
        save_checkpoint(
            self._checkpoint, trainer.modules, trainer.optimizers, self.step, self._identity
        )
        write_atomically(self._folder / "samples" / f"{self.step:07}.png", self._sheet())

    def _sheet(self) -> bytes:
        rng = np.random.default_rng(self._recipe.seed)
        rows = rng.integers(len(self._dataset.images), size=_SHEET_COLUMNS * _SHEET_ROWS)
        by_labels = np.array(sorted(rows, key=lambda row: self._dataset.labels[row].tolist()))
        return encode_png(contact_sheet(self._draw(by_labels, rng), _SHEET_COLUMNS))

    def _draw(self, rows: np.ndarray, rng: np.random.Generator) -> Pixels:
        """New pictures, with the labels and conditions of these rows."""
        noise = torch.from_numpy(
            rng.standard_normal((len(rows), self._settings.noise_dim), np.float32)
        )
        noise = torch.cat([noise.to(self._device), self._trainer.codes(rows)], 1)
        labels = torch.from_numpy(self._dataset.labels[rows]).to(self._device)
        return to_pixels(self._trainer.generator(noise, labels))
