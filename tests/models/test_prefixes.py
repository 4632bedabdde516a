"""A generator is found wherever training put it, and the right one of several is used."""

import pytest
import torch
from torch import nn

from pbig.errors import InvalidInputError
from tests.support import dcgans
from tests.support.checkpoints import reference
from tests.support.dcgans import NOISE_DIM, Conv, Stack, Up, trained

NOISE = torch.randn(2, NOISE_DIM, generator=torch.Generator().manual_seed(1))
LIVE, AVERAGE = trained(dcgans.example), trained(dcgans.example, seed=1)
G, EMA = LIVE.state_dict(), AVERAGE.state_dict()
D = Stack(Conv(3, 8, 4, 2, 1), nn.LeakyReLU(0.2), Conv(8, 1, 16)).state_dict()
# As an average that copied the parameters, and not the buffers.
STALE = dcgans.example().state_dict() | {
    name: 0.2 * weights for name, weights in AVERAGE.named_parameters()
}
CLASS = {"generator_class": "tests.support.dcgans:example", "prior": "normal"}
BY_CLASS = pytest.mark.parametrize("options", [{}, CLASS | {"noise_dim": NOISE_DIM}])


def under(prefix, state):
    return {f"{prefix}{name}": tensor for name, tensor in state.items()}


@torch.no_grad()
def assert_is(imported, network):
    drawn = imported.networks.generator(NOISE, torch.zeros(2, 0))
    torch.testing.assert_close(drawn, network(NOISE), atol=1e-4, rtol=0)


LIGHTNING = {
    "state_dict": under("generator.", G)
    | under("discriminator.", D)
    | {"validation_z": NOISE, "lpips.net.weight": torch.ones(4, 3, 3, 3)},
    "optimizer_states": [{"state": {0: {"step": torch.tensor(3), "exp_avg": G["main.0.weight"]}}}],
}


@BY_CLASS
@pytest.mark.parametrize(
    "content",
    [
        LIGHTNING,
        under("_orig_mod.module.", G),
        {name.replace("main.", "main._orig_mod."): tensor for name, tensor in G.items()},
        under("model.painter.", G) | under("model.judge.", D) | {"model.head.weight": NOISE[0]},
        under("module.", G) | {"n_averaged": torch.tensor(7)},
        [D, {"weights": under("G.", G)}],
    ],
)
def test_any_prefix_or_nesting(read, content, options):
    assert_is(read(content, **options), LIVE)


@pytest.mark.parametrize("key", ["generator", "generator.", "state_dict", "state_dict.generator"])
def test_the_discriminator_beside_it_is_found_with_any_spelling_of_the_key(read, key):
    imported = read(LIGHTNING, key=key)
    assert_is(imported, LIVE)
    assert torch.equal(imported.networks.discriminator.main[0].weight, D["main.0.weight"])


def test_a_stylegan2_under_a_prefix(read):
    generator, critic, _ = reference("stylegan2")
    imported = read({"state_dict": under("g_ema.module.", generator) | under("d.", critic)})
    assert imported.manifest == read({"g": generator, "d": critic}).manifest


@BY_CLASS
@pytest.mark.parametrize(
    ("content", "live"),
    [
        ({"netG": G, "netG_ema": EMA}, "netG"),
        (
            under("online_model.", G) | under("ema_model.", EMA) | {"step": NOISE[0, 0]},
            "online_model",
        ),
        (under("gen.", G) | under("ema.online_model.", G) | under("ema.ema_model.", EMA), "gen"),
    ],
)
def test_the_average_is_preferred_and_named(read, content, live, options):
    imported = read(content, **options)
    assert_is(imported, AVERAGE)
    assert "--key chooses another" in imported.origin
    assert_is(read(content, key=live, **options), LIVE)
    with pytest.raises(InvalidInputError, match=f"give --key as one of .*{live}"):
        read(content, key="other", **options)


@BY_CLASS
def test_an_average_that_cannot_serve_gives_way(read, options):
    imported = read({"g": G, "g_ema": STALE}, **options)
    assert_is(imported, LIVE)
    assert "Used `g`, as `g_ema` has no batch-norm statistics" in imported.origin
    imported = read(
        {"g": G, "g_ema": EMA | {"main.9.weight": EMA["main.9.weight"] / 500}}, **options
    )
    assert_is(imported, LIVE)
    assert "Used `g`, as the pictures of `g_ema` barely differ" in imported.origin
    with pytest.raises(
        InvalidInputError, match=r"barely differ.*no batch-norm statistics.*--key g$"
    ):
        read({"g": G, "g_ema": STALE}, key="g_ema", **options)


def test_some_layers_of_a_larger_network_are_not_taken_for_the_whole(read):
    branches = nn.ModuleDict({"noise": Up(9, 10, 1), "label": Up(5, 10, 1)}).state_dict()
    with pytest.raises(InvalidInputError, match=r"`main` .* may be parts of the same network"):
        read(G | branches)
    assert_is(read(G | branches, key="main"), LIVE)
