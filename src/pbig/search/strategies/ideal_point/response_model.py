"""How a person answers, given how far each picture is from their target.

They choose by Luce's rule (1959) on a power of the distance, as real people's answers about
triplets do. "equal" is a band around a tie (Glenn and David, 1960), "neither" is a threshold, and
some answers are lapses. Each trait differs among people, so the posterior learns it.
"""

import math
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from pbig.search.strategies.ideal_point.settings import IdealPointSettings

TRAITS = 6
_NOISE_SPREAD = 0.7
# Nobody has measured answers about a part, so the prior expects them to be a little noisier.
_PART_NOISE, _PART_NOISE_SPREAD = math.log(1.1), 0.6
_LAPSE_LOGIT, _LAPSE_SPREAD, _PART_LAPSE_SPREAD = -2.5, 0.9, 1.2
_TIE, _TIE_SPREAD = math.log(0.06), 0.7
_NEITHER_SPREAD, _NEITHER_BLUR = 0.2, 0.05


@dataclass(frozen=True, eq=False)
class ResponseModel:
    """Some people's traits, on the scale of log distances. Each is [people]."""

    # These two are [2, people]: about the whole picture, and about a part.
    variance: Tensor
    lapse_rate: Tensor
    tie: Tensor
    neither: Tensor
    noise_growth: float

    @classmethod
    def of(cls, traits: Tensor, settings: IdealPointSettings, trust: float) -> Self:
        """`traits` [people, TRAITS] are standard normal under the prior.

        Less `trust` in the embedding brings nearer pictures, whose errors have more in common.
        """
        noise, part_noise, lapse, part_lapse, tie, neither = traits.T
        noise = math.log(settings.noise) + _NOISE_SPREAD * noise
        part_noise = noise + _PART_NOISE + _PART_NOISE_SPREAD * part_noise
        lapse = _LAPSE_LOGIT + _LAPSE_SPREAD * lapse
        return cls(
            (2 * torch.stack([noise, part_noise])).exp(),
            torch.stack([lapse, lapse + _PART_LAPSE_SPREAD * part_lapse]).sigmoid(),
            (_TIE + _TIE_SPREAD * tie).exp(),
            math.log(settings.neither) + _NEITHER_SPREAD * neither,
            trust * settings.noise_growth,
        )

    def slopes(self, variance: Tensor, separation: Tensor) -> Tensor:
        """The power in Luce's rule, for pictures whose mean squared distance is `separation`."""
        return (variance + self.noise_growth**2 * separation).rsqrt()

    def finds_equal(self, distances: Tensor, slopes: Tensor) -> Tensor:
        """Log distances [queries, pictures, people] to chances [queries, people]."""
        spread = distances.amax(1) - distances.amin(1)
        return ((self.tie - spread) * slopes).sigmoid() - ((-self.tie - spread) * slopes).sigmoid()

    def finds_none_close(self, distances: Tensor) -> Tensor:
        return ((distances.amin(1) - self.neither) / _NEITHER_BLUR).sigmoid()
