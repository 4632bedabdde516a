"""Latents between, beyond and among those that searches found.

With a normal prior, interpolation is spherical (White, 2016).
"""

from collections.abc import Sequence

import numpy as np

from pbig.errors import InvalidInputError
from pbig.search.space import MAX_MAGNITUDE, SHORTEST, Latents, SearchSpace, rounded


def interpolate(space: SearchSpace, start: Latents, end: Latents, steps: int) -> Latents:
    """`steps` latents, with both ends. Attributes and prompts switch halfway.

    With a normal prior the path is an arc, since a straight one crosses the centre, where a
    generator has learned nothing.
    """
    shares = np.linspace(0, 1, steps, dtype=np.float32)[:, None]
    latents = (1 - shares) * start + shares * end
    if space.prompted:
        latents[:, space.noise_dim :] = np.where(shares <= 0.5, start, end)[:, space.noise_dim :]
    if space.prior == "normal":
        noise = slice(space.noise_dim)
        latents[:, noise] = _arc(start[noise], end[noise], shares)
    return rounded(space.given({}).coded(None).snap(latents))


def combine(space: SearchSpace, latents: Latents, weights: Sequence[float]) -> Latents:
    """The weighted sum, moved into the typical set.

    Each attribute takes its heaviest value, and the prompt is the heaviest latent's.
    """
    total: Latents = np.dot(np.array(weights, np.float32), latents).clip(
        -MAX_MAGNITUDE, MAX_MAGNITUDE
    )
    if space.is_shell and np.linalg.norm(total[: space.noise_dim]) < 1e-3:
        raise InvalidInputError("these latents cancel out")
    coded = latents[np.argmax(weights)] if space.prompted else total
    space = space.given({}).coded(space.code_of(coded) if space.code or space.prompted else None)
    latent: Latents = rounded(space.project(total[None], SHORTEST))[0]
    return latent


def consensus(space: SearchSpace, latents: Latents) -> Latents:
    """The mean of the results whose prompts and attributes agree most with everybody's.

    Under other attributes the same noise draws something else, so those results would blur it.
    The latents are sorted first, so their order decides neither a tie nor how the sum rounds.
    """
    latents = latents[np.lexsort(latents.T[::-1])]
    if space.prompted:
        _, prompts = np.unique(latents[:, space.noise_dim :], axis=0, return_inverse=True)
        latents = latents[prompts.ravel() == np.bincount(prompts.ravel()).argmax()]
    blocks = latents[:, space.width :]
    leader = blocks[(blocks @ blocks.sum(0)).argmax()]
    alike = latents[(blocks == leader).all(1)]
    return combine(space, alike, [1 / len(alike)] * len(alike))


def _arc(start: Latents, end: Latents, shares: Latents) -> Latents:
    """The direction turns evenly, and the length changes evenly."""
    lengths = np.linalg.norm([start, end], axis=1).clip(1e-12)
    first, last = start / lengths[0], end / lengths[1]
    across = last - (first @ last) * first
    if np.linalg.norm(across) < 1e-4:  # They are in line, so any way round is as good.
        axis = np.eye(len(first), dtype=np.float32)[np.abs(first).argmin()]
        across = axis - (first @ axis) * first
    across /= max(float(np.linalg.norm(across)), 1e-12)
    angles = shares * np.arctan2(across @ last, first @ last)
    path: Latents = np.cos(angles) * first + np.sin(angles) * across
    path *= (1 - shares) * lengths[0] + shares * lengths[1]
    return path
