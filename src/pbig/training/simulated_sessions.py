"""Many simulated sessions for the price of few images.

Judging an image costs far more than anything else in a simulation. So each picture of a gallery is
the target of one session, whose queries are random pairs of the others.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pbig.evaluation.judges import Judge, relative_distances
from pbig.evaluation.people import PersonSpec
from pbig.evaluation.person import answer
from pbig.models.model import Model
from pbig.search.questions import Observation
from pbig.search.space import Latents

GALLERY_SIZE = 128


@dataclass(frozen=True)
class Gallery:
    latents: Latents  # [n, dim]
    distances: NDArray[np.float32]  # [n, n]

    def sessions(
        self, person: PersonSpec, answers: int, rng: np.random.Generator
    ) -> list[list[Observation]]:
        count, sessions = len(self.latents), []
        for target, distances in enumerate(self.distances):
            first = rng.integers(count - 1, size=answers)
            second = (first + rng.integers(1, count - 1, size=answers)) % (count - 1)
            pairs = np.delete(np.arange(count), target)[np.stack([first, second], axis=1)]
            sessions.append(
                [Observation.of(self.latents[p], answer(person, distances[p], rng)) for p in pairs]
            )
        return sessions


def judge_gallery(
    model: Model, judge: Judge, scales: tuple[float, ...], rng: np.random.Generator
) -> Gallery:
    latents = model.space.sample(GALLERY_SIZE, rng)
    features = judge.see(model.generate(latents))
    return Gallery(latents, relative_distances(features, features, scales))
