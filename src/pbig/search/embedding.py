"""A perceptual embedding: a small network that predicts how a latent's picture looks."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import torch
import torch.nn.functional as F
from torch import Tensor

from pbig.search.learned import LearnedArtifact
from pbig.search.tensor_file import decode_tensors, encode_tensors
from pbig.search.tensors import to_tensor


@dataclass(frozen=True, eq=False)
class Embedding:
    """A network that gives the features of each *aspect* in turn, then each aspect's *remainder*.

    A remainder is the size of what the features leave out. With it, two random pictures have a
    squared distance of 1 in each aspect.
    """

    layers: Sequence[tuple[Tensor, Tensor]]  # Weights [out, in] and biases, with SiLU between.
    sizes: Sequence[int]  # Each aspect's number of features.
    shares: Tensor  # [aspects]: how much each is expected to matter. They sum to 1.

    def placed(self) -> "Embedding":
        """The embedding on torch's default device."""
        layers = [(to_tensor(weight), to_tensor(bias)) for weight, bias in self.layers]
        return Embedding(layers, self.sizes, to_tensor(self.shares))

    def __call__(self, latents: Tensor) -> Tensor:
        for weight, bias in self.layers[:-1]:
            latents = F.silu(F.linear(latents, weight, bias))
        return F.linear(latents, *self.layers[-1])

    def linearise(self, latent: Tensor) -> "Linearisation":
        """The outputs at one latent [dim], and the means to take many gradients there."""
        slopes = []
        for weight, bias in self.layers[:-1]:
            x = F.linear(latent, weight, bias)
            gate = x.sigmoid()
            latent = x * gate
            slopes.append(gate + latent * (1 - gate))
        weights = [weight for weight, _ in self.layers]
        return Linearisation(F.linear(latent, *self.layers[-1]), weights, slopes)


@dataclass(frozen=True, eq=False)
class Linearisation:
    outputs: Tensor
    weights: list[Tensor]
    slopes: list[Tensor]

    def pull_back(self, gradients: Tensor) -> Tensor:
        """Gradients with respect to the outputs [n, outputs], as ones for the latent [n, dim]."""
        for weight, slope in zip(self.weights[:0:-1], self.slopes[::-1], strict=True):
            gradients = (gradients @ weight).mul_(slope)
        return gradients @ self.weights[0]


def no_embedding(dim: int) -> Embedding:
    """Has no aspects, so a search goes by the latents alone."""
    return Embedding([(torch.empty(0, dim), torch.empty(0))], [], torch.empty(0))


def encode_embedding(embedding: Embedding, model_version: str) -> LearnedArtifact:
    tensors = {"sizes": torch.tensor(embedding.sizes), "shares": embedding.shares}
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
    return Embedding(layers, tensors["sizes"].tolist(), tensors["shares"])
