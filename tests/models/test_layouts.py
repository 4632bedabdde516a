"""StackGAN++ and StyleGAN2, against outputs recorded from their authors' own code."""

import argparse
import re

import numpy as np
import pytest
import torch

from pbig.errors import InvalidInputError
from pbig.models.networks.stylegan2 import Mapping
from pbig.models.weights import read_networks
from pbig.runtime.compute import CPU
from tests.support.checkpoints import glimpse, inputs, reference

NO_LABELS = torch.zeros(1, 0, dtype=torch.long)


def test_stackgan_draws_and_judges_as_the_original(add):
    generator, critic, recorded = reference("stackgan")
    model = add({"G": {f"module.{k}": v for k, v in generator.items()}, "D": critic})
    assert (model.manifest.image_size, model.space.noise_dim, model.space.code_dim) == (
        256,
        10,
        4,
    )
    latent = np.concatenate([inputs(6)[0], model.encode(inputs(12)[0].numpy())])[None]
    assert glimpse(model.draw(torch.tensor(latent), NO_LABELS)) == pytest.approx(
        recorded["pixels"], abs=1e-4
    )
    assert model.discriminate(latent)[0] == pytest.approx([recorded["score"]], abs=1e-3)


@pytest.fixture
def stylegan2():
    generator, critic, recorded = reference("stylegan2")
    mapping = Mapping(20, 3).requires_grad_(False)
    mapping.load_state_dict({k[6:]: v for k, v in generator.items() if k.startswith("style.")})
    live = {name: 2 * tensor for name, tensor in generator.items()}
    return (
        {"g": live, "g_ema": generator, "d": critic, "args": argparse.Namespace()},
        mapping,
        recorded,
    )


def test_stylegan2_draws_and_judges_as_the_original(add, stylegan2):
    checkpoint, mapping, recorded = stylegan2
    networks = read_networks(add(checkpoint).folder, CPU)
    images = networks.generator.draw(mapping(inputs(20)))
    assert glimpse(images) == pytest.approx(recorded["pixels"], abs=1e-3)
    networks.discriminator.spread.fill_(1e-4)  # What the original computes for a lone picture.
    assert float(networks.discriminator(images, NO_LABELS, NO_LABELS)) == pytest.approx(
        recorded["score"], abs=1e-3
    )


@pytest.mark.parametrize(("options", "share"), [({}, 0.7), ({"truncation": 1}, 1)])
def test_a_standard_normal_becomes_a_truncated_w(add, stylegan2, options, share):
    checkpoint, mapping, _ = stylegan2
    unwhiten = read_networks(add(checkpoint, **options).folder, CPU).generator.unwhiten
    styles = mapping(torch.randn(50_000, 20, generator=torch.Generator().manual_seed(1)))
    expected, scale = share**2 * styles.T.cov(), float(styles.var(0).max())
    torch.testing.assert_close(
        unwhiten.weight @ unwhiten.weight.T, expected, atol=0.1 * scale, rtol=0
    )
    torch.testing.assert_close(unwhiten.bias, styles.mean(0), atol=0.05 * scale**0.5, rtol=0)
    assert (unwhiten.weight.norm(dim=0).diff() <= 0).all()


def test_a_converted_stylegan2_has_its_own_centre(add, stylegan2):
    model = add({"g_ema": stylegan2[0]["g_ema"], "latent_avg": torch.ones(20)}, noise_dim=5)
    assert (model.space.noise_dim, model.has_discriminator) == (5, False)
    assert read_networks(model.folder, CPU).generator.unwhiten.bias.tolist() == [1] * 20


@pytest.mark.parametrize("name", ["stackgan", "stylegan2"])
def test_a_wrong_file_names_the_cause(add, name):
    generator, critic, _ = reference(name)
    with pytest.raises(InvalidInputError, match="a discriminator, but no generator"):
        add(critic)
    used = [
        k for k in generator if k.endswith("weight") and not k.startswith(("img_net1", "img_net2"))
    ]
    for key in used[:: len(used) // 8]:
        with pytest.raises(InvalidInputError, match="doesn't fit"):
            add({k: v for k, v in generator.items() if k != key})
        with pytest.raises(InvalidInputError, match="NaN"):
            add(generator | {key: generator[key] * torch.nan})


@pytest.mark.parametrize("kept", [[1], [0, 1, 2, 1]])
def test_a_grey_or_rgba_stylegan2_draws_those_channels_of_an_rgb_one(add, stylegan2, kept):
    colour, critic = stylegan2[0]["g_ema"], stylegan2[0]["d"]
    heads = [k for k in colour if re.fullmatch(r"to_rgb.*(\d\.bias|conv\.weight)", k)]
    model = add(
        {
            "g_ema": colour | {name: colour[name][:, kept] for name in heads},
            "d": critic | {"convs.0.0.weight": critic["convs.0.0.weight"][:, kept]},
        }
    )
    expected = add(colour).draw(inputs(20), NO_LABELS)[:, kept]
    if len(kept) == 4:
        colours, alpha = expected.clamp(-1, 1).split(3, 1)
        expected = torch.lerp(torch.ones(()), colours, alpha / 2 + 0.5)
    torch.testing.assert_close(model.draw(inputs(20), NO_LABELS), expected, atol=1e-4, rtol=0)
    assert model.has_discriminator == (len(kept) == 1)
