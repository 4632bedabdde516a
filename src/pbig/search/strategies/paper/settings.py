"""The settings of the `pbig` strategy."""

from typing import Annotated

from pydantic import Field

from pbig.search.strategy import StrategySettings

_Share = Annotated[float, Field(ge=0, le=1)]
_Size = Annotated[float, Field(ge=0, le=100)]


class PbigSettings(StrategySettings):
    """The paper's method. Defaults marked "paper" are its own; it leaves the others open."""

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
