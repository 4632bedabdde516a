"""What a person would get with no search: the nearest of many pictures, or attributes alone."""

from collections.abc import Iterator

import numpy as np

from pbig.evaluation.judges import Judge, relative_distances
from pbig.evaluation.plan import Plan
from pbig.evaluation.targets import Target
from pbig.models.images import Pixels
from pbig.models.model import Model
from pbig.search.seeds import Stream

CHUNK = 250
_ATTRIBUTE_SAMPLES = 16


class Baselines:
    """Each method gives one distance for each of the plan's targets."""

    def __init__(self, plan: Plan, model: Model, judge: Judge) -> None:
        self._plan, self._model, self._judge = plan, model, judge
        self.targets = [Target.of(task, model) for task in plan.trials(plan.arms[0])]
        self._wanted = judge.see(np.stack([target.picture for target in self.targets]))

    def nearest(self, pictures: Pixels) -> list[float]:
        """The paper's baseline. No real search can use it, since it needs the target itself."""
        return [float(distance) for distance in self._distances(pictures).min(axis=0)]

    def attributes_only(self) -> list[float]:
        """The mean over random pictures that have the target's attributes."""
        means = []
        for i, target in enumerate(self.targets):
            rng = Stream.ATTRIBUTES.rng(self._plan.seed, i)
            latents = target.space.sample(_ATTRIBUTE_SAMPLES, rng)
            means.append(float(self._distances(self._model.generate(latents))[:, i].mean()))
        return means

    def samples(self, chunk: int, count: int) -> Pixels:
        """Stands in for part of a training set that isn't at hand."""
        latents = self._model.space.sample(count, Stream.BASELINE.rng(self._plan.seed, chunk))
        return np.concatenate([self._model.generate(part) for part in _parts(latents)])

    def _distances(self, pictures: Pixels) -> np.ndarray:
        return np.concatenate(
            [
                relative_distances(self._judge.see(part), self._wanted, self._plan.scales)
                for part in _parts(pictures)
            ]
        )


def _parts(rows: np.ndarray) -> Iterator[np.ndarray]:
    return (rows[i : i + 16] for i in range(0, len(rows), 16))
