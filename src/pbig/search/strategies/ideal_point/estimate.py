"""What a posterior shows for itself: the estimate, alternatives to it, and sliders."""

from collections.abc import Callable

import numpy as np

from pbig.search.space import Latents, SearchSpace
from pbig.search.strategies.ideal_point.arrays import Floats
from pbig.search.strategies.ideal_point.posterior import Posterior
from pbig.search.strategy import Refinements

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

    def nearest(latents: Latents) -> tuple[Latents, Callable[[], Floats]]:
        """The nearest of them [1, dim], and a function for its gradient."""
        latents = space.project(latents, max(settings.shortest, _SHORTEST))
        expected, gradients = prior.geometry.squared_distances(latents, preference)
        best = slice(index := int(expected.argmin()), index + 1)
        return latents[best], lambda: gradients()[best]

    mean = targets.mean(0)
    starts = np.concatenate([mean[None], targets[:_STARTS]])
    starts[:, space.width :] = mean[space.width :]
    latent, gradient = nearest(starts)
    for _ in range(settings.descent_steps + int(late * _LATE_STEPS)):
        latent, gradient = nearest(latent - _STRIDES * _stride(gradient(), space))
    found: Latents = latent[0]
    return found


def refinements(posterior: Posterior) -> Refinements:
    """Guesses that are unlike each other, and the moves that best tell the guesses' looks apart."""
    prior, targets = posterior.prior, posterior.targets
    looks = prior.geometry.appearances(posterior.particles.preferences)
    # The farthest include guesses that were just born, and fit no earlier answer.
    kept = np.square(looks - looks.mean(0)).sum(1).argsort()[: int(_TYPICAL * len(looks))]
    looks, targets = looks[kept] - looks[kept].mean(0), targets[kept]
    # Each alternative is the guess that most shortens the way from the others to what is on offer.
    squares = np.square(looks).sum(1)
    between = np.sqrt(np.maximum(squares[:, None] + squares - 2 * (looks @ looks.T), 0))
    gaps, chosen = np.sqrt(squares), list[int]()
    for _ in range(_ALTERNATIVES):
        totals = np.minimum(between, gaps).sum(1)
        totals[chosen] = np.inf
        chosen.append(int(totals.argmin()))
        gaps = np.minimum(gaps, between[chosen[-1]])
    axes = _leading_axes(looks, targets)
    sliders = _stride(axes[: min(_SLIDERS, prior.space.noise_dim)], prior.space)
    alternatives = prior.space.project(targets[chosen], prior.settings.shortest)
    return Refinements(alternatives, prior.settings.slider_reach * sliders)


def _leading_axes(looks: Floats, targets: Latents) -> Floats:
    """The right singular vectors of looksᵀ targets, at a cost that a wide latent can bear."""
    basis, inside = np.linalg.qr(targets.T)
    shared = inside @ looks
    axes: Floats = (basis @ np.linalg.eigh(shared @ shared.T)[1]).T[::-1]
    return axes


def _stride(vectors: Floats, space: SearchSpace) -> Latents:
    """Each vector's part in the noise, at a typical latent's length."""
    moves = vectors.copy()
    moves[:, space.noise_dim :] = 0
    moves *= space.radius / np.linalg.norm(moves, axis=1, keepdims=True).clip(1e-12)
    return moves
