"""Whether an estimate picks its target out of a line-up of random samples."""

from dataclasses import replace

import numpy as np

from pbig.evaluation.calibration import calibrate
from pbig.evaluation.judges import Judge, relative_distances
from pbig.evaluation.protocol import DISTRACTORS
from pbig.models.images import Pixels
from pbig.models.model import Model
from pbig.search.seeds import Stream

_SIDE = 64  # VGG's features of the distractors take 310 MB at this size, and grow with the area.
_CHUNK = 10


class LineUp:
    """A model's distractors, as a judge sees them. They are the same for every target and seed."""

    def __init__(self, model: Model, judge: Judge) -> None:
        self._judge = replace(judge, size=_SIDE)
        self._scales = calibrate(model, self._judge)
        latents = model.space.sample(DISTRACTORS, Stream.CALIBRATE.rng(0, 1))
        self._chunks = [
            self._judge.see(model.generate(chunk))
            for chunk in np.split(latents, DISTRACTORS // _CHUNK)
        ]

    def identifies(self, estimates: Pixels, target: Pixels) -> list[bool]:
        """For each estimate, whether the target is nearer to it than every distractor is."""
        seen = self._judge.see(estimates)
        to_target = relative_distances(seen, self._judge.see(target[None]), self._scales)[:, 0]
        unbeaten = np.arange(len(estimates))
        for chunk in self._chunks:
            stays = relative_distances(seen, chunk, self._scales).min(1) > to_target[unbeaten]
            if not stays.all():
                unbeaten, seen = unbeaten[stays], [term[stays] for term in seen]
            if not len(unbeaten):
                break
        return [i in unbeaten for i in range(len(estimates))]
