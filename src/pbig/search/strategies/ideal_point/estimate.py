"""What a posterior shows for itself: the estimate, alternatives to it, and sliders."""

import numpy as np
import torch
from torch import Tensor

from pbig.search.space import Latents, SearchSpace
from pbig.search.strategies.ideal_point.posterior import Posterior
from pbig.search.strategy import Refinements
from pbig.search.tensors import to_tensor

_SHORTEST = 0.85  # An estimate is an average, and would wash out at the length that a query can.
_STARTS, _ALTERNATIVES, _SLIDERS = 24, 4, 3
_TYPICAL = 0.9
# Between these numbers of answers the caricature fades out, and the descent gains so many steps.
_EARLY, _LATE, _LATE_STEPS = 30, 100, 4
# The steps that a line search tries, as shares of a typical latent's length.
_STRIDES = np.array([0, 0.02, 0.05, 0.1, 0.2], np.float32)[:, None]


def estimate(posterior: Posterior, answers: int) -> Latents:
    """A latent [dim] that is near the target and far from others, with the likeliest attributes.

    The descent is short, and starts afresh each time: a long one finds the embedding's errors.
    """
    prior, targets = posterior.prior, posterior.targets
    space, settings = prior.space, prior.settings
    late = float(np.interp(answers, [_EARLY, _LATE], [0, 1]))
    caricature = (1 - late) * settings.caricature
    preference = posterior.particles.preferences.mean(0) - caricature * prior.anyone
    preference *= prior.geometry.masks[None]

    def expected(latents: Tensor) -> Tensor:
        return prior.geometry.design_rows(latents) @ preference

    def nearest(latents: Latents) -> Latents:
        latents = space.project(latents, max(settings.shortest, _SHORTEST))
        return latents[[int(expected(to_tensor(latents)).argmin())]]

    mean = targets.mean(0)
    starts = np.vstack([mean, targets[:_STARTS]])
    starts[:, space.width :] = mean[space.width :]
    latent = nearest(starts)
    for _ in range(settings.descent_steps + int(late * _LATE_STEPS)):
        point = torch.tensor(latent, requires_grad=True)
        (slope,) = torch.autograd.grad(expected(point).sum(), point)
        latent = nearest(latent - _STRIDES * _stride(slope, space))
    found: Latents = latent[0]
    return found


def refinements(posterior: Posterior) -> Refinements:
    """Guesses that are unlike each other, and the moves that best tell the guesses' looks apart."""
    prior, targets = posterior.prior, posterior.targets
    looks = prior.geometry.appearances(posterior.particles.preferences)
    # The farthest include guesses that were just born, and fit no earlier answer.
    kept = (looks - looks.mean(0)).norm(dim=1).argsort()[: int(_TYPICAL * len(looks))]
    looks, targets = looks[kept] - looks[kept].mean(0), targets[kept.tolist()]
    # Each alternative is the guess that most shortens the way from the others to what is on offer.
    between, gaps, chosen = torch.cdist(looks, looks), looks.norm(dim=1), list[int]()
    for _ in range(_ALTERNATIVES):
        totals = between.minimum(gaps).sum(1)
        totals[chosen] = torch.inf
        chosen.append(int(totals.argmin()))
        gaps = gaps.minimum(between[chosen[-1]])
    axes = torch.linalg.svd(looks.T @ to_tensor(targets), full_matrices=False).Vh
    sliders = _stride(axes[: min(_SLIDERS, prior.space.noise_dim)], prior.space)
    alternatives = prior.space.project(targets[chosen], prior.settings.shortest)
    return Refinements(alternatives, prior.settings.slider_reach * sliders)


def _stride(vectors: Tensor, space: SearchSpace) -> Latents:
    """Each vector's part in the noise, at a typical latent's length."""
    moves = vectors.numpy(force=True).copy()
    moves[:, space.noise_dim :] = 0
    moves *= space.radius / np.linalg.norm(moves, axis=1, keepdims=True).clip(1e-12)
    return moves
