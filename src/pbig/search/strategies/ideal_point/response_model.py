"""How a person answers, given how far each picture is from their target.

They choose by Luce's rule (1959) on a power of the distance, as real people's answers about
triplets do. "equal" is a band around a tie (Glenn and David, 1960), "neither" is a threshold, and
some answers are lapses. Each trait differs among people, so the posterior learns it.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from pbig.search.strategies.ideal_point.arrays import Floats, sigmoid, softmax
from pbig.search.strategies.ideal_point.settings import IdealPointSettings

TRAITS = 6
_NOISE_SPREAD = 0.7
# Nobody has measured answers about a part, so the prior expects them to be a little noisier.
_PART_NOISE, _PART_NOISE_SPREAD = math.log(1.1), 0.6
_LAPSE_LOGIT, _LAPSE_SPREAD, _PART_LAPSE_SPREAD = -2.5, 0.9, 1.2
_TIE, _TIE_SPREAD = math.log(0.06), 0.7
_NEITHER_SPREAD, _NEITHER_BLUR = 0.2, 0.05

# How far each trait moves the log noise and the lapse rate's logit, each for the whole picture and
# then for a part, and the logarithms of the band and of the threshold.
_SPREADS = np.diag(
    [
        _NOISE_SPREAD,
        _PART_NOISE_SPREAD,
        _LAPSE_SPREAD,
        _PART_LAPSE_SPREAD,
        _TIE_SPREAD,
        _NEITHER_SPREAD,
    ]
).astype(np.float32)
_SPREADS[1, 0], _SPREADS[3, 2] = _NOISE_SPREAD, _LAPSE_SPREAD


@dataclass(eq=False)
class Gradients:
    """The gradients of some queries' chances. Each way to answer adds its own."""

    distances: Floats  # [queries, pictures, people]
    slopes: Floats  # [queries, people]
    tie: Floats  # [people], as is the next
    neither: Floats


# Chances [queries, people], and a function that adds their gradients, given that by the chances.
Chances = tuple[Floats, Callable[[Floats, Gradients], None]]


@dataclass(frozen=True, eq=False)
class ResponseModel:
    """Some people's traits, on the scale of log distances. Each is [people].

    The methods take log distances [queries, pictures, people], and slopes [queries, people].
    """

    # These two are [2, people]: about the whole picture, and about a part.
    variance: Floats
    lapse_rate: Floats
    tie: Floats
    neither: Floats
    noise_growth: float

    @classmethod
    def of(cls, traits: Floats, settings: IdealPointSettings, trust: float) -> Self:
        """`traits` [people, TRAITS] are standard normal under the prior.

        Less `trust` in the embedding brings nearer pictures, whose errors have more in common.
        """
        noise, neither = math.log(settings.noise), math.log(settings.neither)
        usual = noise, noise + _PART_NOISE, _LAPSE_LOGIT, _LAPSE_LOGIT, _TIE, neither
        own = _SPREADS @ traits.T + np.array(usual, np.float32)[:, None]
        growth = trust * settings.noise_growth
        return cls(np.exp(2 * own[:2]), sigmoid(own[2:4]), np.exp(own[4]), own[5], growth)

    def by_traits(
        self, variance: Floats, lapse_rate: Floats, tie: Floats, neither: Floats
    ) -> Floats:
        """The pullback of `of`: the gradients by the fields give that by the traits."""
        by_logits = lapse_rate * self.lapse_rate * (1 - self.lapse_rate)
        by_own = [2 * variance * self.variance, by_logits, np.array([tie * self.tie, neither])]
        return np.concatenate(by_own).T @ _SPREADS

    def slopes(self, variance: Floats, separation: Floats) -> Floats:
        """The power in Luce's rule, for pictures whose mean squared distance is `separation`."""
        return 1 / np.sqrt(variance + self.noise_growth**2 * separation)

    def chooses_first(self, distances: Floats, slopes: Floats, offsets: Floats) -> Chances:
        """`offsets` [queries, pictures, 1] are added to the pictures' logits."""
        chances, _ = softmax(offsets - distances * slopes[:, None], 1)

        def add_gradients(gradient: Floats, by: Gradients) -> None:
            by_first = gradient * chances[:, 0]
            by_products = chances * by_first[:, None]
            by_products[:, 0] -= by_first
            by.distances += by_products * slopes[:, None]
            by.slopes += (by_products * distances).sum(1)

        return chances[:, 0], add_gradients

    def finds_equal(self, distances: Floats, slopes: Floats) -> Chances:
        farthest, nearest = distances.max(1), distances.min(1)
        upper, lower = self.tie - farthest + nearest, -self.tie - farthest + nearest
        within, below = sigmoid(upper * slopes), sigmoid(lower * slopes)

        def add_gradients(gradient: Floats, by: Gradients) -> None:
            by_upper, by_lower = gradient * within * (1 - within), gradient * below * (below - 1)
            ends = _which(distances, nearest) - _which(distances, farthest)
            by.distances += ends * ((by_upper + by_lower) * slopes)[:, None]
            by.slopes += by_upper * upper + by_lower * lower
            by.tie += ((by_upper - by_lower) * slopes).sum(0)

        return within - below, add_gradients

    def finds_none_close(self, distances: Floats) -> Chances:
        nearest = distances.min(1)
        chances = sigmoid((nearest - self.neither) / _NEITHER_BLUR)

        def add_gradients(gradient: Floats, by: Gradients) -> None:
            by_nearest = gradient * chances * (1 - chances) / _NEITHER_BLUR
            by.distances += _which(distances, nearest) * by_nearest[:, None]
            by.neither -= by_nearest.sum(0)

        return chances, add_gradients


def _which(distances: Floats, extreme: Floats) -> Floats:
    """The gradient of a query's least or greatest distance. Pictures that tie for it share it."""
    found = (distances == extreme[:, None]).astype(np.float32)
    return found / found.sum(1, keepdims=True)
