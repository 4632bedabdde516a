"""Draws a search's pictures, and measures each against the target, on its study's one scale."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

import numpy as np
import torch
from cachetools import LRUCache

from pbig.artifacts import layout
from pbig.errors import NotFoundError
from pbig.evaluation.calibration import Calibration, calibrate_all
from pbig.evaluation.identification import SIDE, identified, see_distractors
from pbig.evaluation.judges import (
    BATCH,
    Features,
    Maps,
    features_of,
    load_judge,
    relative_distances,
)
from pbig.evaluation.protocol import DISTRACTORS
from pbig.models.catalog import Catalog
from pbig.models.folder_model import FolderModel
from pbig.models.images import Pixels, opened_picture, square_pixels
from pbig.models.model import Model
from pbig.runtime.compute import best_device, keep_freed_memory
from pbig.search.parts import Part
from pbig.search.space import Latents, SearchSpace
from pbig.studies.scores import ScoredAnswer, ScoredEstimate, Scores
from pbig.studies.study import Study
from pbig.studies.to_score import ToScore
from pbig_worker.settings import WorkerSettings

FEWEST_DISTRACTORS = 5  # As many as a line-up study shows by default.

_T = TypeVar("_T")
# These last from job to job. A line-up costs as much as several participants.
_models: LRUCache[Hashable, FolderModel] = LRUCache(1)
_line_ups: LRUCache[Hashable, list[Features]] = LRUCache(2)
_calibrations: LRUCache[Hashable, Calibration] = LRUCache(256)


def free_memory() -> None:
    """Lets go of what scoring keeps, for a job of another kind that may need the room."""
    _models.clear()
    _line_ups.clear()
    torch.cuda.empty_cache()


class _Drawing(Model):
    """A model within a study's condition. It reports between batches, so a job can stop there."""

    def __init__(self, model: FolderModel, space: SearchSpace, tell: Callable[[], None]) -> None:
        super().__init__(model.name, model.version, space)
        self._model, self._tell = model, tell

    def generate(self, latents: Latents) -> Pixels:
        size, drawn = self._model.batches.pictures, []
        for start in range(0, len(latents), size):
            self._tell()
            drawn.append(self._model.generate(latents[start : start + size]))
        return np.concatenate(drawn)


class Scorer:
    """It lasts for one job. `tell` takes what it is doing, and may raise to stop it."""

    def __init__(self, study: Study, settings: WorkerSettings, tell: Callable[[str], None]) -> None:
        torch.set_num_threads(1)
        keep_freed_memory()
        self._study, self._tell, self._catalog = study, tell, Catalog(settings)
        self._device = best_device(settings.device)
        self._eye = study.spec.judge, settings.judge_weights  # What kept features depend on.
        tell("loading the judge")
        self._judge = load_judge(study.spec.judge, SIDE, settings.judge_weights, self._device)
        (self._scales, self._slope), self._uploads = self._calibrate(), self._see_uploads()
        # By a picture's name and a part. People in a shared search are shown the same pictures.
        self._distances: dict[tuple[bytes, Part | None], float] = {}

    def model(self, version: str) -> FolderModel:
        return _kept(
            _models,
            (version, self._device),
            lambda: FolderModel(self._catalog.version(version), self._device),
        )

    def score(self, search: ToScore, loaded: FolderModel) -> Scores:
        model = _Drawing(loaded, loaded.space, lambda: self._tell("drawing and judging"))
        if search.target is None:
            target = self._judge.look(self._upload(search.upload or ""))
        else:
            target = self._judge.look(model.generate(search.target[None]))
        result = search.estimates[-1].picture
        names = _names(search)
        seen = self._measure(search, names, model, target)
        others, count = self._distractors(search)
        hits = identified(seen, features_of(target, None), others, self._scales[None])
        return Scores(
            judge=self._study.spec.judge,
            distance=self._distances[names[result], None],
            identified=hits[0] if count else None,
            distractors=count,
            calibrated_slope=self._slope,
            estimates=[
                ScoredEstimate(
                    answers=estimate.answers,
                    seconds=estimate.seconds,
                    distance=self._distances[names[estimate.picture], None],
                )
                for estimate in search.estimates
            ],
            answers=[
                ScoredAnswer(
                    choice=answer.choice,
                    about_part=answer.part is not None,
                    distances=[self._distances[names[i], answer.part] for i in answer.pictures],
                )
                for answer in search.answers
            ],
        )

    def _measure(self, search: ToScore, names: list[bytes], model: Model, target: Maps) -> Features:
        """Finds the distances that aren't known yet, and gives the result's features.

        Each picture is drawn and looked at once, whatever parts of it were asked about.
        """
        result = search.estimates[-1].picture
        needed = [(estimate.picture, None) for estimate in search.estimates]
        missing: dict[int, set[Part | None]] = defaultdict(set, {result: {None}})
        for i, part in [*needed, *((i, a.part) for a in search.answers for i in a.pictures)]:
            if (names[i], part) not in self._distances:
                missing[i].add(part)
        wanted = {part: features_of(target, part) for part in set().union(*missing.values())}
        pictures, seen = list(missing), Features()
        for start in range(0, len(pictures), BATCH):
            batch = pictures[start : start + BATCH]
            maps = self._judge.look(model.generate(np.stack([search.latents[i] for i in batch])))
            seen = seen or features_of(maps, None, [0])  # The result comes first.
            for part, features in wanted.items():
                if rows := [row for row, i in enumerate(batch) if part in missing[i]]:
                    theirs = features_of(maps, part, rows)
                    found = relative_distances(theirs, features, self._scales[part])[:, 0]
                    for row, distance in zip(rows, found.tolist(), strict=True):
                        self._distances[names[batch[row]], part] = round(distance, 5)
        return seen

    def _calibrate(self) -> Calibration:
        """The mean of each generator's own scales, so that every arm is measured alike."""
        arms = self._study.frozen.arms
        parts = tuple(dict.fromkeys(part for arm in arms for part in arm.parts))

        def own(version: str, space: SearchSpace) -> Calibration:
            return _kept(
                _calibrations,
                (self._eye, version, space.model_dump_json(), parts),
                lambda: calibrate_all(
                    self._drawing(version, space, "calibrating the judge"), self._judge, parts
                ),
            )

        each = [own(version, space) for version, space in sorted(_spaces(self._study).items())]
        slopes = [one.slope for one in each if one.slope]
        return Calibration(
            {
                p: tuple(np.mean([one.scales[p] for one in each], 0).tolist())
                for p in (None, *parts)
            },
            float(np.mean(slopes)) if slopes else None,
        )

    def _see_uploads(self) -> dict[str, Features]:
        """The uploaded targets that serve as each other's distractors, if there are enough."""
        ids = tuple(sorted(set(self._study.spec.pictures))[:DISTRACTORS])
        if len(ids) <= FEWEST_DISTRACTORS:
            return {}

        def see(id: str) -> Features:
            self._tell("looking at the study's pictures")
            return self._judge.see(self._upload(id))

        seen = _kept(_line_ups, (self._eye, ids), lambda: list(map(see, ids)))
        return dict(zip(ids, seen, strict=True))

    def _distractors(self, search: ToScore) -> tuple[Iterable[Features], int]:
        """Their features, in chunks, and their number."""
        if search.target is None:
            others = [seen for id, seen in self._uploads.items() if id != search.upload]
            return others, len(others)
        version, space = self._study.frozen.model_version, self._study.frozen.space
        seen = _kept(_line_ups, (self._eye, version, space.model_dump_json()), list[Features])
        model = self._drawing(version, space, "drawing distractors")
        return see_distractors(model, self._judge, seen), DISTRACTORS

    def _drawing(self, version: str, space: SearchSpace, doing: str) -> Model:
        return _Drawing(self.model(version), space, lambda: self._tell(doing))

    def _upload(self, id: str) -> Pixels:
        """[1, side, side, 3], at the size that participants saw."""
        try:
            data = self._catalog.artifacts.read(layout.target(id))
        except FileNotFoundError:
            raise NotFoundError(
                f"the uploaded target {id} is missing: set the orchestrator's PBIG_ARTIFACTS"
            ) from None
        with opened_picture(data) as file:
            return square_pixels(file, file.width)[None]


def _spaces(study: Study) -> dict[str, SearchSpace]:
    """Where each generator's random pictures come from: within the study's condition, no arm's."""
    spaces = {}
    for arm in study.frozen.arms:
        fixed = {k: v for k, v in arm.space.condition.items() if k in study.spec.condition}
        is_own = arm.model_version == study.frozen.model_version
        spaces[arm.model_version] = study.frozen.space if is_own else arm.space.given(fixed)
    return spaces


def _names(search: ToScore) -> list[bytes]:
    """For each picture, a hash of all that its distance depends on within one study."""
    target = (search.upload or "").encode() if search.target is None else search.target.tobytes()
    prefix = hashlib.sha256(search.model_version.encode() + target).digest()
    return [hashlib.sha256(prefix + latent.tobytes()).digest() for latent in search.latents]


def _kept(cache: LRUCache[Hashable, _T], key: Hashable, make: Callable[[], _T]) -> _T:
    """Unlike cachetools' own decorator, it makes room first, so the peak is no higher."""
    if key not in cache:
        if len(cache) == cache.maxsize:
            cache.popitem()
        cache[key] = make()
    return cache[key]
