"""Learns the target, and the person, from one answer at a time and at a constant cost."""

from collections.abc import Sequence
from threading import Condition

import numpy as np
import torch
from cachetools import LRUCache, cached

from pbig.search.embedding import Embedding, no_embedding
from pbig.search.questions import Neither, Observation
from pbig.search.seeds import Stream
from pbig.search.space import Latents, SearchSpace, rounded
from pbig.search.strategies.ideal_point.acquisition import Acquisition
from pbig.search.strategies.ideal_point.belief import Belief
from pbig.search.strategies.ideal_point.expected_distance import ExpectedDistance
from pbig.search.strategies.ideal_point.geometry import Geometry
from pbig.search.strategies.ideal_point.progress import ProgressTracker, evidence_of
from pbig.search.strategies.ideal_point.response_model import ResponseModel, answer_likelihoods
from pbig.search.strategies.ideal_point.settings import IdealPointSettings
from pbig.search.strategy import Proposal, Refinements, ScoredQuery, Strategy, Turn
from pbig.search.tensors import to_tensor

_PRIOR_SAMPLES = 16_384
_DRIFT_EVERY = 10
_ALTERNATIVES, _SLIDERS, _FULL_DESCENT = 4, 3, 12


class IdealPointStrategy(Strategy):
    def __init__(
        self,
        settings: IdealPointSettings,
        space: SearchSpace,
        embedding: Embedding | None = None,
        start: Latents | None = None,
    ) -> None:
        self._settings, self._space, self._start = settings, space, start
        self._geometry, self._prior = _prior(settings, space, embedding, start)
        self._belief, self._responses, self._tracker = (
            self._prior,
            ResponseModel(),
            ProgressTracker(),
        )
        self._unknown = self._geometry.uncertainty(self._prior.root)
        self._answers, self._lost = 0, 0.0

    @property
    def nbytes(self) -> int:
        return self._belief.root.nbytes * (1 if self._start is None else 2) + 8192

    @torch.inference_mode()
    def observe(self, observations: Sequence[Observation]) -> None:
        recent = observations[-self._settings.refit_answers :]
        self._answers += len(observations) - len(recent)
        for observation in recent:
            self._answers += 1
            self._learn(observation)

    @torch.inference_mode()
    def propose(self, turn: Turn) -> Proposal:
        """Gives one query, since choosing among them takes the whole belief."""
        settings, distance, rng, estimate = (
            self._settings,
            self._distance(),
            turn.rng,
            turn.estimate,
        )
        begin = self._space.sample(1, rng) if estimate is None else estimate[None]
        latent = distance.project(begin)[0]
        if self._answers or self._start is None:
            steps = _FULL_DESCENT if estimate is None else settings.descent_steps
            latent = distance.descend(latent, self._belief.mean, steps)
        acquisition = Acquisition(settings, distance, rng)
        if self._lost > 0.5 and self._answers % 3:
            latents = acquisition.explore(turn.choices)
        elif self._answers % settings.check_every == settings.check_every - 1:
            latents = acquisition.probe(latent, turn.choices)
        else:
            latents = acquisition.mirrored(latent, turn.choices, self._responses, self._answers)
        return Proposal(rounded(latent), [ScoredQuery(latents)], self._tracker.progress)

    @torch.inference_mode()
    def refine(self, turn: Turn) -> Refinements:
        assert turn.estimate is not None
        distance = self._distance()
        deviations = self._belief.deviations(_ALTERNATIVES // 2, turn.rng)
        alternatives = [
            distance.descend(turn.estimate, self._belief.mean + deviation, _FULL_DESCENT)
            for deviation in torch.cat([deviations, -deviations])
        ]
        acquisition = Acquisition(self._settings, distance, turn.rng)
        sliders = acquisition.uncertain_directions(turn.estimate, _SLIDERS)
        return Refinements(np.stack(alternatives), sliders)

    def _distance(self) -> ExpectedDistance:
        return ExpectedDistance(self._geometry, self._belief, self._space, self._settings.shortest)

    def _learn(self, observation: Observation) -> None:
        settings, answer, count = self._settings, observation.answer, len(observation.latents)
        rows = self._geometry.design_rows(to_tensor(observation.latents))
        margins, slopes = self._distance().margins(rows)
        noise = float(self._geometry.noise(rows))
        predictive = self._belief.predictive(slopes)
        margins = margins + predictive.values
        meant = answer_likelihoods(margins, answer, noise, settings.neither_blur)
        likelihoods, self._responses = self._responses.weigh(meant, count + 2, observation.weight)
        self._belief = self._belief.posterior(predictive, likelihoods)
        if self._answers % _DRIFT_EVERY == 0:
            drift = settings.doubted_drift if self._tracker.doubted else settings.drift
            self._belief = self._belief.relaxed(self._prior, _DRIFT_EVERY * drift)

        self._lost += 0.3 * observation.weight * (isinstance(answer, Neither) - self._lost)
        narrowed = 1 - self._geometry.uncertainty(self._belief.root) / self._unknown
        evidence = evidence_of(margins, answer, noise, float(likelihoods.mean()))
        self._tracker.record(answer, observation.weight * evidence, narrowed)


def _identity(
    settings: IdealPointSettings,
    space: SearchSpace,
    embedding: Embedding | None,
    start: Latents | None,
) -> object:
    centre = start is not None and start.tobytes()
    return settings, space.model_dump_json(), embedding, centre, torch.get_default_device()


@cached(LRUCache(32), _identity, condition=Condition())  # A second caller waits for the first.
def _prior(
    settings: IdealPointSettings,
    space: SearchSpace,
    embedding: Embedding | None,
    start: Latents | None,
) -> tuple[Geometry, Belief]:
    """The prior belief, which searches of one space share.

    With a `start`, the target is expected to be like that picture.
    """
    geometry = Geometry(settings, space, embedding or no_embedding(space.dim))
    rng = Stream.INITIALISE.rng(0)
    if start is None:
        targets = space.sample(_PRIOR_SAMPLES, rng)
    else:
        targets = space.around(start, _PRIOR_SAMPLES // 2, settings.start_spread, 0.5, rng)
    return geometry, Belief.fit(geometry.preferences(targets, rng))
