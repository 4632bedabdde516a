"""`pbig models add` for DCGANs, against networks written as PyTorch's example lays them out."""

import argparse

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from torch import nn

from pbig.errors import InvalidInputError
from pbig.models.catalog import Catalog
from pbig.models.folder import read_folder
from pbig.models.importing import import_dcgan
from pbig.models.model import Model
from tests.support.processes import run_pbig


def network(*layers):
    torch.manual_seed(0)
    made = nn.ModuleDict({"main": nn.Sequential(*layers)}).eval().requires_grad_(False)
    for name, tensor in made.state_dict().items():
        if tensor.is_floating_point():
            tensor.uniform_(*((0.5, 1.5) if "var" in name else (-0.4, 0.4)))
    return made


def generator(colours=3):
    return network(
        nn.ConvTranspose2d(7, 12, 4, bias=False),
        *(nn.BatchNorm2d(12), nn.ReLU(), nn.ConvTranspose2d(12, 5, 4, 2, 1, bias=False)),
        *(nn.BatchNorm2d(5), nn.ReLU(), nn.ConvTranspose2d(5, colours, 4, 2, 1, bias=False)),
        nn.Tanh(),
    )


def discriminator():
    return network(
        *(nn.Conv2d(3, 4, 4, 2, 1, bias=False), nn.LeakyReLU(0.2)),
        *(nn.Conv2d(4, 6, 4, 2, 1, bias=False), nn.BatchNorm2d(6), nn.LeakyReLU(0.2)),
        nn.Conv2d(6, 1, 4, bias=False),
    )


G, D = generator().state_dict(), discriminator().state_dict()
LATENTS = np.random.default_rng(0).standard_normal((3, 7), np.float32)


def load(tmp_path, content, **options):
    torch.save(content, tmp_path / "net.pt")
    import_dcgan(tmp_path / "model", "net", tmp_path / "net.pt", **options)
    return Model(read_folder(tmp_path / "model"))


def assert_draws_as(model, reference):
    expected = 127.5 * (reference.main(torch.tensor(LATENTS)[:, :, None, None]) + 1)
    assert model.generate(LATENTS).shape == (3, 16, 16, 3)
    assert np.abs(model.generate(LATENTS) - expected.permute(0, 2, 3, 1).numpy()).max() < 0.51


@pytest.mark.parametrize(
    "content",
    [
        G,
        {"epoch": 3, "netG_state_dict": G},
        {"nets": {"g": {f"module.{name}": tensor for name, tensor in G.items()}}},
        {name: tensor for name, tensor in G.items() if "num_batches" not in name},
    ],
)
def test_the_ways_that_a_generator_is_saved(tmp_path, content):
    model = load(tmp_path, content)
    assert_draws_as(model, generator())
    assert not model.folder.has_discriminator


def test_a_greyscale_generator(tmp_path):
    assert_draws_as(load(tmp_path, generator(1).state_dict()), generator(1))


def test_a_discriminator_in_the_same_file(tmp_path):
    scores, _ = load(tmp_path, {"D": D, "G": G}).discriminate(LATENTS)
    expected = discriminator().main(generator().main(torch.tensor(LATENTS)[:, :, None, None]))
    np.testing.assert_allclose(scores, expected.flatten(), atol=1e-5)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (D, "holds a discriminator, but no generator"),
        ({"fc.weight": torch.zeros(2, 2)}, "holds no DCGAN generator"),
        ([1, 2], "holds no DCGAN generator"),
        ({"G": G, "G_ema": G}, "give --key as one of .*: G, G_ema"),
        ({k: v for k, v in G.items() if k != "main.1.bias"}, "Missing.*main.1.bias"),
        (G | {"main.3.weight": G["main.3.weight"] * torch.nan}, "main.3.weight has .* NaN"),
        ({"G": G, "options": argparse.Namespace()}, "more than tensors"),
    ],
)
def test_a_wrong_file_names_the_cause(tmp_path, content, cause):
    with pytest.raises(InvalidInputError, match=cause):
        load(tmp_path, content)


@pytest.mark.parametrize("length", [0, 3, 2000])
def test_a_file_that_is_cut_short(tmp_path, length):
    torch.save(G, path := tmp_path / "net.pt")
    path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(InvalidInputError, match="isn't a checkpoint"):
        import_dcgan(tmp_path / "model", "net", path)


def test_the_command(tmp_path):
    save_file(G, tmp_path / "g.safetensors")
    torch.save(D, tmp_path / "d.pth")
    options = ["--discriminator", "d.pth", "--prior", "uniform", "--no-embedding"]
    result = run_pbig(tmp_path, "models", "add", "mine", "g.safetensors", *options)
    assert result.returncode == 0, result.stderr
    model = Model(Catalog(tmp_path).named("mine"))
    assert_draws_as(model, generator())
    assert (model.space.prior, model.folder.has_discriminator) == ("uniform", True)
