"""`pbig.Model`: loading one, and making one from a callable."""

import json

import numpy as np
import pytest
import torch
from PIL import Image
from torch import nn

import pbig
from pbig.errors import InvalidInputError, NotFoundError
from pbig.models.catalog import Catalog
from pbig.models.folder import read_folder
from pbig.runtime.settings import Settings
from tests.support.conditioned import block, colour_of, is_left
from tests.support.processes import run_pbig


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch, random_resnet):
    monkeypatch.setenv("PBIG_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("PBIG_EMBEDDING_WEIGHTS", str(random_resnet))


def colours(noise):
    """A flat picture in [-1, 1], whose colour is the first three values."""
    return noise[:, :3, None, None].tanh().expand(-1, 3, 16, 16)


def as_bytes(noise):
    return (127.5 * colours(noise) + 127.5).round().byte().permute(0, 2, 3, 1).numpy()


def test_a_name_gets_its_current_version_and_embedding(tmp_path, faces, variant):
    model, catalog = pbig.Model.load("faces"), Catalog(Settings())
    assert (model.version, set(model.learned)) == (faces.version, {"embedding", "warm-start"})
    id = model.learned["embedding"].id
    catalog.learned_release("embedding", model.version).update(lambda r: r.rolling_back(id, ""))
    assert set(pbig.Model.load("faces").learned) == {"warm-start"}
    catalog.add("faces", read_folder(variant))
    assert pbig.Model.load("faces").version == read_folder(variant).version


def test_a_folder_loads_without_a_home_and_without_anothers_embedding(tmp_path, faces, variant):
    assert len(pbig.Model.load(str(faces.folder.path)).learned) == 2
    with pytest.warns(UserWarning, match="another model version"):
        model = pbig.Model.load(variant)
    assert (model.learned, len(pbig.Search(model).ask().images)) == ({}, 4)
    assert not (tmp_path / "home").exists()


def test_what_cannot_be_loaded_is_named(tmp_path, variant):
    with pytest.raises(NotFoundError, match="unknown model 'cats'; choose from: faces"):
        pbig.Model.load("cats")
    with pytest.raises(InvalidInputError, match="pbig models add"):
        pbig.Model.load(variant / "generator.safetensors")
    with pytest.raises(InvalidInputError, match=r"it has no model\.json"):
        pbig.Model.load(tmp_path)
    custom = {"kind": "custom", "generator": "generator.py:G", "output_range": "0,1"}
    manifest = json.loads((variant / "model.json").read_text()) | {"architecture": custom}
    (variant / "model.json").write_text(json.dumps(manifest))
    (variant / "generator.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(InvalidInputError, match="trust=True"):
        pbig.Model.load(variant)
    assert not (tmp_path / "ran").exists()


def test_samples_are_those_of_the_command(tmp_path):
    run_pbig(tmp_path, "sample", "faces", "--count", 2, "--seed", 3, "--condition", "hair=grey")
    images = pbig.Model.load("faces").sample(2, seed=3, condition={"hair": "grey"})
    written = [Image.open(file) for file in sorted((tmp_path / "samples").iterdir())]
    np.testing.assert_allclose(np.array(images, int), written, atol=1)


def test_a_text_and_a_picture_are_conditions(conditioned):
    by_text, by_picture = (pbig.Model.load(conditioned(kind).path) for kind in ("text", "image"))
    for colour, left in (("red", True), ("blue", False)):
        search = pbig.Search(by_text, seed=0, condition={"text": f"a {colour} block"})
        assert colour_of(np.asarray(search.estimate.image)) == colour
        (image,) = by_picture.sample(1, seed=0, condition={"image": block("black", left)})
        assert is_left(np.asarray(image)) == left


@pytest.mark.parametrize(
    ("generator", "output_range"),
    [
        (colours, None),
        (colours, (-1, 1)),
        (lambda z: colours(z) / 2 + 0.5, None),
        (lambda z: colours(z).double().numpy() / 2 + 0.5, "0,1"),
        (lambda z: 2 * colours(z).atanh(), "logits"),
        (lambda z: (z, {"images": colours(z)}), None),
        (as_bytes, None),
        (lambda z: list(as_bytes(z)), None),
        (lambda z: list(colours(z)), None),
        (lambda z: [Image.fromarray(pixels) for pixels in as_bytes(z)], None),
        (lambda z: colours(z.mul_(2) / 2), None),
    ],
)
def test_any_usual_output_gives_the_same_pictures(generator, output_range):
    model = pbig.Model.from_callable(generator, noise_dim=5, output_range=output_range)
    query = pbig.Search(model, seed=0).ask()
    expected = as_bytes(torch.tensor(query.latents))
    np.testing.assert_allclose(np.array(query.images, int), expected, atol=1)


def test_a_network_is_run_for_evaluation_and_left_as_it_was():
    layers = [nn.Linear(4, 64), nn.BatchNorm1d(64), nn.Dropout(), nn.Unflatten(1, (1, 8, 8))]
    network = nn.Sequential(*layers, nn.Tanh()).double()
    model = pbig.Model.from_callable(network, 4, prior="uniform", output_range=(-1, 1))
    assert model.sample(3, seed=0) == model.sample(3, seed=0)
    assert np.abs(pbig.Search(model).ask().latents).max() <= 1
    assert (network[2].training, int(network[1].num_batches_tracked)) == (True, 0)


@pytest.mark.parametrize(
    ("generator", "options", "cause"),
    [
        (lambda z: z, {}, r"the shape \[8, 5\], and not a batch"),
        (lambda z: colours(z)[0], {}, "not one picture for each"),
        (lambda z: colours(z)[:1], {}, "not one picture for each"),
        (lambda z: colours(z)[:, :2], {}, r"the shape \[8, 2, 16, 16\]"),
        (lambda z: None, {}, "no tensor"),
        (lambda z: colours(z) * np.nan, {}, "NaN"),
        (lambda z: colours(z) / 0, {}, "infinite"),
        (lambda z: colours(torch.randn_like(z)), {}, "another picture each time"),
        (lambda z: colours(z - z.mean(0)), {}, "depends on the others in its batch"),
        (lambda z: colours(0 * z), {}, "all of its pictures are the same"),
        (lambda z: 9 * colours(z), {}, "output_range"),
        (lambda z: z @ torch.ones(7, 7), {}, "fails when it is run.*cannot be multiplied"),
        (colours, {"output_range": (0, 1)}, "which isn't output_range 0,1"),
        (colours, {"output_range": (3, 4)}, "output_range must be"),
        (colours, {"prior": "gaussian"}, "prior must be"),
        (colours, {"noise_dim": 0}, "noise_dim must be"),
        ("faces", {}, "must be callable"),
    ],
)
def test_a_bad_callable_is_refused_with_its_cause(generator, options, cause):
    with pytest.raises(InvalidInputError, match=cause):
        pbig.Model.from_callable(generator, **{"noise_dim": 5} | options)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [(lambda x: x * np.nan, "NaN"), (lambda x: x[:, :, :8], r"shape is now \[3, 8, 16\]")],
)
def test_a_callable_that_fails_later_leaves_the_search_as_it_was(spoil, cause):
    faults = []
    model = pbig.Model.from_callable(lambda z: faults[0](colours(z)) if faults else colours(z), 5)
    search, healthy = pbig.Search(model, seed=0), pbig.Search(model, seed=0)
    for each in (search, healthy):
        each.tell(each.ask(), 1)
    faults.append(spoil)
    for failing in (search.ask, lambda: search.estimate):
        with pytest.raises(InvalidInputError, match=cause):
            failing()
    faults.clear()
    assert (search.answers, search.ask().images) == (1, healthy.ask().images)


def test_a_search_saved_on_one_callable_does_not_load_on_another(tmp_path):
    pbig.Search(pbig.Model.from_callable(colours, 5)).save(path := tmp_path / "search.json")
    assert pbig.Search.load(path, pbig.Model.from_callable(lambda z: colours(z), 5)).answers == 0
    with pytest.raises(InvalidInputError, match="another model"):
        pbig.Search.load(path, pbig.Model.from_callable(lambda z: colours(-z), 5))


def test_an_embedding_is_one_call_and_is_used_and_kept(tmp_path, capsys):
    model = pbig.Model.from_callable(colours, 12)
    with pytest.raises(InvalidInputError, match="call learn_embedding first"):
        model.save_embedding(path := tmp_path / "embedding.safetensors")
    bare = pbig.Search(model, seed=0).ask().images
    with torch.no_grad():
        assert model.learn_embedding(512) > 0.5
    assert "100/100" in capsys.readouterr().err
    model.save_embedding(path)
    (again := pbig.Model.from_callable(colours, 12)).load_embedding(path)
    learned, loaded = (pbig.Search(each, seed=0).ask().images for each in (model, again))
    assert learned == loaded != bare
    with pytest.raises(InvalidInputError, match="another model version"):
        pbig.Model.from_callable(colours, 13).load_embedding(path)
