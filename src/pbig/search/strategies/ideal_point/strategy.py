"""Learns the target, and the person, from one answer at a time and at a bounded cost."""

from collections import Counter
from collections.abc import Sequence
from copy import copy
from functools import reduce
from threading import Condition
from typing import Self

import numpy as np
from cachetools import LRUCache, cached

from pbig.search.blas import one_blas_thread
from pbig.search.embedding import Embedding, decode_embedding, no_embedding
from pbig.search.learned import LearnedArtifact
from pbig.search.parts import Part
from pbig.search.questions import Adjustment, Observation, Unsure
from pbig.search.seeds import Stream
from pbig.search.space import Latents, SearchSpace, rounded
from pbig.search.strategies.ideal_point.acquisition import most_informative, probe
from pbig.search.strategies.ideal_point.arrays import Floats
from pbig.search.strategies.ideal_point.estimate import estimate, refinements
from pbig.search.strategies.ideal_point.geometry import Geometry
from pbig.search.strategies.ideal_point.particles import Prior
from pbig.search.strategies.ideal_point.posterior import Posterior
from pbig.search.strategies.ideal_point.progress import CHANCE, ProgressTracker, margin
from pbig.search.strategies.ideal_point.settings import IdealPointSettings
from pbig.search.strategies.ideal_point.testimony import Testimony, interview_for
from pbig.search.strategy import (
    Proposal,
    Refinements,
    ScoredQuery,
    State,
    Strategy,
    StrategyInputs,
    Turn,
)

# A rebuild from more answers than this saves moves, except after its last few answers.
_REPLAYED_EXACTLY, _LAST_FEW, _MOVE_EVERY = 64, 24, 5
_FIRST_PROBE = 25  # Until then, every query is wide enough to show a change of mind.
_START_RIVALS, _START_WEIGHT = 3, 0.9


class IdealPointStrategy(Strategy):
    @one_blas_thread()
    def __init__(self, inputs: StrategyInputs[IdealPointSettings]) -> None:
        self._inputs, self._answers = inputs, 0  # It counts those about pictures.
        prior = prior_for(inputs.settings, inputs.space, inputs.artifact)
        self._testimony = Testimony.none(interview_for(prior)) if inputs.interviewer else None
        self._begin(prior)
        self._tracker = ProgressTracker()
        self._answered, self._unsure = Counter[Part](), Counter[Part]()

    @property
    def nbytes(self) -> int:
        return self._posterior.nbytes + (32 << 10)

    def snapshot(self) -> Self:
        twin = copy(self)
        twin._posterior, twin._tracker = copy(self._posterior), copy(self._tracker)
        twin._answered, twin._unsure = self._answered.copy(), self._unsure.copy()
        return twin

    def state(self) -> State:
        counts = [[self._answered[part], self._unsure[part]] for part in self._inputs.parts]
        own = {"answers": np.array([self._answers]), "parts": np.array(counts, int)}
        own |= self._testimony.state() if self._testimony else {}
        return own | self._posterior.state() | self._tracker.state()

    def restore(self, state: State) -> None:
        self._answers = state["answers"].item()
        for part, counts in zip(self._inputs.parts, state["parts"].tolist(), strict=True):
            self._answered[part], self._unsure[part] = counts
        if self._testimony:
            self._testimony = self._testimony.restored(state)
            self._posterior.evidence = self._testimony.evidence
        self._posterior.restore(state)
        self._tracker.restore(state)

    @one_blas_thread()
    def observe(self, observations: Sequence[Observation]) -> None:
        self._hear([told for told in observations if told.question.asked_attribute])
        observations = [told for told in observations if not told.question.asked_attribute]
        recent = observations[-self._inputs.settings.refit_answers :]
        self._answers += len(observations) - len(recent)
        moved = len(recent) if len(recent) <= _REPLAYED_EXACTLY else _LAST_FEW
        for left, observation in zip(range(len(recent), 0, -1), recent, strict=True):
            self._answers += 1
            self._learn(observation, left <= moved or left % _MOVE_EVERY == 0)

    @one_blas_thread()
    def propose(self, turn: Turn) -> Proposal:
        """Gives one query, since choosing among them takes the whole posterior."""
        posterior, answers, start = self._posterior, self._answers, self._inputs.start
        if answers or start is None:
            latent = rounded(estimate(posterior, answers))
        else:
            latent = self._inputs.space.project(start[None], self._inputs.settings.shortest)[0]
        if in_words := self._query_in_words():
            query = in_words
        elif answers >= _FIRST_PROBE and (answers + 1) % self._inputs.settings.check_every == 0:
            query = probe(posterior, latent, turn)
        else:
            query = most_informative(posterior, latent, self._answerable(), turn)
        informed = answers or start is not None or posterior.evidence is not None
        progress = self._tracker.progress(margin(posterior, latent)) if informed else CHANCE
        return Proposal(latent, [query], progress)

    @one_blas_thread()
    def refine(self, turn: Turn) -> Refinements:
        return refinements(self._posterior)

    def _query_in_words(self) -> ScoredQuery | None:
        """An answer about pictures ends the interview for good, and so does a starting picture."""
        inputs, testimony = self._inputs, self._testimony
        if self._answers or inputs.start is not None or not (testimony and inputs.interviewer):
            return None
        return testimony.next_query(inputs.interviewer, self._posterior)

    def _begin(self, prior: Prior, evidence: Floats | None = None) -> None:
        rng = Stream.INITIALISE.rng(self._inputs.seed)
        self._posterior = Posterior(prior, rng, evidence)
        if self._inputs.start is not None:
            self._lean_toward(self._inputs.start, rng)

    def _hear(self, observations: Sequence[Observation]) -> None:
        """Takes in answers in words. Before any about pictures, the posterior is drawn exactly."""
        if not (observations and self._testimony):
            return
        self._testimony = reduce(Testimony.after, observations, self._testimony)
        if self._answers:  # Later moves bring the particles round to it.
            self._posterior.evidence = self._testimony.evidence
        else:
            self._begin(self._posterior.prior, self._testimony.evidence)

    def _learn(self, observation: Observation, move: bool) -> None:
        posterior, part = self._posterior, observation.question.asked_part
        unsure = isinstance(observation.answer, Unsure)
        if part:
            (self._unsure if unsure else self._answered)[part] += 1
        if unsure or not observation.weight or part not in posterior.prior.geometry.masks:
            return
        rng = Stream.LEARN.rng(self._inputs.seed, self._answers)
        foreseen = posterior.weigh(observation, rng)
        if move:
            posterior.move(rng)
        if isinstance(observation.question, Adjustment) and observation.winner is not None:
            self._lean_toward(observation.winner, rng, observation.weight)
        self._tracker.record(observation, foreseen, posterior.uncertainty)

    def _lean_toward(self, latent: Latents, rng: np.random.Generator, weight: float = 1) -> None:
        """Takes a picture as soft evidence: answers that prefer it to the present guesses."""
        for _ in range(self._inputs.settings.start_answers):
            latents = np.vstack([latent, self._posterior.targets[:_START_RIVALS]])
            self._posterior.weigh(Observation.of(latents, 0, weight * _START_WEIGHT), rng)
            self._posterior.move(rng)

    def _answerable(self) -> dict[Part | None, float]:
        """The regions to choose from, each with the chance that the person can tell about it.

        "unsure" counts against its own part, and somewhat against the others. The first query is
        about the whole picture, which needs no explaining.
        """
        chances: dict[Part | None, float] = {None: 1}
        for part in self._inputs.parts if self._answers else ():
            told = 2 + self._answered[part] + self._answered.total() / 4
            chances[part] = told / (told + 2 * self._unsure[part] + self._unsure.total() / 2)
        return chances


def prior_for(
    settings: IdealPointSettings, space: SearchSpace, artifact: LearnedArtifact | None
) -> Prior:
    return _prior(settings, space, decode_embedding(artifact) if artifact else None)


def _identity(
    settings: IdealPointSettings, space: SearchSpace, embedding: Embedding | None
) -> object:
    return settings, space.model_dump_json(), embedding


@cached(LRUCache(32), _identity, condition=Condition())  # A second caller waits for the first.
def _prior(settings: IdealPointSettings, space: SearchSpace, embedding: Embedding | None) -> Prior:
    """Searches of one space share it."""
    return Prior(settings, space, Geometry(settings, space, embedding or no_embedding(space.dim)))
