"""Finds a latent whose picture is like a given one, whatever is behind its subject.

This is GAN inversion by gradient descent on the latent (Creswell and Bharath, 2016), from several
of the model's samples. `matching` finds the subject, reads its attributes and gives the distance.
"""

import time
from functools import partial

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from pbig.errors import InvalidInputError
from pbig.models.folder_model import FolderModel
from pbig.models.images import Pixels
from pbig.models.matching.appearance import distance
from pbig.models.matching.samples import draw, samples_of
from pbig.models.memory.shortage import ShortageError, within_memory
from pbig.models.runner import to_images
from pbig.search.space import Latents, SearchSpace

_SAMPLES_PER_START = 32
_RATE, _MOMENTUM = 0.25, 0.7
_ROUNDS = ((3, 4), (1, 12), (1, 12))  # How many latents descend, and for how many steps
_PROBES, _PROBE_REACH = 4, 0.3
# Both are in logs of the distance: what a clear attribute is worth, and what it costs to move
# by a deviation in every direction.
_ATTRIBUTES, _TETHER = 1.5, 1.5
_DOUBT = 0.3  # A value is tried if its score is this close to the best.
# A large model on a CPU gets fewer samples and steps, and answers before the caller's deadline.
_SECONDS = 10
_GRADIENT_COST = 3  # In pictures


def require_projectable(space: SearchSpace) -> None:
    if space.is_large:
        raise InvalidInputError(
            "this model can't start from a picture: its latent is too large to find one for it"
        )


def project(model: FolderModel, pixels: Pixels, space: SearchSpace) -> Latents:
    """A typical latent [dim] of the space, for a picture [side, side, 3]."""
    require_projectable(space)
    match = _Match(model, pixels, space)
    latents = match.starts()
    for count, steps in _ROUNDS:
        latents = match.descend(match.best(latents, count), steps)
        if count == 1:
            latents = match.try_attributes(latents)
    found: Latents = latents[0]
    return found


class _Match:
    def __init__(self, model: FolderModel, pixels: Pixels, space: SearchSpace) -> None:
        self._model, self._space, self._rng = model, space, np.random.default_rng(0)
        self._deadline = (began := time.monotonic()) + _SECONDS
        self._samples = samples_of(model, began + _SECONDS / 3)
        # Where a gradient doesn't fit in memory, probes stand in for it.
        self._descents = model.batches.descents if model.differentiable else 0
        if self._step_cost * self._samples.seconds > _SECONDS / 3 and not self._is_late(1):
            self._samples = samples_of(model, self._deadline)  # One or two steps would gain less.
        self._wanted, self._scores = self._samples.read(to_images(pixels[None]))

    @property
    def _step_cost(self) -> int:
        return _GRADIENT_COST if self._descents else 2 * _PROBES

    def starts(self) -> Latents:
        """The nearest samples, with the space's fixed attributes and code."""
        samples, space = self._samples, self._space
        distances = distance(samples.appearances, self._wanted, samples.subject)
        costs = self._costs(distances.log(), torch.from_numpy(samples.latents)).numpy()
        count = max(len(costs) // _SAMPLES_PER_START, 1)
        return space.project(samples.latents[costs.argsort()[:count]])

    @torch.no_grad()
    def best(self, latents: Latents, count: int) -> Latents:
        """Out of time, it takes the first ones."""
        costs: list[float] = []
        for part in torch.tensor(latents).split(4):
            if self._is_late(len(part)) or len(latents) <= count:
                break
            costs += self._costs(self._unlikeness(part), part).tolist()
        return latents[np.argsort(costs)[:count]] if costs else latents[:count]

    def try_attributes(self, latents: Latents) -> Latents:
        """Attributes have no gradient, so each value that is in doubt is tried."""
        for attribute in self._space.open_attributes:
            variants = self._space.variants(latents[0], attribute)
            scores = variants @ self._scores.numpy()
            order = np.argsort(-scores)
            doubted = variants[order[scores[order] > scores.max() - _DOUBT]]
            latents = self.best(doubted, 1)
        return latents

    def descend(self, latents: Latents, steps: int) -> Latents:
        """Adam (Kingma and Ba, 2015), written out since `torch.optim` takes a second to import."""
        space, start = self._space, torch.tensor(latents)
        mean, squares = torch.zeros_like(start), torch.zeros_like(start)
        for step in range(1, steps + 1):
            if self._is_late(self._step_cost * len(latents)):
                break
            points = torch.tensor(latents)
            slopes = self._slopes(points) + 2 * _TETHER * (points - start) / space.radius**2
            # A log is steepest near a perfect match, where its momentum would carry far past.
            slopes = F.normalize(slopes)
            mean, squares = slopes.lerp(mean, _MOMENTUM), squares + slopes.square()
            moves = mean / (1 - _MOMENTUM**step) / ((squares / step).sqrt() + 1e-8)
            rate = _RATE * space.deviation * (1 - (step - 1) / steps)
            latents = space.project((points - rate * moves).numpy())
        return latents

    def _costs(self, unlikeness: Tensor, latents: Tensor) -> Tensor:
        return unlikeness - _ATTRIBUTES * latents @ self._scores

    def _unlikeness(self, latents: Tensor) -> Tensor:
        drawn = self._samples.appearance(draw(self._model, latents))
        return distance(drawn, self._wanted, self._samples.subject).log()

    def _slopes(self, points: Tensor) -> Tensor:
        while self._descents:
            try:
                return within_memory(partial(self._gradients, points))
            except ShortageError:
                self._descents //= 2
        return self._probed_slopes(points)

    def _gradients(self, points: Tensor) -> Tensor:
        parts = (part.clone().requires_grad_() for part in points.split(self._descents))
        return torch.cat([torch.autograd.grad(self._unlikeness(p).sum(), p)[0] for p in parts])

    def _probed_slopes(self, points: Tensor) -> Tensor:
        """Estimates from mirrored probes."""
        space, slopes = self._space, []
        reach = _PROBE_REACH * space.deviation
        for point in points:
            moves = self._rng.standard_normal((_PROBES, space.noise_dim), np.float32)
            probes = F.pad(torch.from_numpy(moves), (0, space.dim - space.noise_dim))
            ahead, behind = self._unlikeness(point + reach * torch.cat([probes, -probes])).chunk(2)
            slopes.append((ahead - behind) @ probes / (2 * reach * _PROBES))
        return torch.stack(slopes)

    def _is_late(self, pictures: int) -> bool:
        """Whether drawing so many more would pass the deadline."""
        return time.monotonic() + pictures * self._samples.seconds > self._deadline
