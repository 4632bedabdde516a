"""What a strategy is given, what it gives back, and how it declares itself."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, Self, TypeVar, get_args

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError

from pbig.errors import InvalidInputError, explain
from pbig.schema import Spec
from pbig.search.interview import Interviewer
from pbig.search.learned import LearnedArtifact, StrategyArtifactKind
from pbig.search.parts import Parts
from pbig.search.questions import CLOSEST, Observation, Question
from pbig.search.seeds import Stream
from pbig.search.space import Latents, SearchSpace, rounded

# "progress": its proposals say how far the search has come. "refinements": it has `refine`.
# "parts": it can ask about a part, and learns from answers about one. "features": in a large space,
# it learns from `Observation.features`. "interview": it can ask about an attribute in words.
Ability = Literal["progress", "refinements", "parts", "features", "interview"]
# More answers still help; they add little to a result that they agree on; or they say nothing.
ProgressState = Literal["searching", "settled", "stuck"]
PROGRESS_STATES = get_args(ProgressState)
# The gradient of the discriminator's score: latents [n, dim] to [n, dim].
Critic = Callable[[Latents], Latents]
State = dict[str, NDArray[Any]]


class StrategySettings(Spec):
    """The base of a strategy's settings. Each needs a default. A session pins all of them."""


_Settings = TypeVar("_Settings", bound=StrategySettings)


@dataclass(frozen=True, eq=False)
class StrategyInputs(Generic[_Settings]):
    """All that is known before the first answer."""

    settings: _Settings
    space: SearchSpace
    seed: int
    artifact: LearnedArtifact | None = None  # None also where the model has none of that kind.
    start: Latents | None = None  # [dim]: a picture that is like the target
    parts: Parts = ()  # Those that it may ask about.
    interviewer: Interviewer | None = None  # With one, it may ask about attributes in words.


@dataclass(frozen=True, eq=False)
class Turn:
    """A request for the next query."""

    number: int  # No two turns of a search share it.
    choices: int
    estimate: Latents | None  # [dim]: the one that the person last saw, if any
    rng: np.random.Generator  # Seeded by the search and `number`.
    critic: Critic | None = None  # None for a model with no discriminator.


@dataclass(frozen=True)
class Progress:
    value: float  # From 0 to 1: the chance that the estimate picks the target out of 500 others.
    state: ProgressState


@dataclass(frozen=True, eq=False)
class ScoredQuery:
    """A query that a strategy could ask next. The one with the highest score is asked."""

    latents: Latents  # [choices, dim]
    score: float = 0.0
    question: Question = CLOSEST

    def shuffled(self, rng: np.random.Generator) -> "ScoredQuery":
        """The query as it is shown and stored. A picture's place then says nothing about it.

        The samples of an attribute's values stay in the values' order.
        """
        latents = self.latents if self.question.asked_attribute else rng.permutation(self.latents)
        return ScoredQuery(rounded(latents), self.score, self.question)


@dataclass(frozen=True, eq=False)
class Proposal:
    estimate: Latents  # [dim]
    queries: Sequence[ScoredQuery]  # At least one.
    progress: Progress | None = None
    revision: int = 1  # `Search` sets it to that of the strategy's spec.

    def select(self, seed: int, turn: int) -> ScoredQuery:
        """The query to show. Of several with the highest score, it is the first."""
        best = max(self.queries, key=lambda query: query.score)
        return best.shuffled(Stream.SELECT.rng(seed, turn))


@dataclass(frozen=True, eq=False)
class Refinements:
    """Ways for a person to steer by hand, near the end."""

    alternatives: Latents  # [n, dim]: other pictures that fit the answers
    sliders: Latents  # [n, dim]: the most uncertain directions, each as long as a slider reaches


class Strategy(ABC):
    """Holds what was learned from one search's answers.

    That state is a cache: it can be dropped at any time, and rebuilt by observing the answers
    again. The estimate is no part of it. Each turn brings the estimate, so that a rebuilt strategy
    goes on from the picture that the person last saw.
    """

    @property
    def nbytes(self) -> int:
        """About how much memory the state takes. The reward service sizes its cache by this."""
        return 1 << 20

    def snapshot(self) -> Self | None:
        """A copy that later answers leave as it is. With none, an undo learns all answers again."""
        return None

    def state(self) -> State | None:
        """All that it has learned, for a saved search. With none, a load learns it all again."""
        return None

    def restore(self, state: State) -> None:
        """Takes on the `state` of a strategy that was made from the same inputs."""
        raise NotImplementedError

    @abstractmethod
    def observe(self, observations: Sequence[Observation]) -> None:
        """Learns from further answers. A rebuild brings all of them in one call."""

    @abstractmethod
    def propose(self, turn: Turn) -> Proposal:
        """The next estimate, and one or more queries. It must not change the state."""

    def refine(self, turn: Turn) -> Refinements:
        """Alternatives to the turn's estimate, for a strategy that declares "refinements"."""
        raise NotImplementedError


@dataclass(frozen=True)
class Ablation:
    """A benchmark's arm that differs in one respect from the arm `versus`."""

    name: str
    settings: Mapping[str, Any] = field(default_factory=dict)
    versus: str = "full"
    without_artifact: bool = False
    told_attributes: bool = False
    needs_discriminator: bool = False


@dataclass(frozen=True, eq=False)
class StrategySpec:
    """Declares a strategy. The rest of pbig knows a strategy only by this."""

    name: str
    create: Callable[[StrategyInputs[Any]], Strategy]
    settings: type[StrategySettings] = StrategySettings
    revision: int = 1  # Goes up when the same answers would bring other queries.
    abilities: Sequence[Ability] = ()
    artifact: StrategyArtifactKind | None = None
    # A model's own artifact fits only the defaults of these settings.
    artifact_depends_on: Sequence[str] = ()
    suites: Mapping[str, Sequence[Ablation]] = field(default_factory=dict)  # For `pbig bench`.

    def parse(self, settings: Mapping[str, Any] | None = None) -> StrategySettings:
        try:
            return self.settings.model_validate(settings or {})
        except ValidationError as error:
            raise InvalidInputError(f"strategy settings: {explain(error.errors())}") from error

    def complete(self, settings: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """Every setting, as a session pins them."""
        return self.parse(settings).model_dump(mode="json")

    def takes_features(self, space: SearchSpace) -> bool:
        return "features" in self.abilities and space.is_large

    def artifact_for(
        self, settings: Mapping[str, Any] | None = None
    ) -> StrategyArtifactKind | None:
        """Which of the model's artifacts a search gets, if it changes these settings."""
        return None if set(settings or ()) & set(self.artifact_depends_on) else self.artifact
