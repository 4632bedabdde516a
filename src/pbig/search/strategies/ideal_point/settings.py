"""The settings of the `ideal-point` strategy."""

from typing import Annotated, Any

from pydantic import Field, model_validator

from pbig.search.space import SHORTEST
from pbig.search.strategy import StrategySettings

_Size = Annotated[float, Field(ge=0, le=100)]
_Positive = Annotated[float, Field(ge=1e-3, le=100)]

# A session pins every setting, so one that revision 1 of the method began has all of these.
_ONLY_IN_REVISION_1 = {"mismatch", "start_spread", "noise_floor", "doubted_drift", "steepest_share"}
# Its other values were tuned to its own posterior, and mean something else or nothing here.
_KEPT_FROM_REVISION_1 = ("check_every", "shortest", "slider_reach")


class IdealPointSettings(StrategySettings):
    """Distances are relative: two random pictures are about 1 apart."""

    # The latent's share of a squared distance, with a good embedding. Its aspects have the rest.
    latent_share: float = Field(0.05, gt=0, lt=1)
    # The length of an attribute's one-hot block, where random noise vectors are 1 apart.
    attribute_scale: _Positive = 0.5
    # How much people differ in the weight of an aspect, as the deviation of its logarithm.
    weight_spread: float = Field(0.3, ge=0, le=2)
    # How much of what the features leave out counts toward a typical person's distance.
    remainder_weight: _Size = 0.8
    # The squared distance below which pictures are all much the same to a person.
    floor: _Positive = 0.05
    # A part's share of the distance when it is asked about. The rest of the picture still shows.
    part_focus: float = Field(0.93, gt=0, le=1)

    # A typical person picks a picture in proportion to its distance to the power of -1 / noise.
    noise: _Positive = 0.075
    # The embedding's own error, as noise that grows with the pictures' distance from each other.
    noise_growth: _Size = 0.12
    # The distance at which a typical person who says "neither" begins to.
    neither: _Positive = 1.0
    # The chance, before each answer, that the person has another target in mind.
    drift: float = Field(0.002, ge=0, le=0.05)
    # A starting picture, or one that was steered to, counts as this many answers that chose it.
    start_answers: int = Field(4, ge=0, le=32)
    # The chance that an answer in words names another value than the target's.
    # Below a fifth, too few particles hold the other values for pictures to correct one soon.
    misremembers: float = Field(0.2, ge=1e-3, le=0.45)

    particles: int = Field(112, ge=64, le=4096)
    # Hamiltonian moves of every particle after an answer.
    moves: int = Field(1, ge=1, le=32)
    # The most answers that one call learns from, however many it brings.
    refit_answers: int = Field(400, ge=1, le=10_000)

    # Pairs of pictures that a query is chosen from.
    candidates: int = Field(40, ge=5, le=1024)
    # The least and the most that a candidate exaggerates a particle's difference from the mean.
    reach: tuple[_Positive, _Positive] = (0.5, 1.2)
    # In a long search, one query in so many is a probe for a change of mind.
    check_every: int = Field(10, ge=1)
    descent_steps: int = Field(2, ge=1, le=64)
    # The least length of a latent that is shown, as a share of a typical one's. Directions that
    # no answer has settled are best left near zero, but pictures wash out if all are.
    shortest: float = Field(SHORTEST, ge=0.5, le=1)
    # How far an early estimate is pushed from the average picture. At 0 it is nearest, but bland.
    caricature: float = Field(0.3, ge=0, le=0.9)
    # A slider's reach, in typical latents' lengths.
    slider_reach: _Positive = 0.6

    @model_validator(mode="before")
    @classmethod
    def _migrate(cls, settings: Any) -> Any:
        if isinstance(settings, dict) and settings.keys() >= _ONLY_IN_REVISION_1:
            return {name: settings[name] for name in _KEPT_FROM_REVISION_1 if name in settings}
        return settings
