"""The settings of each strategy. A session pins all of them when it is created."""

from typing import Annotated, Final, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from pbig.errors import InvalidInputError, explain

_Share = Annotated[float, Field(ge=0, le=1)]
_Size = Annotated[float, Field(ge=0, le=100)]
_Positive = Annotated[float, Field(ge=1e-3, le=100)]


class PbigSettings(BaseModel):
    """The paper's method. Defaults marked "paper" are its own; it leaves the others open."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    members: int = Field(4, ge=2, le=16)
    hidden: tuple[Annotated[int, Field(ge=1, le=512)], ...] = Field(
        (300, 300, 300), min_length=1, max_length=6
    )  # paper
    dropout: float = Field(0.1, ge=0, lt=1)
    learning_rate: float = Field(2e-4, gt=0, le=1)  # paper
    batch_size: int = Field(20, ge=1, le=256)  # paper
    steps_per_answer: int = Field(4, ge=1, le=64)
    # The most steps that one call takes, however many answers it brings.
    refit_steps: int = Field(100, ge=1, le=1000)
    # What a pair's replay weight is multiplied by at each later answer.
    replay_decay: float = Field(0.985, gt=0, le=1)

    candidates: int = Field(16, ge=9, le=256)
    sigma: _Size = 0.5  # paper
    epsilon_decay: _Share = 0.94
    # The chance that a neighbour of the estimate draws an open attribute again.
    attribute_switch: _Share = 0.2
    # The length of an attribute's one-hot block as the reward networks see it.
    attribute_scale: _Size = 3.0

    ascent_steps: int = Field(4, ge=1, le=64)
    # The length of one ascent step, as a share of a typical latent's length.
    ascent_rate: _Size = 0.2
    # Equation 8: the discriminator's pull on the estimate, as a share of the reward's.
    discriminator_weight: _Size = 0.1

    # Winners lose to the best for this many answers after its mark, times the marks made so far.
    best_patience: int = Field(3, ge=0)
    # Every so many answers, asks about earlier winners. 0 never does.
    rematch_every: int = Field(10, ge=0)
    # A rematch draws from this many of the latest winners.
    rematch_window: int = Field(18, ge=4)
    # Shows samples of the prior, with no regard to the estimate or to disagreement.
    random_queries: bool = False


class IdealPointSettings(BaseModel):
    """Distances are relative: two random pictures are about 1 apart."""

    model_config = ConfigDict(frozen=True, extra="forbid")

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
    # Every so many queries, one tests whether the person's choices follow the belief.
    check_every: int = Field(10, ge=1)
    descent_steps: int = Field(2, ge=1, le=64)
    # The least length of a latent that is shown, as a share of a typical one's. Directions that
    # no answer has settled are best left near zero, but a generator draws mud if all are.
    shortest: float = Field(0.7, ge=0.5, le=1)
    caution: _Size = 0.3
    slider_reach: _Positive = 0.6


StrategyName = Literal["ideal-point", "pbig"]
StrategySettings = IdealPointSettings | PbigSettings
STRATEGIES: dict[str, type[StrategySettings]] = {
    "ideal-point": IdealPointSettings,
    "pbig": PbigSettings,
}
DEFAULT_STRATEGY: Final = "ideal-point"


def parse_settings(strategy: str, text: str = "{}") -> StrategySettings:
    if strategy not in STRATEGIES:
        raise InvalidInputError(
            f"unknown strategy {strategy!r}; choose from: {', '.join(STRATEGIES)}"
        )
    try:
        return STRATEGIES[strategy].model_validate_json(text)
    except ValidationError as error:
        raise InvalidInputError(f"strategy settings: {explain(error.errors())}") from error
