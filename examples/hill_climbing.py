"""A whole strategy in one file: hill climbing. docs/extending.md says how to install it."""

from collections.abc import Sequence

from pydantic import Field

from pbig.search import (
    Latents,
    Neither,
    Observation,
    Proposal,
    ScoredQuery,
    Strategy,
    StrategyInputs,
    StrategySettings,
    StrategySpec,
    Turn,
)


class HillClimbingSettings(StrategySettings):
    sigma: float = Field(0.5, gt=0)  # How far a neighbour lies, in deviations of the prior.


class HillClimbing(Strategy):
    """Shows the latest winner beside neighbours of it.

    Until something is chosen, and after "neither", it shows random pictures in their place.
    """

    def __init__(self, inputs: StrategyInputs[HillClimbingSettings]) -> None:
        self._space, self._sigma = inputs.space, inputs.settings.sigma
        self._winner: Latents | None = inputs.start
        self._lost = inputs.start is None

    def observe(self, observations: Sequence[Observation]) -> None:
        for observation in observations:
            self._lost = isinstance(observation.answer, Neither) and not self._lost
            if observation.winner is not None:
                self._winner = observation.winner

    def propose(self, turn: Turn) -> Proposal:
        space = self._space
        latents = space.project(space.sample(turn.choices, turn.rng))
        if self._winner is not None:
            latents[0] = self._winner
            if not self._lost:
                others = turn.choices - 1
                latents[1:] = space.around(self._winner, others, self._sigma, 0.2, turn.rng)
        return Proposal(estimate=latents[0], queries=[ScoredQuery(latents)])


SPEC = StrategySpec("hill-climbing", HillClimbing, HillClimbingSettings)
