"""Predicts a latent's features from the pictures that were shown, by a Gaussian process.

It stands in for an embedding. Its kernel is linear plus exponential, on a metric in which a
diffusion model's lowest frequencies count most (Rasmussen and Williams, 2006, chapters 2 and 5).
"""

import torch
from torch import Tensor

from pbig.search.features import TERMS
from pbig.search.space import SearchSpace

# A frequency's weight is (its rank + offset) ** -power.
_OFFSET, _POWER = 8, 1.25
# The shares of the metric that the seeds may have. The pictures say which fits this model.
_SEED_SHARES = (0.03, 0.1, 0.3, 0.6, 0.9)
_ATTRIBUTE_WEIGHT = 0.25
_ROUGH, _LENGTH, _NUGGET = 0.4, 0.85, 0.05
_VARIANCE = 1 + _ROUGH + _NUGGET  # The kernel's, at a typical latent.


def frequency_weights(count: int) -> Tensor:
    weights = (torch.arange(count) + _OFFSET) ** -_POWER
    return weights / weights.sum()


class Surrogate:
    """Its features are centred, and scaled so that two random pictures are 1 apart."""

    def __init__(self, space: SearchSpace, latents: Tensor, features: Tensor) -> None:
        self.latents, features = latents, _balanced(features)
        metrics = [_metric(space, share) for share in (_SEED_SHARES if space.frequencies else [1])]
        fits = [_fit(latents, features, metric) for metric in metrics]
        best = int(torch.stack([fit[-1] for fit in fits]).argmax())
        self.metric, (self._precision, centred, _) = metrics[best], fits[best]
        covariance = centred.T @ self._precision @ centred * _VARIANCE / (len(latents) - 1)
        scale = (2 * covariance.trace()).clamp_min(1e-9)
        self.features = centred / scale.sqrt()  # Of the pictures that were shown.
        self.covariance = covariance / scale  # Of a random picture's.

    def predict(self, latents: Tensor) -> tuple[Tensor, Tensor]:
        """The expected features [n, features], and the expected square of their error [n]."""
        similarities = _kernel(latents, self.latents, self.metric)
        weights = similarities @ self._precision
        unknown = latents.square() @ self.metric + _ROUGH - (weights * similarities).sum(1)
        return weights @ self.features, unknown / (2 * _VARIANCE)


def _balanced(features: Tensor) -> Tensor:
    """Gives each kind of feature its share of the variance."""
    sizes, shares = zip(*TERMS.values(), strict=True)
    terms = zip((features - features.mean(0)).split(list(sizes), 1), shares, strict=True)
    return torch.cat([x * (share / (x.var(0).sum() + 1e-6)).sqrt() for x, share in terms], 1)


def _metric(space: SearchSpace, seed_share: float) -> Tensor:
    """Each value's weight. A typical latent's noise has a squared length of 1."""
    metric, seeds = torch.zeros(space.dim), space.noise_dim - space.frequencies
    metric[: space.frequencies] = (1 - seed_share) * frequency_weights(space.frequencies)
    metric[space.frequencies : space.noise_dim] = seed_share / max(seeds, 1) / space.deviation**2
    metric[space.width :] = _ATTRIBUTE_WEIGHT
    return metric


def _kernel(a: Tensor, b: Tensor, metric: Tensor) -> Tensor:
    products = (a * metric) @ b.T
    squares = (a.square() @ metric)[:, None] + b.square() @ metric - 2 * products
    return products + _ROUGH * (-(squares.clamp_min(0) + 1e-4).sqrt() / _LENGTH).exp()


def _fit(latents: Tensor, features: Tensor, metric: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The kernel's inverse, the features less their mean, and the restricted log likelihood."""
    kernel = _kernel(latents, latents, metric) + _NUGGET * torch.eye(len(latents))
    precision = torch.linalg.inv(kernel)
    totals = precision.sum(0)
    centred = features - totals @ features / totals.sum()
    misfit = (centred * (precision @ centred)).sum().clamp_min(1e-9)
    complexity = torch.linalg.slogdet(kernel).logabsdet + totals.sum().log()
    return precision, centred, -(len(latents) - 1) * misfit.log() - complexity
