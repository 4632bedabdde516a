"""A DCGAN read from its weights alone must draw what the module that saved them draws."""

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from torch import nn

import pbig
from pbig.errors import InvalidInputError
from pbig.models.runner import to_pixels
from tests.support import dcgans
from tests.support.dcgans import NOISE_DIM, UNUSUAL, USUAL, Conv, Norm, Stack, Up, block, trained
from tests.support.processes import CHECKOUT

SHARED = CHECKOUT.parent / "shared"
NOISE = torch.randn(3, NOISE_DIM, generator=torch.Generator().manual_seed(1))
NO_LABELS = torch.zeros(3, 0, dtype=torch.long)
needs_shared = pytest.mark.skipif(not SHARED.exists(), reason="../shared isn't there")


@torch.no_grad()
def assert_draws(imported, expected):
    drawn = imported.networks.generator(NOISE, NO_LABELS)
    torch.testing.assert_close(drawn, expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("name", USUAL | UNUSUAL)
def test_statistics_tell_the_layers(read, name):
    network = trained((USUAL | UNUSUAL)[name])
    imported = read(network.state_dict())
    assert_draws(imported, network(NOISE))
    assert "statistics fit a normal prior" in imported.origin


@pytest.mark.parametrize("name", USUAL)
def test_without_statistics_the_usual_layers_are_assumed_and_named(read, name):
    network = trained(USUAL[name], batches=0)
    imported = read(network.state_dict())
    assert_draws(imported, network(NOISE))
    assert "no batch-norm statistics confirm them. Assumed: a normal prior, ReLU" in imported.origin


@pytest.mark.parametrize("name", ["named", "nested", "upsampling", "two weightless layers"])
def test_safetensors_has_no_order(add, tmp_path, name):
    network = trained((USUAL | UNUSUAL)[name])
    save_file(network.state_dict(), path := tmp_path / "g.safetensors")
    expected = to_pixels(network(NOISE)).astype(int)
    assert np.abs(add(path).generate(NOISE.numpy()) - expected).max() <= 1


def test_statistics_tell_a_uniform_prior(read):
    state = trained(dcgans.example, lambda n: 2 * torch.rand(n, NOISE_DIM) - 1).state_dict()
    assert read(state).manifest.prior == "uniform"
    overruled = read(state, prior="normal")
    assert overruled.manifest.prior == "normal"
    assert "a uniform prior, unlike --prior" in overruled.origin


def test_a_last_sigmoid_is_given_as_the_range(read):
    network = trained(dcgans.example)
    assert "for a sigmoid, give --range 0,1" in read(network.state_dict()).origin
    network.main[-1] = nn.Sigmoid()
    assert_draws(read(network.state_dict(), range="0,1"), 2 * network(NOISE) - 1)


def test_rgba_is_laid_over_white_and_not_judged(read):
    network = trained(lambda: dcgans.example(colours=4))
    critic = Stack(Conv(4, 8, 4, 2, 1), nn.LeakyReLU(0.2), Conv(8, 1, 16))
    imported = read({"G": network.state_dict(), "D": critic.state_dict()})
    colours, alpha = (network(NOISE) / 2 + 0.5).split(3, 1)
    assert_draws(imported, 2 * (alpha * colours + 1 - alpha) - 1)
    assert "Left out the discriminator: it judges RGBA" in imported.origin


@pytest.mark.parametrize(
    "layers",
    [
        lambda: [
            *(Conv(3, 4, 5, 2, 2), dcgans.leaky(), nn.Dropout(), Conv(4, 6, 5, 2, 2), Norm(6)),
            *(dcgans.leaky(), nn.Flatten(), nn.Linear(6 * 64, 1)),
        ],
        lambda: [
            *(nn.utils.spectral_norm(Conv(3, 4, 3, 1, 1)), dcgans.leaky(), Conv(4, 6, 4, 2, 1)),
            *(dcgans.leaky(), Conv(6, 6, 4, 2, 1), dcgans.leaky(), Conv(6, 1, 8)),
        ],
    ],
)
def test_other_discriminators(add, layers):
    network, critic = trained(dcgans.example), nn.Sequential(*layers())
    critic(network(NOISE))
    model = add({"G": network.state_dict(), "D": critic.state_dict()})
    expected = critic.eval()(network(NOISE)).detach().flatten()
    np.testing.assert_allclose(model.discriminate(NOISE.numpy())[0], expected, atol=1e-4)


class Skipping(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = block(Up(NOISE_DIM, 8, 4)), block(Conv(8, 8, 3, 1, 1))
        self.third, self.last = block(Up(8, 8, 4, 2, 1)), Up(8, 3, 4, 2, 1)

    def forward(self, noise):
        maps = self.first(noise[:, :, None, None])
        return self.last(self.third(maps + self.second(maps))).tanh()


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (Skipping, "no DCGAN gives the statistics of its batch norm `third.1`"),
        (
            lambda: Stack(Up(NOISE_DIM, 8, 4), nn.GroupNorm(2, 8), nn.ReLU(), Up(8, 3, 4, 2, 1)),
            "`main.1` has no running statistics, so it could be a group",
        ),
        (
            lambda: Stack(Up(NOISE_DIM, 16, 4), nn.PixelShuffle(2), Up(4, 3, 4, 2, 1)),
            "don't lead one after another",
        ),
        (
            lambda: Stack(
                *(nn.Linear(NOISE_DIM, 128), nn.ReLU(), nn.Unflatten(1, (8, 4, 4))),
                *(Up(8, 8, 4, 2, 1), nn.ReLU(), Up(8, 3, 4, 2, 1), nn.Sigmoid()),
            ),
            "a VAE's decoder.*--range 0,1",
        ),
    ],
)
def test_what_cannot_be_read_is_refused_with_the_cause(read, make, cause):
    with pytest.raises(InvalidInputError, match=f"{cause}.*--class"):
        read(trained(make).state_dict())


def test_statistics_that_speak_against_the_usual_layout_are_reported(read):
    state = trained(dcgans.example).state_dict()
    state["main.4.running_var"] *= 30
    assert "the statistics of `main.4` speak against this reading" in read(state).origin


def test_a_folder_that_gives_only_channels_draws_as_before(tmp_path):
    network = trained(dcgans.example)
    save_file(network.state_dict(), tmp_path / "generator.safetensors")
    (tmp_path / "model.json").write_text(
        '{"format": 1, "name": "old", "noise_dim": 20, "image_size": 32, "architecture": '
        '{"kind": "dcgan", "generator_channels": [32, 16, 8, 3], "discriminator_channels": null, '
        '"label_embedding": null, "label_joins": "after", "discriminator_labels": null}}'
    )
    model = pbig.Model.load(tmp_path)
    torch.testing.assert_close(model.draw(NOISE, NO_LABELS), network(NOISE))


@needs_shared
def test_a_trained_gan_is_read_as_its_own_class_runs(add):
    code, folder = CHECKOUT / "examples/celeba.py", SHARED / "models"
    source, critic = folder / "celeba32-generator.pt", folder / "celeba32-discriminator.pt"
    read = add(source, discriminator=critic)
    own = add(
        source,
        generator_class=f"{code}:Generator",
        discriminator=critic,
        discriminator_class=f"{code}:Discriminator",
    )
    assert read.space == own.space
    latents = own.space.sample(4, np.random.default_rng(0))
    assert np.abs(read.generate(latents).astype(int) - own.generate(latents)).max() <= 1
    np.testing.assert_allclose(*(m.discriminate(latents)[0] for m in (read, own)), atol=1e-3)
