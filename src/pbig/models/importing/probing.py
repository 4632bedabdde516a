"""Runs a network that we didn't write, to see what it draws."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pbig.errors import InvalidInputError
from pbig.models.importing.options import Options
from pbig.models.manifest import OutputRange
from pbig.models.networks.foreign import pictures_in
from pbig.models.outputs import read_range, require_finite, running
from pbig.search.space import Attribute, SearchSpace


@torch.no_grad()
def probe(
    draw: Callable[[Tensor, Tensor], Any],
    noise_dim: int | None,
    attributes: tuple[Attribute, ...],
    options: Options,
) -> tuple[OutputRange, dict[str, Any]]:
    """A network's output range, and the manifest's fields, from its pictures and the options."""
    if options.prior is None:
        raise InvalidInputError(
            "no file shows its noise's prior: give --prior normal, or uniform for [-1, 1]"
        )
    if (noise_dim := noise_dim or options.noise_dim) is None:
        raise InvalidInputError("give the length of its noise, with --noise-dim")
    if options.noise_dim not in (None, noise_dim):
        raise InvalidInputError(f"its noise has {noise_dim} values, not {options.noise_dim}")
    space = SearchSpace(prior=options.prior, noise_dim=noise_dim, attributes=attributes)
    latents = space.sample(16, np.random.default_rng(0))
    with running():
        output = draw(torch.tensor(latents[:, :noise_dim]), torch.from_numpy(space.labels(latents)))
    require_finite(images := pictures_in(output))
    fields = space.model_dump(include={"prior", "noise_dim", "attributes"})
    return read_range(images, options.range, "--range"), fields | {
        "image_size": max(images.shape[2:])
    }
