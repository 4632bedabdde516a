"""The one loop of ask, tell and estimate. Notebooks, the services and benchmarks all run it."""

import math
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Protocol, Self, SupportsIndex
from weakref import WeakSet

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from pbig.errors import FaultError, InvalidInputError
from pbig.schema import read_integer
from pbig.search.features import REMEMBERED_ANSWERS, features_of
from pbig.search.interview import Interviewer, askable
from pbig.search.learned import ArtifactKind, LearnedArtifact
from pbig.search.parts import Parts, parts_of
from pbig.search.questions import CHOICES, Observation, answered_question
from pbig.search.registry import DEFAULT_STRATEGY, find_strategy
from pbig.search.results import Estimate, Images, Query
from pbig.search.saved import SavedAnswer, SavedSearch
from pbig.search.seeds import Stream, read_seed
from pbig.search.space import Latents, SearchSpace, rounded
from pbig.search.strategy import (
    PROGRESS_STATES,
    Critic,
    Progress,
    Proposal,
    Refinements,
    ScoredQuery,
    Strategy,
    StrategyInputs,
    Turn,
)

QUICK_UNDOS = 4  # So many undos in a row go back to a snapshot, and learn nothing again.
_QUICK_TO_LEARN = 40  # A file with no more answers than this is spared the strategy's state.
_FINGERPRINT_SIDE, _FINGERPRINT_LEVELS = 8, 4  # Other hardware rounds a picture differently.


class Searchable(Protocol):
    """The part of a `pbig.Model` that a search needs."""

    name: str
    version: str
    space: SearchSpace
    learned: dict[ArtifactKind, LearnedArtifact]

    @property
    def critic(self) -> Critic | None: ...

    @property
    def interviewer(self) -> Interviewer: ...

    def conditioned(self, condition: Mapping[str, Any]) -> SearchSpace: ...

    def images(self, latents: Latents) -> Images: ...


@dataclass
class _Screen:
    """The estimate and the query after some number of answers.

    Pictures are drawn when they are first wanted.
    """

    latent: Latents
    scored: ScoredQuery
    progress: Progress | None
    query: Query | None = None
    estimate: Estimate | None = None
    features: Latents | None = None  # Of the query's pictures, if the strategy takes them.


class Search:
    """One person's search for one picture.

    The same model, seed and answers give the same pictures as a session of the HTTP API.

    Args:
        model: A `pbig.Model`.
        choices: How many pictures a query has, from 2 to 9.
        seed: Decides every random draw. By default it is random.
        strategy: A strategy's name. `settings` changes some of its settings.
        condition: Attributes to fix, and the model's "text", "vector" or "image" if it takes one.
        parts: Whether a query may ask about one part of its pictures: see `Query.part`.
        interview: Whether the first queries may ask about attributes in words: see
            `Query.attribute`. An `Interviewer` replaces the model's own.
        start: A latent whose picture is like the target, such as an earlier search's estimate.
        artifact: A warm start or an embedding to use in place of the model's own, or None.
    """

    def __init__(
        self,
        model: Searchable,
        *,
        choices: int = 4,
        seed: int | None = None,
        strategy: str = DEFAULT_STRATEGY,
        settings: Mapping[str, Any] | None = None,
        condition: Mapping[str, Any] | SearchSpace | None = None,
        parts: bool = False,
        interview: bool | Interviewer = False,
        start: ArrayLike | None = None,
        artifact: LearnedArtifact | Literal["current"] | None = "current",
    ) -> None:
        if not hasattr(model, "conditioned"):
            raise InvalidInputError(
                f"model must be a pbig.Model, not a {type(model).__name__}: "
                "use pbig.Model.load or pbig.Model.from_callable"
            )
        self.model, self.seed = model, read_seed(seed)
        self.choices = read_integer(choices, "choices", CHOICES)
        self._spec = spec = find_strategy(strategy)
        space = condition
        if not isinstance(space, SearchSpace):
            space = model.conditioned(space or {})
        if artifact == "current":
            kind = spec.artifact_for(settings)
            artifact = model.learned.get(kind) if kind else None
        if artifact is not None and not (
            isinstance(artifact, LearnedArtifact)
            and (artifact.kind, artifact.model_version) == (spec.artifact, model.version)
        ):
            raise InvalidInputError("artifact must be None, or one for this strategy and model")
        if start is not None:
            start = rounded(space.read(start, "start")[0])
        self._takes_features = spec.takes_features(space)
        artifact = None if self._takes_features else artifact
        offered = parts_of(artifact) if parts and "parts" in spec.abilities else ()
        interviewer = None
        if interview and "interview" in spec.abilities and askable(space):
            interviewer = interview if isinstance(interview, Interviewer) else model.interviewer
        self._inputs = StrategyInputs(
            spec.parse(settings), space, self.seed, artifact, start, offered, interviewer
        )

        self._history: list[Observation] = []
        self._screens: list[_Screen] = []  # One for each answer, and the open one once it is made.
        self._told = WeakSet[Query]()
        # The strategy is a cache of the history: it has learned this many answers, or is None.
        self._strategy: Strategy | None = spec.create(self._inputs)
        self._learned = 0
        self._snapshots: dict[int, Strategy | None] = {}  # By how many answers each has learned.

    def __repr__(self) -> str:
        return f"<Search of {self.model.name} with {self.strategy}: {self.answers} answers>"

    @property
    def strategy(self) -> str:
        return self._spec.name

    @property
    def space(self) -> SearchSpace:
        return self._inputs.space

    @property
    def parts(self) -> Parts:
        """The parts that can be asked about. Empty unless `parts` and the embedding allow."""
        return self._inputs.parts

    @property
    def answers(self) -> int:
        """How many answers count: those that were told, and not undone."""
        return len(self._history)

    @property
    def estimate(self) -> Estimate:
        screen = self._screen()
        if screen.estimate is None:
            (image,) = self.model.images(screen.latent[None])
            screen.estimate = Estimate(image, self.answers, screen.latent.copy())
        return screen.estimate

    @property
    def progress(self) -> Progress | None:
        """How far the search has come. None with a strategy that can't tell."""
        return self._screen().progress

    def ask(self) -> Query:
        """The open query. It stays the same until it is answered."""
        screen = self._screen()
        if screen.query is None:
            latents = screen.scored.latents
            screen.query = Query(screen.scored.question, self.model.images(latents), latents.copy())
            if self._takes_features:
                screen.features = features_of(screen.query.images)
        return screen.query

    def tell(
        self,
        query: Query,
        choice: SupportsIndex | str,
        *,
        part: str | None = None,
        best: bool = False,
    ) -> None:
        """Answers the open query with an image's index, "equal" or "neither".

        Of a part the choice can also be "unsure", and of an attribute it is an index or "unsure".
        `part` names the one of `parts` that the choice is about, whatever the query asked.
        `best` also marks the chosen image as the best so far, which some strategies use.
        """
        if not isinstance(query, Query):
            raise InvalidInputError(f"tell takes the query that ask gave, not {query!r:.80}")
        if query in self._told:
            raise InvalidInputError("this query was already answered: ask for the next, or undo")
        if len(self._screens) == self.answers or query is not self._screens[-1].query:
            raise InvalidInputError("this query is another search's, or was replaced by an undo")
        screen, marked = self._screens[-1], self._history[-1].best if self._history else None
        question = answered_question(query.question, part, self.parts)
        observation = Observation.of(screen.scored.latents, choice, 1, marked, question)
        if best:
            if not question.ranks_pictures:
                raise InvalidInputError(
                    "best needs an answer about whole pictures, not a part or an attribute"
                )
            if observation.winner is None:
                raise InvalidInputError(f"best needs a chosen image, and the choice is {choice!r}")
            observation = replace(observation, best=observation.winner)
        self._history.append(replace(observation, features=screen.features))
        self._told.add(query)
        if self.answers > 1:  # Old pictures would fill the memory. An undo draws them again.
            self._screens[-2].query = self._screens[-2].estimate = None

    def undo(self) -> None:
        """Takes back the last answer. Its query is open again."""
        if not self._history:
            raise InvalidInputError("there is no answer to undo")
        self._history.pop()
        del self._screens[self.answers + 1 :]
        if query := self._screens[-1].query:
            self._told.discard(query)
        if self._learned > self.answers:
            self._strategy, self._learned = self._snapshots.pop(self.answers, None), self.answers

    def save(self, path: str | PathLike[str]) -> None:
        """Writes all that `load` needs beside the model, as JSON."""
        inputs = self._inputs
        state = self._fitted().state() if self.answers > _QUICK_TO_LEARN else None
        SavedSearch(
            model=self.model.name,
            model_version=self.model.version,
            fingerprint=self._fingerprint,
            space=inputs.space,
            strategy=self.strategy,
            settings=inputs.settings.model_dump(mode="json"),
            choices=self.choices,
            seed=self.seed,
            parts=bool(self.parts),
            interviewer=inputs.interviewer,
            start=inputs.start,
            artifact=inputs.artifact and inputs.artifact.file,
            answers=[
                SavedAnswer(
                    estimate=screen.latent,
                    progress=screen.progress,
                    question=screen.scored.question,
                    latents=list(told.latents),
                    choice=told.choice,
                    part=part.name if (part := told.question.asked_part) else None,
                    best=told.best,
                    features=[] if told.features is None else list(told.features),
                )
                for screen, told in zip(self._screens, self._history, strict=False)
            ],
        ).write(Path(path).expanduser(), state, self._spec.revision)

    @classmethod
    def load(cls, path: str | PathLike[str], model: Searchable) -> Self:
        """The search that was saved, on the model that it was made with. It goes on as before."""
        saved = SavedSearch.read(Path(path).expanduser())
        other = InvalidInputError(
            f"{path} was saved with another model: {saved.model}, version {saved.model_version}"
        )
        if saved.model_version != model.version:
            raise other
        kind, artifact = find_strategy(saved.strategy).artifact, None
        if kind and saved.artifact:
            artifact = LearnedArtifact(kind, model.version, saved.artifact)
        pinned = saved.model_dump(include={"choices", "seed", "strategy", "settings", "parts"})
        pinned["interview"] = saved.interviewer or False
        search = cls(model, condition=saved.space, start=saved.start, artifact=artifact, **pinned)
        then, now = (list(pixels) for pixels in (saved.fingerprint, search._fingerprint))
        if len(then) != len(now) or not np.allclose(then, now, 0, _FINGERPRINT_LEVELS):
            raise other
        for told in saved.answers:
            latents = search.space.read(told.latents, "a saved query", told.question.sizes)
            scored = ScoredQuery(latents, question=told.question)
            search._screens.append(_Screen(told.estimate, scored, told.progress))
            question = answered_question(told.question, told.part, search.parts)
            observation = Observation.of(latents, told.choice, 1, told.best, question)
            search._history.append(observation.with_features(told.features))
        search._require_learnable(search._history)
        if search._strategy and (state := saved.sealed_state(search._spec.revision)):
            search._strategy.restore(state)
            search._learned = search.answers
        return search

    # The three steps below are what `ask` and `tell` are made of. A caller that keeps the history
    # itself, as the reward service does with a session's log, uses them in place of those.

    def observe(self, observations: Sequence[Observation]) -> None:
        """Has the strategy learn from answers, which the search doesn't keep.

        Pictures are drawn again for any features that the strategy needs and the answers lack.
        """
        self._require_learnable(observations)
        if self._takes_features:
            observations = [self._perceived(told) for told in observations[-REMEMBERED_ANSWERS:]]
        self._fitted().observe(observations)

    def propose(self, estimate: Latents | None, turn: int) -> Proposal:
        """The next estimate and scored queries. `estimate` is the one that was last shown."""
        proposal = self._fitted().propose(self._turn(estimate, turn, Stream.PROPOSE))
        try:
            return self._checked(proposal)
        except InvalidInputError as error:
            raise FaultError(f"strategy {self.strategy!r} is at fault: {error}") from error

    def refine(self, estimate: Latents | None, turn: int) -> Refinements:
        """Alternatives to an estimate, and sliders."""
        if estimate is None or "refinements" not in self._spec.abilities:
            raise InvalidInputError("refinements need an estimate, and a strategy that offers them")
        return self._fitted().refine(self._turn(estimate, turn, Stream.REFINE))

    def snapshot(self) -> Self | None:
        """A copy for those steps, which later answers leave as it is, if the strategy has one."""
        if (strategy := self._fitted().snapshot()) is None:
            return None
        twin = copy(self)
        twin._strategy, twin._snapshots = strategy, {}
        twin._history, twin._screens = self._history.copy(), self._screens.copy()
        return twin

    @property
    def nbytes(self) -> int:
        """About how much memory the strategy's state takes."""
        return self._fitted().nbytes

    def _require_learnable(self, observations: Sequence[Observation]) -> None:
        """Any other strategy would take an answer about a part for one about the whole picture."""
        if "parts" not in self._spec.abilities and any(o.question.asked_part for o in observations):
            raise InvalidInputError(f"the {self.strategy} strategy takes no answers about a part")
        interviews = "interview" in self._spec.abilities and not self.space.is_large
        known = (None, *(self.space.attributes if interviews else ()))
        if any(o.question.asked_attribute not in known for o in observations):
            raise InvalidInputError("this search takes no answers about that attribute")

    def _perceived(self, observation: Observation) -> Observation:
        if observation.features is not None:
            return observation
        return observation.with_features(features_of(self.model.images(observation.latents)))

    def _screen(self) -> _Screen:
        if len(self._screens) == self.answers:
            previous = self._screens[-1].latent if self._screens else self._inputs.start
            proposal = self.propose(previous, self.answers)
            scored = proposal.select(self.seed, self.answers)
            self._screens.append(_Screen(proposal.estimate, scored, proposal.progress))
        return self._screens[-1]

    def _fitted(self) -> Strategy:
        """The strategy, once it has learned the history. An interruption leaves none half-taught.

        Answers are learned one at a time, so a rebuilt strategy equals the one that it replaces.
        """
        strategy, self._strategy = self._strategy, None
        if strategy is None:
            strategy, self._learned, self._snapshots = self._spec.create(self._inputs), 0, {}
        for observation in self._history[self._learned :]:
            self._snapshots.pop(self._learned - QUICK_UNDOS, None)
            if self._learned >= self.answers - QUICK_UNDOS:
                self._snapshots[self._learned] = strategy.snapshot()
            self._learned += 1
            strategy.observe([observation])
        self._strategy = strategy
        return strategy

    def _turn(self, estimate: Latents | None, number: int, stream: Stream) -> Turn:
        own = None if estimate is None else estimate.copy()
        return Turn(number, self.choices, own, stream.rng(self.seed, number), self.model.critic)

    def _checked(self, proposal: Proposal) -> Proposal:
        """Anybody can write a strategy, and what it proposes goes into a session's log for good.

        Fixed attributes are written in here, so no strategy can go against a person's correction.
        """
        space = self.space
        if not proposal.queries or not all(math.isfinite(q.score) for q in proposal.queries):
            raise InvalidInputError("it must propose at least one query, each with a finite score")
        if any(q.question.asked_part not in (None, *self.parts) for q in proposal.queries):
            raise InvalidInputError("it may ask only about the parts in its inputs")
        attributes = (None, *(askable(space) if self._inputs.interviewer else ()))
        if any(q.question.asked_attribute not in attributes for q in proposal.queries):
            raise InvalidInputError(
                "it may ask only about open attributes, and with an interviewer"
            )
        progress = proposal.progress if "progress" in self._spec.abilities else None
        if progress and not (0 <= progress.value <= 1 and progress.state in PROGRESS_STATES):
            raise InvalidInputError(f"{progress} needs a value from 0 to 1, and a known state")
        return Proposal(
            rounded(space.snap(space.read(proposal.estimate, "its estimate"))[0]),
            [replace(query, latents=self._checked_latents(query)) for query in proposal.queries],
            progress and Progress(round(float(progress.value), 3), progress.state),
            self._spec.revision,
        )

    def _checked_latents(self, query: ScoredQuery) -> Latents:
        space, count = self.space, query.question.pictures(self.choices)
        latents = space.snap(space.read(query.latents, "a query", range(count, count + 1)))
        if attribute := query.question.asked_attribute:
            latents[:, dict(space.blocks())[attribute]] = np.eye(count)
        return latents

    @cached_property
    def _fingerprint(self) -> bytes:
        (image,) = self.model.images(self.model.space.sample(1, np.random.default_rng(0)))
        return image.resize((_FINGERPRINT_SIDE,) * 2, Image.Resampling.BOX).tobytes()
