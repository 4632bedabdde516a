"""`pbig models add` for DCGANs, against networks written as PyTorch's example lays them out."""

import argparse
from datetime import date

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import save_file
from torch import nn

from pbig.errors import InvalidInputError
from pbig.models.catalog import Catalog
from pbig.models.folder_model import FolderModel
from pbig.models.runner import to_pixels
from pbig.runtime.settings import Settings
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


def discriminator(channels=3):
    return network(
        *(nn.Conv2d(channels, 4, 4, 2, 1, bias=False), nn.LeakyReLU(0.2)),
        *(nn.Conv2d(4, 6, 4, 2, 1, bias=False), nn.BatchNorm2d(6), nn.LeakyReLU(0.2)),
        nn.Conv2d(6, 1, 4, bias=False),
    )


G, D = generator().state_dict(), discriminator().state_dict()
LATENTS = np.random.default_rng(0).standard_normal((3, 7), np.float32)


def assert_draws_as(model, reference):
    expected = 127.5 * (reference.main(torch.tensor(LATENTS)[:, :, None, None]) + 1)
    assert model.generate(LATENTS).shape == (3, 16, 16, 3)
    assert np.abs(model.generate(LATENTS) - expected.permute(0, 2, 3, 1).numpy()).max() < 0.51


@pytest.mark.parametrize(
    "content",
    [
        G,
        {"epoch": 3, "netG_state_dict": G, "options": argparse.Namespace(rate=0.1)},
        {"nets": {"g": {f"module.{name}": tensor for name, tensor in G.items()}}},
        {name: tensor for name, tensor in G.items() if "num_batches" not in name},
    ],
)
def test_the_ways_that_a_generator_is_saved(add, content):
    model = add(content)
    assert_draws_as(model, generator())
    assert not model.has_discriminator


def test_a_greyscale_generator(add):
    assert_draws_as(add(generator(1).state_dict()), generator(1))


def test_a_discriminator_in_the_same_file(add):
    scores, _ = add({"D": D, "G": G}).discriminate(LATENTS)
    expected = discriminator().main(generator().main(torch.tensor(LATENTS)[:, :, None, None]))
    np.testing.assert_allclose(scores, expected.flatten(), atol=1e-5)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (D, "holds a discriminator, but no generator"),
        ({"fc.weight": torch.zeros(2, 2)}, "holds no DCGAN, StackGAN"),
        ([1, 2], "holds no DCGAN, StackGAN"),
        ({"a": G, "b": generator(1).state_dict()}, "give --key as one of .*: a, b"),
        ({k: v for k, v in G.items() if k != "main.1.bias"}, "Missing.*main.1.bias"),
        (G | {"main.3.weight": G["main.3.weight"] * torch.nan}, "main.3.weight has .* NaN"),
        ({"G": G, "began": date(2020, 1, 1)}, "more than tensors.*--trust"),
    ],
)
def test_a_wrong_file_names_the_cause(add, content, cause):
    with pytest.raises(InvalidInputError, match=cause):
        add(content)


@pytest.mark.parametrize("length", [0, 3, 2000])
def test_a_file_that_is_cut_short(add, tmp_path, length):
    torch.save(G, path := tmp_path / "net.pt")
    path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(InvalidInputError, match="isn't a checkpoint"):
        add(path)


EMBEDDING = torch.linspace(-1, 1, 21).view(3, 7)


@pytest.mark.parametrize(
    ("more", "options", "joined"),
    [
        ({}, {}, lambda z: torch.cat([z[:4], torch.eye(3)[2]])),
        ({}, {"labels_first": True}, lambda z: torch.cat([torch.eye(3)[2], z[:4]])),
        ({"emb.weight": EMBEDDING[:, :2]}, {}, lambda z: torch.cat([z[:5], EMBEDDING[2, :2]])),
        ({"label_emb.weight": EMBEDDING}, {}, lambda z: z[:7] * EMBEDDING[2]),
    ],
)
def test_the_ways_that_a_label_joins_the_noise(add, more, options, joined):
    model = add(G | more, labels="pet=cat, dog,eel", **options)
    latent = model.space.given({"pet": "eel"}).sample(1, np.random.default_rng(0))
    expected = generator().main(joined(torch.tensor(latent[0]))[None, :, None, None])
    assert np.abs(model.generate(latent) - to_pixels(expected).astype(int)).max() <= 1


def test_a_discriminator_that_takes_the_label(add):
    critic = discriminator(3 + 2)
    content = {"G": G, "D": critic.state_dict()}
    with pytest.raises(InvalidInputError, match="one of 2 labels: name them"):
        add(content)
    with pytest.raises(InvalidInputError, match="takes 2 labels, and --labels has 3"):
        add(content, labels="a,b,c")
    latent = np.array([[1, 2, 3, -1, -2, 0, 1]], np.float32)
    images = generator().main(torch.tensor(latent)[:, :, None, None])
    expected = critic.main(torch.cat([images, images[:, :1] * 0, images[:, :1] * 0 + 1], 1))
    np.testing.assert_allclose(
        add(content, labels="a,b").discriminate(latent)[0], expected.flatten(), atol=1e-5
    )


def test_an_option_that_would_be_ignored_is_refused(add):
    with pytest.raises(InvalidInputError, match="a DCGAN takes no --truncation"):
        add(G, truncation=0.5)


def test_the_command(tmp_path):
    save_file(G, tmp_path / "g.safetensors")
    torch.save(D, tmp_path / "d.pth")
    options = ["--discriminator", "d.pth", "--prior", "uniform", "--no-embedding"]
    result = run_pbig(tmp_path, "models", "add", "mine", "g.safetensors", *options)
    assert result.returncode == 0, result.stderr
    model = FolderModel(Catalog(Settings(home=tmp_path)).named("mine"))
    assert_draws_as(model, generator())
    assert (model.space.prior, model.has_discriminator) == ("uniform", True)
    assert "16×16, from 7 uniform values, a discriminator" in result.stdout
    assert Image.open(result.stdout.split("samples: ")[1].splitlines()[0]).size == (8 * 16, 4 * 16)

    torch.save(G | {"main.0.weight": G["main.0.weight"] * 0}, tmp_path / "dead.pt")
    before = sorted(tmp_path.glob("*/**/*"))
    assert "pictures are the same" in run_pbig(tmp_path, "models", "add", "dead", "dead.pt").stderr
    assert sorted(tmp_path.glob("*/**/*")) == before
