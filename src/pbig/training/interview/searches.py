"""Whole searches by the real strategy, which show how many screens of pictures an answer saves.

The simulated person sees through the model's embedding, so no picture is drawn.
"""

from collections.abc import Mapping

import numpy as np

from pbig.evaluation.people import CalibratedPerson
from pbig.evaluation.protocol import DISTRACTORS
from pbig.evaluation.response_model import choice_probabilities
from pbig.models.model import Model
from pbig.search.interview import Interviewer
from pbig.search.questions import Observation, WhichValue
from pbig.search.search import Search
from pbig.search.seeds import Stream
from pbig.search.space import Attribute, Latents
from pbig.search.strategies.ideal_point.geometry import log_distances
from pbig.search.strategies.ideal_point.settings import IdealPointSettings
from pbig.search.strategies.ideal_point.strategy import prior_for
from pbig.search.strategies.ideal_point.testimony import interview_for

_SLOPE = 12  # About the calibrated person's on `faces`.


class Searches:
    """They are the page's: screens of four, with questions about parts."""

    def __init__(self, model: Model, screens: int) -> None:
        self._model, self._screens = model, screens
        self._prior = prior_for(IdealPointSettings(), model.space, model.learned.get("embedding"))
        self.interview = interview_for(self._prior)

    def screens_needed(self, target: Latents, said: Mapping[Attribute, int], seed: int) -> int:
        """How many of the search's estimates fail to identify the target."""
        geometry, rng, person = self._prior.geometry, Stream.PERSON.rng(seed), CalibratedPerson()
        wanted, _ = geometry.preferences(target[None], np.zeros((1, geometry.leanings), np.float32))
        # This interviewer asks nothing more than it is told here.
        search, estimates = Search(self._model, seed=seed, parts=True, interview=Interviewer()), []
        for attribute, value in said.items():
            samples = search.space.variants(target, attribute)
            search.observe(
                [Observation.of(samples, value, question=WhichValue(attribute=attribute))]
            )
        for turn in range(self._screens):
            proposal = search.propose(None, turn)
            estimates.append(proposal.estimate)
            query = proposal.select(seed, turn)
            rows = geometry.design_rows(query.latents) * geometry.masks[query.question.asked_part]
            distances = log_distances(rows, wanted)[0][:, 0].astype(float)
            odds = choice_probabilities(person, distances, _SLOPE)
            choice = rng.choice(len(odds), p=odds)
            search.observe([Observation.of(query.latents, choice, question=query.question)])
        rows = geometry.design_rows(np.array(estimates)) * geometry.masks[None]
        line_up = np.concatenate([wanted, self._prior.line_up[:DISTRACTORS]])
        return int(np.count_nonzero((rows @ line_up.T).argmin(1)))
