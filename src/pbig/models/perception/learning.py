"""Learns a model's perceptual embedding from its own samples. Nobody's answers are needed.

The features of each aspect and each part are reduced to their principal components, and a small
network is regressed from the latents onto those.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, pairwise

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from pbig.errors import InvalidInputError
from pbig.models.model import Model
from pbig.models.perception.components import Components
from pbig.models.perception.features import ASPECTS, PART_TERMS, Maps, PerceptualFeatures
from pbig.models.perception.recipe import EmbeddingRecipe
from pbig.models.perception.segmentation import find_parts
from pbig.runtime.progress import Report
from pbig.search.embedding import Embedding
from pbig.search.parts import Parts
from pbig.search.seeds import Stream
from pbig.search.space import Latents, SearchSpace

_DRAW_BATCH, _FIT_BATCH = 32, 256
_BASIS_SAMPLES, _CHUNK = 2048, 128
# How many principal components are kept.
_SIZES, _PART_SIZE = {"colour": 20, "shape": 32, "content": 36, "texture": 16}, 28
# The parts' share of the whole picture's distance, so that a person can care most about one.
_PARTS_SHARE = 0.25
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
    seen = _look(model, perceive, latents, report)
    inputs = torch.from_numpy(latents).to(seen.features.device)
    held = max(2, round(_HELD_OUT * recipe.samples))
    embedding = _fit(model.space, inputs, seen, held, recipe, report)

    weights = embedding.shares.repeat_interleave(torch.tensor(embedding.sizes))
    truth = seen.features[:held].cpu()
    errors = embedding(inputs[:held].cpu())[:, : len(weights)] - truth
    return FittedEmbedding(
        embedding, 1 - float(errors.square().mean(0) @ weights / (truth.var(0) @ weights))
    )


@dataclass(frozen=True)
class _Seen:
    """The samples' features in each aspect: those of the whole picture, then one for each part."""

    features: Tensor  # [n, features]
    left_out: Tensor  # [n, aspects]: the squared length of what the features leave out
    sizes: list[int]
    parts: Parts

    @property
    def shares(self) -> Tensor:
        whole = [sum(term.share for term in terms) for terms in ASPECTS.values()]
        parts = [_PARTS_SHARE / len(self.parts)] * len(self.parts)
        return torch.tensor([(1 - _PARTS_SHARE) * share for share in whole] + parts)


def _look(model: Model, perceive: PerceptualFeatures, latents: Latents, report: Report) -> _Seen:
    def maps(first: int, count: int) -> Maps:
        batches = []
        for start in range(first, min(first + count, len(latents)), _DRAW_BATCH):
            report(_DRAWING * start / len(latents), "looking at samples")
            batches.append(perceive(model.generate(latents[start : start + _DRAW_BATCH])))
        return {layer: torch.cat([batch[layer] for batch in batches]) for layer in batches[0]}

    samples = maps(0, _BASIS_SAMPLES)
    aspects = [Components(samples, terms, _SIZES[name]) for name, terms in ASPECTS.items()]
    if not any(aspect.varies for aspect in aspects):
        raise InvalidInputError("all of this model's pictures look the same")
    parts = model.parts or find_parts(samples)
    aspects += [Components(samples, PART_TERMS, _PART_SIZE, part.boxes) for part in parts]

    features, left_out = [], []
    later = (maps(first, _CHUNK) for first in range(_BASIS_SAMPLES, len(latents), _CHUNK))
    for chunk in chain([samples], later):
        kept, rest = zip(*(aspect(chunk) for aspect in aspects), strict=True)
        features.append(torch.cat(kept, 1))
        left_out.append(torch.stack(rest, 1))
    return _Seen(torch.cat(features), torch.cat(left_out), [x.shape[1] for x in kept], parts)


def _fit(
    space: SearchSpace,
    latents: Tensor,
    seen: _Seen,
    held: int,
    recipe: EmbeddingRecipe,
    report: Report,
) -> Embedding:
    """Fits all but the first `held` samples.

    A remainder is fitted to what the components leave out, plus the network's own error.
    """
    features, left_out, sizes = seen.features, seen.left_out, seen.sizes
    device, rng = features.device, Stream.EMBEDDING.rng(recipe.seed, 1)
    shares = seen.shares.to(device)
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
        batch = torch.from_numpy(rng.integers(held, len(latents), size=_FIT_BATCH)).to(device)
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
    layers = [(weight.detach().cpu(), bias.detach().cpu()) for weight, bias in layers]
    return Embedding(layers, sizes, shares.cpu(), seen.parts)


def _initial_layers(
    widths: Sequence[int], rng: np.random.Generator, device: torch.device
) -> list[tuple[Tensor, Tensor]]:
    def uniform(inputs: int, *shape: int) -> Tensor:
        values = rng.uniform(-1, 1, shape) / inputs**0.5
        return torch.tensor(values, dtype=torch.float32, device=device, requires_grad=True)

    return [(uniform(a, b, a), uniform(a, b)) for a, b in pairwise(widths)]
