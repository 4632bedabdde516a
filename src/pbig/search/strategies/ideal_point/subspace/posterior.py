"""A Gaussian over the target's features, by assumed-density filtering (Minka, 2001)."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import torch
from torch import Tensor

from pbig.search.questions import Observation
from pbig.search.strategies.ideal_point.arrays import Floats
from pbig.search.strategies.ideal_point.history import Answered, History
from pbig.search.strategies.ideal_point.response_model import TRAITS, ResponseModel
from pbig.search.strategies.ideal_point.settings import IdealPointSettings
from pbig.search.strategies.ideal_point.subspace.surrogate import Surrogate
from pbig.search.tensors import to_tensor

_SAMPLES = 256
# How much of a random target's variance lies among the pictures that were shown.
_SPANNED = 0.86
_REMAINDER = 0.25  # Of a squared distance: what the features can't see.


def infer_target(
    surrogate: Surrogate,
    observations: Sequence[Observation],
    settings: IdealPointSettings,
    mean: Tensor,
) -> tuple[Tensor, Tensor]:
    """The posterior's mean and covariance, from a prior at `mean`.

    The surrogate must be fitted to the observations' pictures, in order. An answer speaks only of
    the few directions in which its pictures differ, so a few samples along those are enough.
    """
    count = len(surrogate.features)
    covariance = surrogate.covariance * _SPANNED * count / (count + 1)
    person = ResponseModel.of(np.zeros((1, TRAITS), np.float32), settings, trust=0)
    queries = surrogate.features.split([len(told.latents) for told in observations])
    for observation, shown in zip(observations, queries, strict=True):
        differences = shown - shown.mean(0)
        across = differences @ covariance
        root = torch.linalg.cholesky(across @ differences.T + 1e-4 * torch.eye(len(shown)))
        axes = torch.linalg.solve_triangular(root, across, upper=False)
        draws = to_tensor(_draws(len(shown)))

        # The squared distance is expanded into a dot product, as in geometry.py.
        own, ones = shown.square().sum(1, keepdim=True) + _REMAINDER, torch.ones(len(shown), 1)
        rows = torch.cat([-2 * shown, own, ones], 1)
        offsets = draws @ axes
        energies = mean @ mean + 2 * offsets @ mean + covariance.trace()
        targets = torch.column_stack([mean + offsets, torch.ones(len(draws)), energies])
        history = History([Answered.of(observation, rows.numpy(force=True), separation=0)])
        (chances,), _ = history.likelihoods(targets.numpy(force=True), person)

        weights = to_tensor(chances / chances.sum())
        shift = weights @ draws
        narrowing = (weights * (draws - shift).T) @ (draws - shift) - torch.eye(len(shown))
        mean, covariance = mean + shift @ axes, covariance.addmm_(axes.T, narrowing @ axes)
    return mean, covariance


@cache
def _draws(size: int) -> Floats:
    """Fixed samples whose mean and covariance are exactly a standard normal's."""
    half = np.linalg.qr(np.random.default_rng(0).standard_normal((_SAMPLES, size)))[0]
    return (np.vstack([half, -half]) * _SAMPLES**0.5).astype(np.float32)
