"""Two ways to predict features from latents: a small network, and for few samples a linear map.

Each gives the layers of an `Embedding`: the features, and then a remainder for each aspect.
"""

import time
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from pbig.models.perception.looking import Seen
from pbig.models.perception.recipe import EmbeddingRecipe
from pbig.runtime.progress import Report
from pbig.search.embedding import Embedding
from pbig.search.seeds import Stream
from pbig.search.space import SearchSpace

Layers = list[tuple[Tensor, Tensor]]

_BATCH, _FEWEST_STEPS = 256, 20
_OUTPUT_SCALE = 0.1  # About the size of a feature, so that training starts near it.
_MOST_LINEAR = 4096  # With more samples than this, the network does better.
_PENALTIES = torch.logspace(0, 5, 16).tolist()


def fit_network(
    space: SearchSpace, seen: Seen, recipe: EmbeddingRecipe, seconds: float, report: Report
) -> Layers:
    """A remainder is fitted to what the components leave out, plus the network's own error.

    If the steps would take more than `seconds`, some are skipped all along the schedule.
    """
    latents, features, left_out, sizes = seen.latents, seen.features, seen.left_out, seen.sizes
    device, rng = features.device, Stream.EMBEDDING.rng(recipe.seed, 1)
    shares, members = seen.shares, seen.members
    layers = _initial_layers([space.dim, *recipe.hidden, sum(sizes) + len(sizes)], rng, device)
    network = Embedding(layers, sizes, shares)
    # Trained on inputs and outputs of about unit size. Both scales are folded in at the end.
    scale = _input_scale(space, device)
    offset = torch.cat([torch.zeros(sum(sizes)), torch.full((len(sizes),), 0.4)]).to(device)

    steps = max(recipe.epochs * len(latents) // _BATCH, _FEWEST_STEPS)
    parameters = [parameter for layer in layers for parameter in layer]
    optimizer = torch.optim.AdamW(parameters, weight_decay=recipe.weight_decay, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 4e-3, steps, pct_start=0.1)
    began = time.monotonic()
    for step in range(steps):
        # It may lag by a tenth, so that a slow start alone costs no steps.
        if (time.monotonic() - began) / seconds < 0.1 + 0.9 * step / steps or not step:
            report(step / steps, "fitting the embedding")
            batch = torch.from_numpy(rng.integers(len(latents), size=_BATCH)).to(device)
            outputs = _OUTPUT_SCALE * network(latents[batch] * scale) + offset
            predicted, remainders = outputs.split([sum(sizes), len(sizes)], 1)
            errors = (predicted - features[batch]).square() @ members
            missed = (errors.detach() + left_out[batch]).sqrt()
            losses = errors + F.mse_loss(remainders, missed, reduction="none")
            (losses @ shares).mean().backward()
            optimizer.step()
            optimizer.zero_grad()
        schedule.step()

    with torch.no_grad():
        layers[0][0].mul_(scale)
        layers[-1][0].mul_(_OUTPUT_SCALE)
        layers[-1][1].mul_(_OUTPUT_SCALE).add_(offset)
    return [(weight.detach(), bias.detach()) for weight, bias in layers]


def fit_linear(space: SearchSpace, seen: Seen) -> Layers:
    """Ridge regression, with each aspect's penalty chosen by its leave-one-out error.

    That error needs no refit (Rifkin and Lippert, 2007). Every remainder is 1.
    """
    seen, scale = seen.rows(slice(_MOST_LINEAR)), _input_scale(space, seen.latents.device)
    centre, mean = seen.latents.mean(0), seen.features.mean(0)
    left, values, right = torch.linalg.svd((seen.latents - centre) * scale, full_matrices=False)
    targets, members = seen.features - mean, seen.members
    projected = left.T @ targets

    def errors(penalty: float) -> Tensor:
        kept = values**2 / (values**2 + penalty)
        leverage = 1 / len(left) + left.square() @ kept
        missed: Tensor = (targets - (left * kept) @ projected) / (1 - leverage[:, None])
        return missed.square().sum(0) @ members

    best = torch.stack([errors(penalty) for penalty in _PENALTIES]).argmin(0)
    penalties = members @ values.new_tensor(_PENALTIES)[best]
    weight = (projected.T * values / (values**2 + penalties[:, None])) @ right * scale
    aspects = len(seen.sizes)
    bias = F.pad(mean - weight @ centre, (0, aspects), value=1)
    return [(F.pad(weight, (0, 0, 0, aspects)), bias)]


def _input_scale(space: SearchSpace, device: torch.device) -> Tensor:
    scale = torch.full((space.dim,), 3.0, device=device)
    scale[: space.noise_dim] = 1 / space.deviation
    return scale


def _initial_layers(
    widths: Sequence[int], rng: np.random.Generator, device: torch.device
) -> Layers:
    def uniform(inputs: int, *shape: int) -> Tensor:
        values = rng.uniform(-1, 1, shape) / inputs**0.5
        return torch.tensor(values, dtype=torch.float32, device=device, requires_grad=True)

    return [(uniform(a, b, a), uniform(a, b)) for a, b in pairwise(widths)]
