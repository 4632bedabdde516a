"""The settings of the `ideal-point` strategy."""

from typing import Annotated

from pydantic import Field

from pbig.search.space import SHORTEST
from pbig.search.strategy import StrategySettings

_Share = Annotated[float, Field(ge=0, le=1)]
_Size = Annotated[float, Field(ge=0, le=100)]
_Positive = Annotated[float, Field(ge=1e-3, le=100)]


class IdealPointSettings(StrategySettings):
    """Distances are relative: two random pictures are about 1 apart."""

    # The latent's share of a squared distance. The embedding's aspects have the rest.
    latent_share: float = Field(0.27, gt=0, lt=1)
    # The length of an attribute's one-hot block, where random noise vectors are 1 apart.
    attribute_scale: _Positive = 0.3
    # How much people differ in the weight of an aspect, as the deviation of its logarithm.
    weight_spread: _Positive = 0.5
    remainder_weight: _Size = 0.5
    # How far a target's features may be from the embedding's, as a share of their spread.
    mismatch: _Positive = 0.3
    # How far a target may be from a starting picture, in deviations of the prior.
    start_spread: _Positive = 0.8

    # The error in a difference of two distances: a floor, and a share of the pictures' separation.
    noise_floor: _Positive = 0.01
    noise_growth: _Size = 0.08
    # Where people begin to say "neither": the mean, its spread among people, and its softness.
    neither: _Positive = 0.95
    neither_spread: _Positive = 0.1
    neither_blur: _Positive = 0.06
    # The share of the target that is taken to change with each answer.
    drift: float = Field(0.0005, ge=0, le=0.05)
    # The same, while the answers go against the belief.
    doubted_drift: float = Field(0.02, ge=0, le=0.05)
    # The most answers that one call learns from, however many it brings.
    refit_answers: int = Field(1000, ge=1, le=10_000)

    candidates: int = Field(48, ge=5, le=1024)
    # The least and the most that a query lies from the estimate, in typical latents' lengths.
    reach: tuple[_Positive, _Positive] = (0.15, 0.6)
    steepest_share: _Share = 0.35
    # The chance that a candidate asks about an open attribute.
    attribute_switch: _Share = 0.3
    # Every so many queries, one is a probe of whether the person's choices follow the belief.
    check_every: int = Field(10, ge=1)
    descent_steps: int = Field(2, ge=1, le=64)
    # The least length of a latent that is shown, as a share of a typical one's. Directions that
    # no answer has settled are best left near zero, but pictures wash out if all are.
    shortest: float = Field(SHORTEST, ge=0.5, le=1)
    caution: _Size = 0.3
    slider_reach: _Positive = 0.6
