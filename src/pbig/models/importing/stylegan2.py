"""Reads a StyleGAN2's shape from its weights, and whitens its W."""

import re
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn

from pbig.errors import InvalidInputError
from pbig.models.importing.options import (
    ALWAYS,
    JUDGES_RGBA,
    DiscriminatorError,
    Imported,
    Options,
    manifest_of,
)
from pbig.models.manifest import StyleGan2Architecture
from pbig.models.networks import stylegan2
from pbig.models.networks.foreign import COLOURS
from pbig.models.state_dicts import StateDict, load_strictly
from pbig.models.weights import build

NAME = "StyleGAN2"
TRUNCATION = 0.7
_SAMPLES = 16_384


def is_generator(state: StateDict) -> bool:
    return "input.input" in state or "to_rgb1.conv.weight" in state


def is_discriminator(state: StateDict) -> bool:
    return "final_linear.0.weight" in state


@torch.no_grad()
def convert(state: StateDict, critic: StateDict | None, options: Options) -> Imported:
    options.allow_only("a StyleGAN2", *ALWAYS, "key", "discriminator", "truncation", "noise_dim")
    state, critic = _without_filters(state), critic and _without_filters(critic)
    style_dim, truncation = state["style.1.weight"].shape[0], options.truncation or TRUNCATION
    layers = {n.removeprefix("style."): state.pop(n) for n in list(state) if n.startswith("style.")}
    mapping = stylegan2.Mapping(style_dim, max(int(name.split(".")[0]) for name in layers))
    load_strictly(mapping, layers, "`style` doesn't fit a StyleGAN2")
    whitening = unwhitening(mapping, style_dim, options, state.pop("latent_avg", None))

    channels = (state["input.input"].shape[1], *_counted(state, r"to_rgbs\.\d+\.conv\.weight", 2))
    colours, critic_channels = state["to_rgb1.conv.weight"].shape[1], None
    if colours not in COLOURS:
        raise InvalidInputError(f"its pictures have {colours} channels, and not 1, 3 or 4")
    if critic and colours == 4:
        raise DiscriminatorError(JUDGES_RGBA)
    if critic:
        wide = _counted(critic, r"convs\.\d+\.skip\.1\.weight", 0)
        critic_channels = (*reversed(wide), len(critic["convs.0.0.weight"]))
        if len(critic_channels) != len(channels):
            raise DiscriminatorError("it is for pictures of another size")
    architecture = StyleGan2Architecture(
        style_dim=style_dim,
        generator_channels=channels,
        discriminator_channels=critic_channels,
        truncation=truncation,
        colours=colours,
    )
    manifest = manifest_of(
        architecture=architecture, noise_dim=whitening.in_features, image_size=2 << len(channels)
    )
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        networks = build(manifest, Path())
        probes = torch.randn(4, manifest.noise_dim)  # As many as a group has in training.
    # Some checkpoints have no noise inputs stored, and then keep the seeded ones.
    noises = {k: v for k, v in networks.generator.state_dict().items() if k.startswith("noises.")}
    state = noises | state | whitening.state_dict(prefix="unwhiten.")
    load_strictly(networks.generator, state, "the generator doesn't fit a StyleGAN2")
    if critic and isinstance(judge := networks.discriminator, stylegan2.Discriminator):
        try:
            load_strictly(judge, critic | {"spread": judge.spread}, "it isn't a StyleGAN2's")
        except InvalidInputError as error:
            raise DiscriminatorError(str(error)) from error
        maps = [judge.convs(networks.generator(probe[None], None)) for probe in probes]
        judge.spread = judge.spread_of(torch.cat(maps))
    origin = f"A StyleGAN2, searched in whitened W truncated at {truncation}"
    return Imported(manifest, networks, origin)


@torch.no_grad()
def unwhitening(
    mapping: Callable[[Tensor], Tensor], dim: int, options: Options, centre: Tensor | None
) -> nn.Linear:
    """Takes a standard normal to W's mean and truncated covariance, widest axes first."""
    noise = torch.randn(_SAMPLES, dim, generator=torch.Generator().manual_seed(0))
    styles = torch.cat([mapping(part).double() for part in noise.split(1024)])
    if not styles.isfinite().all():
        raise InvalidInputError("its mapping network gives values that are NaN or infinite")
    if (kept := options.noise_dim or styles.shape[1]) > styles.shape[1]:
        raise InvalidInputError(f"--noise-dim can be at most W's {styles.shape[1]}")
    variances, axes = torch.linalg.eigh(styles.T.cov())
    layer = nn.Linear(kept, styles.shape[1])
    scaled = axes * variances.clamp_min(0).sqrt() * (options.truncation or TRUNCATION)
    layer.weight.copy_(scaled.flip(1)[:, :kept])
    layer.bias.copy_(styles.mean(0) if centre is None else centre.flatten()[: styles.shape[1]])
    return layer


def _counted(state: StateDict, pattern: str, axis: int) -> list[int]:
    """One size of each tensor that matches, in the order of the layers' numbers."""
    names = sorted(
        (n for n in state if re.fullmatch(pattern, n)), key=lambda n: int(n.split(".")[1])
    )
    return [state[name].shape[axis] for name in names]


def _without_filters(state: StateDict) -> StateDict:
    for name, taps in state.items():
        usual = taps.shape == (4, 4) and torch.allclose(taps.float() / taps.sum(), stylegan2.TAPS)
        if name.endswith(".kernel") and not usual:
            raise InvalidInputError(f"{name} isn't the usual blur of [1, 3, 3, 1]")
    return {name: tensor for name, tensor in state.items() if not name.endswith(".kernel")}
