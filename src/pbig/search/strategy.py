"""The interface that the reward service runs."""

from collections.abc import Sequence
from typing import Protocol

from pbig.search.ensemble import Parameters
from pbig.search.history import Critic, Observation, Proposal
from pbig.search.pbig import PbigStrategy
from pbig.search.settings import PbigSettings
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


def create_strategy(
    settings: PbigSettings, space: SearchSpace, seed: int, warm_start: Parameters | None = None
) -> Strategy:
    return PbigStrategy(settings, space, seed, warm_start)
