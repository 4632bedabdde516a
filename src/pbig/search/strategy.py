"""The interface that the reward service runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from pbig.search.embedding import Embedding
from pbig.search.ensemble import Parameters
from pbig.search.history import Critic, Observation, Proposal, Refinements
from pbig.search.ideal_point.strategy import IdealPointStrategy
from pbig.search.pbig import PbigStrategy
from pbig.search.settings import PbigSettings, StrategySettings
from pbig.search.space import Latents, SearchSpace


class Strategy(Protocol):
    """Holds what was learned from one search's answers.

    The estimate is no part of that state. It is passed in, so that a strategy which was rebuilt
    from the history goes on from the picture that the person last saw.
    """

    @property
    def nbytes(self) -> int:
        """About how much memory the state takes."""

    def observe(self, observations: Sequence[Observation]) -> None:
        """Learns from further answers, with a bounded number of training steps."""

    def propose(
        self,
        space: SearchSpace,
        estimate: Latents | None,
        choices: int,
        turn: int,
        critic: Critic | None = None,
    ) -> Proposal:
        """The next estimate and scored candidates. Changes nothing."""


@runtime_checkable
class Refiner(Protocol):
    """A strategy that knows what is still uncertain. Its proposals report progress too."""

    def refine(self, space: SearchSpace, estimate: Latents, turn: int) -> Refinements:
        """Changes nothing."""


@dataclass(frozen=True, eq=False)
class Foreknowledge:
    """What is known before the first answer. Each strategy takes what it can use."""

    warm_start: Parameters | None = None
    embedding: Embedding | None = None
    start: Latents | None = None  # A picture that is like the target.


def create_strategy(
    settings: StrategySettings, space: SearchSpace, seed: int, known: Foreknowledge
) -> Strategy:
    if isinstance(settings, PbigSettings):
        return PbigStrategy(settings, space, seed, known.warm_start)
    return IdealPointStrategy(settings, space, seed, known.embedding, known.start)
