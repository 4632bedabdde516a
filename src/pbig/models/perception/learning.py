"""Learns a model's perceptual embedding from its own samples. Nobody's answers are needed.

The features of each aspect and each part are reduced to their principal components, and the latents
are regressed onto those. Held-out samples choose between a small network and a linear map, and set
the size of the remainders, which tell a search how far to trust the embedding.
"""

import time
from dataclasses import dataclass

import torch

from pbig.errors import InvalidInputError
from pbig.models.model import Model
from pbig.models.perception.features import PerceptualFeatures
from pbig.models.perception.looking import Seen, look
from pbig.models.perception.recipe import ENOUGH_SAMPLES, EmbeddingRecipe, require_learnable
from pbig.models.perception.record import SAMPLES_TENSOR
from pbig.models.perception.regression import Layers, fit_linear, fit_network
from pbig.models.settings import PretrainedSettings
from pbig.runtime.progress import Report
from pbig.search.embedding import Embedding, encode_embedding
from pbig.search.learned import LearnedArtifact
from pbig.search.seeds import Stream
from pbig.search.tensor_file import decode_tensors, encode_tensors

_DRAWING = 0.85  # About this share of the time goes on drawing and looking.
# With few samples and less than this, simulated searches did no better than on the latents alone.
_LEAST_EXPLAINED = 0.3


@dataclass(frozen=True)
class FittedEmbedding:
    embedding: Embedding
    explained: float  # R² of the features, on samples that it wasn't fitted to.
    samples: int

    def __str__(self) -> str:
        return (
            f"from {self.samples:,} samples, it explains {self.explained:.0%} of held-out features"
        )

    def artifact(self, model_version: str) -> LearnedArtifact:
        tensors = decode_tensors(encode_embedding(self.embedding, model_version), "sizes")
        tensors[SAMPLES_TENSOR] = torch.tensor(self.samples)
        return encode_tensors(tensors, "embedding", model_version)


def learn_with_resnet(
    model: Model, settings: PretrainedSettings, recipe: EmbeddingRecipe, report: Report
) -> FittedEmbedding:
    """Loads the features' network, unless the model takes no embedding, and learns one."""
    require_learnable(model.space, "embedding")
    perceive = PerceptualFeatures(settings.embedding_weights, model.device)
    return learn_embedding(model, perceive, recipe, report)


@torch.inference_mode(False)  # A notebook may have turned gradients off.
def learn_embedding(
    model: Model, perceive: PerceptualFeatures, recipe: EmbeddingRecipe, report: Report
) -> FittedEmbedding:
    """Refuses where the time budget gives too few samples to improve on the latents alone."""
    began, budget, space = time.monotonic(), recipe.budget, model.space
    latents = space.sample(recipe.samples or ENOUGH_SAMPLES, Stream.EMBEDDING.rng(recipe.seed))

    def drawing(done: float, doing: str) -> None:
        report(_DRAWING * done, doing)

    def fitting(done: float, doing: str) -> None:
        report(_DRAWING + (1 - _DRAWING) * done, doing)

    seen, held = look(model, perceive, latents, _DRAWING * budget, drawing)
    left = max(budget - (time.monotonic() - began), (1 - _DRAWING) * budget)
    fits = fit_network(space, seen, recipe, left, fitting), fit_linear(space, seen)
    best = max((_calibrated(fit, seen, held) for fit in fits), key=lambda fit: fit.explained)
    if best.samples < len(latents) and not best.explained >= _LEAST_EXPLAINED:
        raise InvalidInputError(
            f"the time budget gave {best.samples:,} samples, which explain "
            f"{max(0, best.explained):.0%} of held-out features, and a search gains from "
            f"{_LEAST_EXPLAINED:.0%} or more"
        )
    return best


def _calibrated(layers: Layers, seen: Seen, held: Seen) -> FittedEmbedding:
    """Scales the remainders to the errors on held-out samples, which few samples leave larger."""
    count, shares = sum(seen.sizes), seen.shares
    outputs = Embedding(layers, seen.sizes, shares)(held.latents)
    errors = (outputs[:, :count] - held.features).square() @ seen.members
    missed, foreseen = (errors + held.left_out).sqrt(), outputs[:, count:].abs()
    scales = missed.mean(0) / foreseen.mean(0).clamp_min(1e-6)
    weight, bias = layers[-1]
    weight[count:] *= scales[:, None]
    bias[count:] *= scales
    spread = (held.features - seen.features.mean(0)).square() @ seen.members
    layers = [(weight.cpu(), bias.cpu()) for weight, bias in layers]
    return FittedEmbedding(
        Embedding(layers, seen.sizes, shares.cpu(), seen.parts),
        1 - float(errors.mean(0) @ shares / (spread.mean(0) @ shares)),
        len(seen.latents) + len(held.latents),
    )
