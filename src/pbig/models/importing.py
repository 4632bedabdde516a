"""Turns an outside checkpoint into a model folder."""

import re
from pathlib import Path
from typing import Literal

from torch import Tensor, nn

from pbig.errors import InvalidInputError
from pbig.models import dcgan
from pbig.models.card import model_card
from pbig.models.manifest import DcganArchitecture, Manifest
from pbig.models.state_dicts import StateDict, load_strictly, state_dicts
from pbig.models.weights import write_folder

_IMAGE_CHANNELS = (1, 3)


def import_dcgan(
    folder: Path,
    name: str,
    source: Path,
    *,
    key: str | None = None,
    discriminator_source: Path | None = None,
    prior: Literal["normal", "uniform"] = "normal",
    description: str = "",
    credit: str = "",
) -> None:
    """Takes a discriminator from its own file if one is given, or else from `source`."""
    found = state_dicts(source)
    state = _only_generator(source, found, key)
    kernels = _kernels(state)
    noise_dim, channels = kernels[0].shape[0], tuple(kernel.shape[1] for kernel in kernels)
    generator = _load(dcgan.Generator(noise_dim, channels), state, source)

    discriminator, critic_channels = None, None
    offered = state_dicts(discriminator_source) if discriminator_source else found
    for critic in filter(_is_discriminator, offered.values()):
        critic_channels = tuple(kernel.shape[1] for kernel in reversed(_kernels(critic)))
        if (len(critic_channels), critic_channels[-1]) != (len(channels), channels[-1]):
            raise InvalidInputError("the discriminator is for images of another size or depth")
        network = dcgan.Discriminator(critic_channels)
        discriminator = _load(network, critic, discriminator_source or source)
    if discriminator_source and discriminator is None:
        raise InvalidInputError(f"{discriminator_source} holds no DCGAN discriminator")

    manifest = Manifest(
        name=name,
        description=description,
        credit=credit,
        architecture=DcganArchitecture(
            generator_channels=channels, discriminator_channels=critic_channels
        ),
        prior=prior,
        noise_dim=noise_dim,
        image_size=2 ** (len(channels) + 1),
    )
    card = model_card(manifest, f"A DCGAN, read from `{source.name}`.")
    write_folder(folder, manifest, generator, discriminator, card)


def _only_generator(source: Path, found: dict[str, StateDict], key: str | None) -> StateDict:
    generators = {name: state for name, state in found.items() if _is_generator(state)}
    if not generators:
        if any(map(_is_discriminator, found.values())):
            raise InvalidInputError(f"{source} holds a discriminator, but no generator")
        raise InvalidInputError(
            f"{source} holds no DCGAN generator: expected 4×4 transposed convolutions named "
            "main.0, main.3 and so on, that end in 1 or 3 channels"
        )
    if key is None and len(generators) == 1:
        return next(iter(generators.values()))
    if key not in generators:
        raise InvalidInputError(f"give --key as one of {source}'s: {', '.join(generators)}")
    return generators[key]


def _kernels(state: StateDict) -> list[Tensor]:
    numbered = {
        int(match[1]): tensor
        for name, tensor in state.items()
        if (match := re.fullmatch(r"main\.(\d+)\.weight", name)) and tensor.shape[2:] == (4, 4)
    }
    return [numbered[index] for index in sorted(numbered)]


def _is_discriminator(state: StateDict) -> bool:
    kernels = _kernels(state)
    return len(kernels) > 1 and kernels[-1].shape[0] == 1 and kernels[0].shape[1] in _IMAGE_CHANNELS


def _is_generator(state: StateDict) -> bool:
    kernels = _kernels(state)
    return len(kernels) > 1 and kernels[-1].shape[1] in _IMAGE_CHANNELS


def _load(network: nn.Module, state: StateDict, source: Path) -> nn.Module:
    load_strictly(network, state, f"{source} doesn't fit a DCGAN")
    if broken := [name for name, tensor in state.items() if not tensor.isfinite().all()]:
        raise InvalidInputError(f"{source}: {broken[0]} has weights that are NaN or infinite")
    return network
