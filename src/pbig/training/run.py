"""One training run on disk: it resumes, writes sample sheets and ends as a model folder."""

import copy
import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from pbig.errors import PbigError
from pbig.models.card import model_card
from pbig.models.images import contact_sheet, encode_png
from pbig.models.manifest import Manifest
from pbig.models.model import to_pixels
from pbig.models.weights import write_folder
from pbig.training.checkpoint import load_checkpoint, save_checkpoint
from pbig.training.dataset import Dataset
from pbig.training.gan import GanSettings, GanTrainer

_SAVE_EVERY = 250
_SHEET_COLUMNS, _SHEET_ROWS = 10, 6


@dataclass(frozen=True)
class Provenance:
    """What the manifest and the model card say about a run."""

    name: str
    description: str
    credit: str
    command: str


class TrainingRun:
    def __init__(
        self, folder: Path, dataset: Dataset, settings: GanSettings, device: torch.device
    ) -> None:
        self._folder, self._dataset, self._settings = folder, dataset, settings
        self._device = device
        self._trainer = GanTrainer(dataset, settings, device)
        self._checkpoint = folder / "checkpoint.safetensors"
        digest = hashlib.sha256(repr((settings, dataset.attributes)).encode())
        digest.update(dataset.images.data)
        digest.update(dataset.labels.tobytes())
        self._identity = digest.hexdigest()
        self.step = 0
        (folder / "samples").mkdir(parents=True, exist_ok=True)
        if self._checkpoint.exists():
            self.step = load_checkpoint(
                self._checkpoint, self._trainer.modules, self._trainer.optimizers, self._identity
            )

    def advance(self, steps: int) -> Iterator[dict[str, float]]:
        """Trains until `steps` have been taken in all, and yields the losses of each."""
        while self.step < steps:
            losses = self._trainer.step(self.step)
            if not np.isfinite(list(losses.values())).all():
                raise PbigError(f"training diverged at step {self.step}: {losses}")
            self.step += 1
            if self.step % _SAVE_EVERY == 0 or self.step == steps:
                self._save()
            yield losses

    def export(self, about: Provenance) -> Path:
        """Writes the model folder, and returns its path."""
        manifest = Manifest(
            name=about.name,
            description=about.description,
            credit=about.credit,
            architecture=self._trainer.architecture,
            noise_dim=self._settings.noise_dim,
            image_size=self._dataset.images.shape[1],
            attributes=self._dataset.attributes,
        )
        origin = (
            f"Trained on {len(self._dataset.images):,} pictures:\n\n```sh\n{about.command}\n```"
        )
        adversarial = self.step > self._settings.warmup_steps
        # Half precision halves the size, and changes no pixel visibly.
        write_folder(
            self._folder / "model",
            manifest,
            copy.deepcopy(self._trainer.generator).half(),
            copy.deepcopy(self._trainer.discriminator()).half() if adversarial else None,
            model_card(manifest, origin),
        )
        return self._folder / "model"

    def _save(self) -> None:
        trainer = self._trainer
        save_checkpoint(
            self._checkpoint, trainer.modules, trainer.optimizers, self.step, self._identity
        )
        rng = np.random.default_rng(self._settings.seed)
        count = _SHEET_COLUMNS * _SHEET_ROWS
        noise = torch.from_numpy(rng.standard_normal((count, self._settings.noise_dim), np.float32))
        kinds = np.unique(self._dataset.labels, axis=0)
        labels = torch.from_numpy(kinds[np.arange(count) * len(kinds) // count])
        pixels = to_pixels(trainer.generator(noise.to(self._device), labels.to(self._device)))
        sheet = encode_png(contact_sheet(pixels, _SHEET_COLUMNS))
        (self._folder / "samples" / f"{self.step:07}.png").write_bytes(sheet)
