import numpy as np
import pytest
import torch

from pbig.errors import InvalidInputError
from pbig.models.catalog import Catalog
from pbig.models.folder_model import FolderModel
from pbig.models.perception.features import PerceptualFeatures
from pbig.runtime.settings import Settings
from pbig.training.dataset import prepare_dataset
from pbig.training.fidelity import frechet_distance, measure_fidelity
from pbig.training.recipe import TrainingRecipe
from pbig.training.run import TrainingRun
from tests.support.client import Session
from tests.support.launching import FORKED
from tests.support.processes import Up, operator, run_pbig


def train(folder, pictures, steps, seed=0):
    recipe = TrainingRecipe(name="squares", steps=steps, warmup_steps=2, seed=seed)
    dataset, _ = prepare_dataset(pictures, 32, folder / "data", "edges")
    run = TrainingRun(folder, dataset, recipe, torch.device("cpu"))
    run.train(lambda *_: None)
    return run.export("").version


def test_a_resumed_run_gives_the_same_model(pictures, tmp_path):
    (pictures / "metadata.csv").unlink()
    halfway = train(tmp_path / "resumed", pictures, 3)
    assert train(tmp_path / "resumed", pictures, 5) == train(tmp_path / "whole", pictures, 5)
    assert halfway != train(tmp_path / "whole", pictures, 5)


def test_another_run_does_not_resume_from_a_checkpoint(pictures, tmp_path):
    train(tmp_path, pictures, 1)
    with pytest.raises(InvalidInputError, match="other data or settings"):
        train(tmp_path, pictures, 2, seed=1)


def test_the_command_adds_a_model_that_learned_its_labels(pictures, tmp_path, random_resnet):
    options = ["--size", 32, "--steps", 42, "--warmup-steps", 40, "--threads", 1, "--no-embedding"]
    result = run_pbig(
        tmp_path, "train", pictures, "--name", "squares", *options, embedding_weights=random_resnet
    )
    assert result.returncode == 0, result.stderr
    assert "Fréchet distance" in result.stdout
    model = FolderModel(Catalog(Settings(home=tmp_path)).named("squares"))
    assert model.has_discriminator
    for colour, channel in (("red", 0), ("blue", 2)):
        latents = model.space.given({"colour": colour}).sample(16, np.random.default_rng(0))
        assert model.generate(latents).mean((0, 1, 2)).argmax() == channel


def test_a_worker_trains_a_vae_and_the_services_take_it(pictures, tmp_path, random_resnet):
    options = ["--network", "vae", "--size", 32, "--steps", 10, "--embedding-samples", 128]
    with (
        Up(tmp_path, embedding_weights=random_resnet, program=FORKED) as up,
        operator(up.ready().url) as http,
    ):
        result = run_pbig(tmp_path, "train", pictures, "--worker", *options, url=up.url)
        assert result.returncode == 0, result.stderr
        assert "added pictures" in result.stdout
        session = Session(http, model="pictures", condition={"colour": "red"})
        assert session.pixels(session.answer(0)["estimate"]["image"]).shape == (32, 32, 3)
        assert session.events("created")[0]["embedding"]
    assert not Catalog(Settings(home=tmp_path)).named("pictures").has_discriminator


def test_the_frechet_distance_between_known_gaussians():
    a = torch.randn(20_000, 3, dtype=torch.double, generator=torch.Generator().manual_seed(0))
    assert frechet_distance(a, a) == pytest.approx(0, abs=1e-9)
    assert frechet_distance(a, 3 * a + 2) == pytest.approx(3 * 2**2 + 3 * (3 - 1) ** 2, rel=0.03)


def test_a_few_far_modes_are_a_collapse(faces, random_resnet):
    real, others = np.split(faces.generate(faces.space.sample(64, np.random.default_rng(0))), 2)
    perceive = PerceptualFeatures(random_resnet, torch.device("cpu"))
    sound, collapsed = (
        measure_fidelity([real], [x], perceive) for x in (others, others[:8].repeat(4, 0))
    )
    assert ("collapse" in str(sound), "collapse" in str(collapsed)) == (False, True)
    assert collapsed.spread > 0.5


def test_copies_in_the_data_leave_the_diversity_meaningful(faces, random_resnet):
    real, drawn = np.split(faces.generate(faces.space.sample(48, np.random.default_rng(0))), [16])
    perceive = PerceptualFeatures(random_resnet, torch.device("cpu"))
    twice = measure_fidelity([real, real], [drawn], perceive)
    assert twice.gap == pytest.approx(measure_fidelity([real], [drawn[:16]], perceive).gap)
    assert 0.5 < twice.gap < 2
    one = measure_fidelity([real[:1].repeat(4, 0)], [drawn[:4]], perceive)
    assert (one.spread, one.gap, one.collapsed) == (None, None, False)
    assert "all alike" in str(one)
