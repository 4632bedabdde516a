"""A perceptual embedding: a small network that predicts how a latent's picture looks."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import torch
import torch.nn.functional as F
from torch import Tensor

from pbig.search.learned import LearnedArtifact
from pbig.search.parts import PARTS, PARTS_TENSOR, Parts, parts_of
from pbig.search.tensor_file import decode_tensors, encode_tensors


@dataclass(frozen=True, eq=False)
class Embedding:
    """A network that gives the features of each *aspect* in turn, then each aspect's *remainder*.

    A remainder is the size of what the features leave out. With it, two random pictures have a
    squared distance of 1 in each aspect.
    """

    layers: Sequence[tuple[Tensor, Tensor]]  # Weights [out, in] and biases, with SiLU between.
    sizes: Sequence[int]  # Each aspect's number of features.
    shares: Tensor  # [aspects]: how much each is expected to matter. They sum to 1.
    parts: Parts = ()  # The last aspects are these. The others are of the whole picture.

    def __call__(self, latents: Tensor) -> Tensor:
        for weight, bias in self.layers[:-1]:
            latents = F.silu(F.linear(latents, weight, bias))
        return F.linear(latents, *self.layers[-1])


def no_embedding(dim: int) -> Embedding:
    """Has no aspects, so a search goes by the latents alone."""
    return Embedding([(torch.empty(0, dim), torch.empty(0))], [], torch.empty(0))


def encode_embedding(embedding: Embedding, model_version: str) -> LearnedArtifact:
    tensors = {"sizes": torch.tensor(embedding.sizes), "shares": embedding.shares}
    tensors[PARTS_TENSOR] = torch.tensor([*PARTS.dump_json(embedding.parts)], dtype=torch.uint8)
    for i, (weight, bias) in enumerate(embedding.layers):
        tensors |= {f"weights.{i}": weight.detach().half(), f"biases.{i}": bias.detach().half()}
    return encode_tensors(tensors, "embedding", model_version)


@lru_cache(32)  # Searches that get the same object also share the prior that is fitted to it.
def decode_embedding(artifact: LearnedArtifact) -> Embedding:
    tensors = decode_tensors(artifact, "sizes")
    layers = [
        (tensors[f"weights.{i}"].float(), tensors[f"biases.{i}"].float())
        for i in range(sum(name.startswith("weights.") for name in tensors))
    ]
    return Embedding(layers, tensors["sizes"].tolist(), tensors["shares"], parts_of(artifact))
