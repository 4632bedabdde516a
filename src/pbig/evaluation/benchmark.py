"""A benchmark's folder. Each piece of work is a file named by a hash of what decides it.

So a run resumes where it stopped, and a run with more targets or arms reuses what is there.
"""

import hashlib
import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Protocol

import numpy as np

from pbig.evaluation.baselines import CHUNK, Baselines
from pbig.evaluation.plan import Plan
from pbig.evaluation.protocol import TrialResult, TrialSpec
from pbig.evaluation.results import FORMAT, Interval, Results, summarise
from pbig.models.images import Pixels
from pbig.runtime.files import write_atomically
from pbig.search.registry import find_strategy


class PictureSet(Protocol):
    """Pictures that can be read a slice at a time, such as a training set on disk."""

    def __len__(self) -> int: ...

    def __getitem__(self, rows: slice) -> Pixels: ...


class Benchmark:
    def __init__(self, folder: Path, plan: Plan) -> None:
        self._folder, self.plan = folder, plan

    def pending(self) -> list[TrialSpec]:
        specs = (spec for arm in self.plan.arms for spec in self.plan.trials(arm))
        by_path = {self._trial_path(spec): spec for spec in specs}  # Two arms can be the same.
        return [spec for path, spec in by_path.items() if not path.exists()]

    def save(self, spec: TrialSpec, result: TrialResult) -> None:
        write_atomically(self._trial_path(spec), result.model_dump_json().encode())

    def trials(self) -> dict[str, list[TrialResult]]:
        return {
            arm.name: [
                TrialResult.model_validate_json(self._trial_path(spec).read_bytes())
                for spec in self.plan.trials(arm)
            ]
            for arm in self.plan.arms
        }

    def results(
        self,
        baselines: Baselines,
        neighbours: int | PictureSet,
        threshold: float,
        on_pictures: Callable[[int], None],
    ) -> Results:
        """`neighbours` is the training set, or how many samples stand in for it."""
        count = neighbours if isinstance(neighbours, int) else len(neighbours)
        nearest = []
        for chunk, start in enumerate(range(0, count, CHUNK)):
            size = min(CHUNK, count - start)
            if isinstance(neighbours, int):
                pictures = baselines.samples(chunk, size)
            else:
                pictures = neighbours[start : start + size]
            name = hashlib.sha256(pictures.tobytes()).hexdigest()
            nearest.append(self._baseline(name, partial(baselines.nearest, pictures)))
            on_pictures(size)

        trials, checkpoints = self.trials(), self.plan.checkpoints
        kind = "random samples" if isinstance(neighbours, int) else "training pictures"
        return Results(
            plan=self.plan,
            threshold=threshold,
            checkpoints=checkpoints,
            nearest_neighbour=Interval.of(np.min(nearest, axis=0)) if nearest else None,
            nearest_among=f"{count:,} {kind}",
            attributes_only=Interval.of(self._baseline("attributes", baselines.attributes_only)),
            arms=[summarise(arm, trials, checkpoints, threshold) for arm in self.plan.arms],
        )

    def _baseline(self, name: str, compute: Callable[[], list[float]]) -> list[float]:
        fields = {"model_version", "person", "scales", "seed", "targets"}
        pictures = "".join(picture.model_dump_json() for picture in self.plan.pictures)
        path = self._path("baselines", name + self.plan.model_dump_json(include=fields) + pictures)
        if not path.exists():
            write_atomically(path, json.dumps(compute()).encode())
        return list(json.loads(path.read_bytes()))

    def _trial_path(self, spec: TrialSpec) -> Path:
        revision = find_strategy(spec.strategy).revision
        return self._path("trials", f"{FORMAT} {revision} {spec.model_dump_json()}")

    def _path(self, kind: str, identity: str) -> Path:
        return self._folder / kind / f"{hashlib.sha256(identity.encode()).hexdigest()[:24]}.json"
