"""Learns the target, and the person, from one answer at a time and at a constant cost."""

from collections.abc import Sequence
from threading import Condition

import numpy as np
import torch
from cachetools import LRUCache, cached

from pbig.search.embedding import Embedding, no_embedding
from pbig.search.history import Critic, Observation, Proposal, Refinements
from pbig.search.ideal_point.belief import Belief
from pbig.search.ideal_point.care import Care, chances
from pbig.search.ideal_point.geometry import Geometry
from pbig.search.ideal_point.outlook import Outlook
from pbig.search.ideal_point.progress import Tracker, evidence_of
from pbig.search.ideal_point.queries import Queries
from pbig.search.seeds import Stream
from pbig.search.settings import IdealPointSettings
from pbig.search.space import Latents, SearchSpace, rounded
from pbig.search.tensors import to_tensor

_PRIOR_SAMPLES = 16_384
_DRIFT_EVERY = 10
_ALTERNATIVES, _SLIDERS, _FULL_DESCENT = 4, 3, 12


class IdealPointStrategy:
    def __init__(
        self,
        settings: IdealPointSettings,
        space: SearchSpace,
        seed: int,
        embedding: Embedding | None = None,
        start: Latents | None = None,
    ) -> None:
        self._settings, self._space, self._seed, self._start = settings, space, seed, start
        self._geometry, self._prior = _prior(settings, space, embedding, start)
        self._belief, self._care, self._tracker = self._prior, Care(), Tracker()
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
    def propose(
        self,
        space: SearchSpace,
        estimate: Latents | None,
        choices: int,
        turn: int,
        critic: Critic | None = None,
    ) -> Proposal:
        """The candidates are the query itself, since choosing it takes the whole belief."""
        settings, rng = self._settings, Stream.PROPOSE.rng(self._seed, turn)
        outlook = self._outlook(space)
        latent = outlook.project(space.sample(1, rng) if estimate is None else estimate[None])[0]
        if self._answers or self._start is None:
            steps = _FULL_DESCENT if estimate is None else settings.descent_steps
            latent = outlook.descend(latent, self._belief.mean, steps)
        queries = Queries(settings, outlook, rng)
        if self._lost > 0.5 and self._answers % 3:
            candidates = queries.afar(choices)
        elif self._answers % settings.check_every == settings.check_every - 1:
            candidates = queries.check(latent, choices)
        else:
            candidates = queries.mirrored(latent, choices, self._care, self._answers)
        margins, _ = outlook.margins(self._geometry.describe(to_tensor(candidates)))
        return Proposal(
            rounded(latent), candidates, -margins[None].numpy(force=True), self._tracker.progress
        )

    @torch.inference_mode()
    def refine(self, space: SearchSpace, estimate: Latents, turn: int) -> Refinements:
        rng = Stream.REFINE.rng(self._seed, turn)
        outlook = self._outlook(space)
        deviations = self._belief.deviations(_ALTERNATIVES // 2, rng)
        alternatives = [
            outlook.descend(estimate, self._belief.mean + deviation, _FULL_DESCENT)
            for deviation in torch.cat([deviations, -deviations])
        ]
        sliders = Queries(self._settings, outlook, rng).uncertain_directions(estimate, _SLIDERS)
        return Refinements(np.stack(alternatives), sliders)

    def _outlook(self, space: SearchSpace) -> Outlook:
        return Outlook(self._geometry, self._belief, space, self._settings.shortest)

    def _learn(self, observation: Observation) -> None:
        settings, choice, count = self._settings, observation.choice, len(observation.latents)
        rows = self._geometry.describe(to_tensor(observation.latents))
        margins, slopes = self._outlook(self._space).margins(rows)
        noise = float(self._geometry.noise(rows))
        forecast = self._belief.forecast(slopes)
        margins = margins + forecast.values
        meant = chances(margins, choice, noise, settings.neither_blur)
        likelihoods, self._care = self._care.weigh(meant, count + 2, observation.weight)
        self._belief = self._belief.given(forecast, likelihoods)
        if self._answers % _DRIFT_EVERY == 0:
            drift = settings.doubted_drift if self._tracker.doubted else settings.drift
            self._belief = self._belief.relaxed(self._prior, _DRIFT_EVERY * drift)

        self._lost += 0.3 * observation.weight * ((choice == "neither") - self._lost)
        narrowed = 1 - self._geometry.uncertainty(self._belief.root) / self._unknown
        evidence = evidence_of(margins, choice, noise, float(likelihoods.mean()))
        self._tracker.record(choice, observation.weight * evidence, narrowed)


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
    """Searches of one space share it. With a `start`, the target is expected to be like that."""
    geometry = Geometry(settings, space, embedding or no_embedding(space.dim))
    rng = Stream.INITIALISE.rng(0)
    if start is None:
        targets = space.sample(_PRIOR_SAMPLES, rng)
    else:
        targets = space.around(start, _PRIOR_SAMPLES // 2, settings.start_spread, 0.5, rng)
    return geometry, Belief.fit(geometry.tastes(targets, rng))
