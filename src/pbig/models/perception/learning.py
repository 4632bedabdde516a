"""Learns a model's perceptual embedding from its own samples. Nobody's answers are needed.

Each aspect's features are reduced by randomised principal component analysis (Halko, Martinsson
and Tropp, 2011), and a small network is regressed from the latents onto the components.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from pbig.errors import InvalidInputError
from pbig.models.model import Model
from pbig.models.perception.features import ASPECTS, PerceptualFeatures
from pbig.models.perception.recipe import EmbeddingRecipe
from pbig.runtime.progress import Report
from pbig.search.embedding import Embedding
from pbig.search.seeds import Stream
from pbig.search.space import Latents, SearchSpace

_DRAW_BATCH, _FIT_BATCH = 32, 256
_BASIS_SAMPLES = 4096
_HELD_OUT = 0.04
_DRAWING = 0.85  # About this share of the time goes on drawing and looking.
_OUTPUT_SCALE = 0.1  # About the size of a feature, so that training starts near it.


@dataclass(frozen=True)
class FittedEmbedding:
    embedding: Embedding
    explained: float  # R² of the features, on samples that it wasn't fitted to.


@torch.inference_mode(False)  # A notebook may have turned gradients off.
def learn_embedding(
    model: Model, perceive: PerceptualFeatures, recipe: EmbeddingRecipe, report: Report
) -> FittedEmbedding:
    rng = Stream.EMBEDDING.rng(recipe.seed)
    latents = model.space.sample(recipe.samples, rng)
    features, left_out = _look(model, perceive, latents, report)
    inputs = torch.from_numpy(latents).to(features.device)
    held = max(2, round(_HELD_OUT * recipe.samples))
    embedding = _fit(model.space, inputs[held:], features[held:], left_out[held:], recipe, report)

    weights = embedding.shares.repeat_interleave(torch.tensor(embedding.sizes))
    truth = features[:held].cpu()
    errors = embedding(inputs[:held].cpu())[:, : len(weights)] - truth
    return FittedEmbedding(
        embedding, 1 - float(errors.square().mean(0) @ weights / (truth.var(0) @ weights))
    )


class _Basis:
    """One aspect's principal components, scaled so that random pictures are 1 apart."""

    def __init__(self, samples: Tensor, size: int) -> None:
        self._mean = samples.mean(0)
        centred = samples - self._mean
        spread = (2 * centred.square().sum(1).mean()).sqrt()
        # An aspect that never varies, such as the colour of grey pictures, stays at zero.
        self.varies = bool(spread > 1e-4)
        self._scale = 1 / spread if self.varies else 0
        with torch.random.fork_rng([]):
            torch.manual_seed(0)
            axes = torch.svd_lowrank(centred.cpu(), size + 16, niter=3)[2][:, :size]
        self._axes = axes.to(samples.device)

    def __call__(self, samples: Tensor) -> tuple[Tensor, Tensor]:
        """The components [n, size], and the squared length of the rest [n]."""
        centred = (samples - self._mean) * self._scale
        components = centred @ self._axes
        return components, (centred.square().sum(1) - components.square().sum(1)).clamp_min(0)


def _look(
    model: Model, perceive: PerceptualFeatures, latents: Latents, report: Report
) -> tuple[Tensor, Tensor]:
    """The samples' features [n, features], and what those leave out [n, aspects]."""
    bases: list[_Basis] = []
    features, left_out = [], []
    for chunk in range(0, len(latents), _BASIS_SAMPLES):
        seen = []
        for start in range(chunk, min(chunk + _BASIS_SAMPLES, len(latents)), _DRAW_BATCH):
            report(_DRAWING * start / len(latents), "looking at samples")
            seen.append(perceive(model.generate(latents[start : start + _DRAW_BATCH])))
        aspects = [torch.cat(batches) for batches in zip(*seen, strict=True)]
        bases = bases or [_Basis(x, a.size) for x, a in zip(aspects, ASPECTS.values(), strict=True)]
        if not any(basis.varies for basis in bases):
            raise InvalidInputError("all of this model's pictures look the same")
        kept, rest = zip(*(basis(x) for basis, x in zip(bases, aspects, strict=True)), strict=True)
        features.append(torch.cat(kept, 1))
        left_out.append(torch.stack(rest, 1))
    return torch.cat(features), torch.cat(left_out)


def _fit(
    space: SearchSpace,
    latents: Tensor,
    features: Tensor,
    left_out: Tensor,
    recipe: EmbeddingRecipe,
    report: Report,
) -> Embedding:
    """A remainder is fitted to what the components leave out, plus the network's own error."""
    device, rng = features.device, Stream.EMBEDDING.rng(recipe.seed, 1)
    sizes = [aspect.size for aspect in ASPECTS.values()]
    shares = torch.tensor([aspect.share for aspect in ASPECTS.values()], device=device)
    members = torch.eye(len(sizes)).repeat_interleave(torch.tensor(sizes), 0).to(device)
    layers = _initial_layers([space.dim, *recipe.hidden, sum(sizes) + len(sizes)], rng, device)
    network = Embedding(layers, sizes, shares)
    # Trained on inputs and outputs of about unit size. Both scales are folded in at the end.
    scale = torch.full((space.dim,), 3.0, device=device)
    scale[: space.noise_dim] = 1 / space.deviation
    offset = torch.cat([torch.zeros(sum(sizes)), torch.full((len(sizes),), 0.4)]).to(device)

    steps = max(recipe.epochs * len(latents) // _FIT_BATCH, 20)
    parameters = [parameter for layer in layers for parameter in layer]
    optimizer = torch.optim.AdamW(parameters, weight_decay=recipe.weight_decay, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 4e-3, steps, pct_start=0.1)
    for step in range(steps):
        report(_DRAWING + (1 - _DRAWING) * step / steps, "fitting the embedding")
        batch = torch.from_numpy(rng.integers(len(latents), size=_FIT_BATCH)).to(device)
        outputs = _OUTPUT_SCALE * network(latents[batch] * scale) + offset
        predicted, remainders = outputs.split([sum(sizes), len(sizes)], 1)
        errors = (predicted - features[batch]).square() @ members
        missed = (errors.detach() + left_out[batch]).sqrt()
        ((errors + F.mse_loss(remainders, missed, reduction="none")) @ shares).mean().backward()
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()

    with torch.no_grad():
        layers[0][0].mul_(scale)
        layers[-1][0].mul_(_OUTPUT_SCALE)
        layers[-1][1].mul_(_OUTPUT_SCALE).add_(offset)
    return Embedding([(w.detach().cpu(), b.detach().cpu()) for w, b in layers], sizes, shares.cpu())


def _initial_layers(
    widths: Sequence[int], rng: np.random.Generator, device: torch.device
) -> list[tuple[Tensor, Tensor]]:
    def uniform(inputs: int, *shape: int) -> Tensor:
        values = rng.uniform(-1, 1, shape) / inputs**0.5
        return torch.tensor(values, dtype=torch.float32, device=device, requires_grad=True)

    return [(uniform(a, b, a), uniform(a, b)) for a, b in pairwise(widths)]
