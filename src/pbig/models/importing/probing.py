"""Runs a network that we didn't write, to see what it draws."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pbig.errors import InvalidInputError
from pbig.models.importing.options import Options
from pbig.models.manifest import OutputRange
from pbig.models.networks.foreign import one_picture_each
from pbig.models.outputs import read_range, require_finite, running
from pbig.search.space import MAX_DIM, Attribute, Latents, SearchSpace

CHECK_INPUTS = "Check --noise-dim and --labels"
_PROBES, _LARGE_PROBES, _SMALL_SIDE = 16, 6, 64
Draw = Callable[[Tensor, Tensor], Any]


@torch.no_grad()
def probe(
    draw: Draw, noise_dim: int | None, attributes: tuple[Attribute, ...], options: Options
) -> tuple[OutputRange, dict[str, Any]]:
    """A network's output range, and the manifest's fields, from its pictures and the options."""
    space = space_of(noise_dim, attributes, options)
    latents = space.sample(_PROBES, np.random.default_rng(0))
    require_finite(images := drawn(draw, space, latents))
    fields = space.model_dump(include={"prior", "noise_dim", "attributes"})
    return read_range(images, options.range, "--range"), fields | {
        "image_size": max(images.shape[2:])
    }


def space_of(
    noise_dim: int | None, attributes: tuple[Attribute, ...], options: Options
) -> SearchSpace:
    """`noise_dim` is the length that the file shows, if it shows one."""
    needed = []
    if options.prior is None:
        needed.append("--prior normal, or --prior uniform for noise in [-1, 1]")
    if (noise_dim := noise_dim or options.noise_dim) is None:
        needed.append("--noise-dim as the noise's length")
    if options.prior is None or noise_dim is None:
        raise InvalidInputError(f"no file shows its noise: give {', and '.join(needed)}")
    if options.noise_dim not in (None, noise_dim):
        raise InvalidInputError(f"its noise has {noise_dim} values, not {options.noise_dim}")
    if noise_dim > MAX_DIM:
        raise InvalidInputError(f"its latent has {noise_dim} values, and the limit is {MAX_DIM}")
    return SearchSpace(prior=options.prior, noise_dim=noise_dim, attributes=attributes)


def inputs_for(space: SearchSpace, latents: Latents) -> tuple[Tensor, Tensor]:
    return torch.tensor(latents[:, : space.width]), torch.from_numpy(space.labels(latents))


def drawn(draw: Draw, space: SearchSpace, latents: Latents) -> Tensor:
    """The latents' pictures. To spare memory, large ones are drawn singly, and only a few."""

    def batch(latents: Latents) -> Tensor:
        with running(CHECK_INPUTS):
            return one_picture_each(draw(*inputs_for(space, latents)), len(latents))

    first = batch(latents[:1])
    if first[0, 0].numel() > _SMALL_SIDE**2:
        return torch.cat([first, *(batch(row[None]) for row in latents[1:_LARGE_PROBES])])
    return batch(latents)
