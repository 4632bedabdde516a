import numpy as np
import pytest
import torch

from pbig.errors import InvalidInputError
from pbig.models.catalog import Catalog
from pbig.models.folder import read_folder
from pbig.models.model import Model
from pbig.training.dataset import load_dataset
from pbig.training.gan import GanSettings
from pbig.training.run import Provenance, TrainingRun
from tests.support.processes import run_pbig


def train(folder, pictures, steps, seed=0):
    settings = GanSettings(warmup_steps=2, batch_size=4, seed=seed)
    run = TrainingRun(folder, load_dataset(pictures, 32), settings, torch.device("cpu"))
    list(run.advance(steps))
    return read_folder(run.export(Provenance("squares", "", "", ""))).version


def test_a_resumed_run_gives_the_same_model(pictures, tmp_path):
    (pictures / "metadata.csv").unlink()
    halfway = train(tmp_path / "resumed", pictures, 3)
    assert train(tmp_path / "resumed", pictures, 5) == train(tmp_path / "whole", pictures, 5)
    assert halfway != train(tmp_path / "whole", pictures, 5)


def test_another_run_does_not_resume_from_a_checkpoint(pictures, tmp_path):
    train(tmp_path, pictures, 1)
    with pytest.raises(InvalidInputError, match="other data or settings"):
        train(tmp_path, pictures, 2, seed=1)


def test_the_command_adds_a_model_that_learned_its_labels(pictures, tmp_path):
    options = ["--size", 32, "--steps", 42, "--warmup-steps", 40, "--threads", 1, "--no-embedding"]
    result = run_pbig(tmp_path, "train", pictures, "--name", "squares", *options)
    assert result.returncode == 0, result.stderr
    model = Model(Catalog(tmp_path).named("squares"))
    assert model.folder.has_discriminator
    for colour, channel in (("red", 0), ("blue", 2)):
        latents = model.space.given({"colour": colour}).sample(16, np.random.default_rng(0))
        assert model.generate(latents).mean((0, 1, 2)).argmax() == channel
