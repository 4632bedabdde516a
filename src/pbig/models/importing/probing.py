"""Runs a network that we didn't write, to see what it draws."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pbig.errors import InvalidInputError, PbigError
from pbig.models.importing.options import Options
from pbig.models.manifest import Attribute, OutputRange
from pbig.models.networks.foreign import pictures_in
from pbig.search.space import SearchSpace

_BOUNDS: dict[OutputRange, tuple[float, float]] = {
    "0,1": (0, 1),
    "-1,1": (-1, 1),
    "0,255": (0, 255),
}


@contextmanager
def running() -> Iterator[None]:
    try:
        yield
    except PbigError:
        raise
    except Exception as error:
        raise InvalidInputError(f"the network fails when it is run: {error!r:.500}") from error


@torch.no_grad()
def probe(
    draw: Callable[[Tensor, Tensor], Any],
    noise_dim: int | None,
    attributes: tuple[Attribute, ...],
    options: Options,
) -> tuple[OutputRange, dict[str, Any]]:
    """Its output range, and the manifest's fields that its pictures and the options give."""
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
    images = pictures_in(output)
    if not images.isfinite().all():
        raise InvalidInputError("its pictures have values that are NaN or infinite")
    fields = space.model_dump(include={"prior", "noise_dim", "attributes"})
    return _range(images, options.range), fields | {"image_size": max(images.shape[2:])}


def _range(images: Tensor, given: OutputRange | None) -> OutputRange:
    """A network with no last activation overshoots a little, so the extremes don't count."""
    low, high = map(float, np.quantile(images.numpy(), [0.01, 0.99]))
    fitting = [
        name
        for name, (least, most) in _BOUNDS.items()
        if low >= least - 0.1 * (most - least) and high <= most + 0.1 * (most - least)
    ]
    seen = f"its pictures run from {low:.2f} to {high:.2f}"
    if given:
        if given not in (*fitting, "logits"):
            raise InvalidInputError(f"{seen}, which isn't --range {given}")
        return given
    if fitting and high - low > 0.4 * np.ptp(_BOUNDS[fitting[0]]):
        return fitting[0]
    raise InvalidInputError(f"{seen}. Say how to read that: --range=-1,1, 0,1, 0,255 or logits")
