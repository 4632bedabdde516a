"""How far a search has come, and whether more answers would help.

Progress is the chance that the estimate identifies the target: that the target is nearer to it
than 500 random pictures are. A posterior narrows under any answers, random ones too, so its own
view counts only as far as it has predicted the person's choices better than a guess would have.
That evidence is a bounded running log-likelihood ratio, as in Wald's sequential test (1945).
"""

import math
from statistics import median

import numpy as np

from pbig.search.questions import Chosen, Observation
from pbig.search.space import Latents
from pbig.search.strategies.ideal_point.geometry import log_distances
from pbig.search.strategies.ideal_point.particles import LINE_UP
from pbig.search.strategies.ideal_point.posterior import Posterior
from pbig.search.strategy import Progress, State

_OTHERS = 500
CHANCE = Progress(1 / (_OTHERS + 1), "searching")  # With nothing known, whatever the estimate is.
_NEAREST = LINE_UP // _OTHERS  # This one of the line-up stands for the nearest of the others.
# A logistic calibration against simulated searches: see docs/benchmarks.md.
_BIAS, _SLOPE, _CEILING = 0.7, 1.5, 0.88

_WINDOW, _FEWEST_CHOICES = 20, 3
# Evidence is bounded, so that a change of mind or of heart shows within a few answers.
_LEAST_EVIDENCE, _MOST_EVIDENCE = -3.0, 5.0
_DOUBTED, _TRUSTED = -1.0, 3.0
_EVEN_ODDS = 1.0  # The evidence at which the posterior's view counts half.
_SURPRISING = 0.1
# Less narrowing than this from one half of the window to the next isn't worth a person's time.
_LITTLE = 0.05
_WORTH_KEEPING, _ENOUGH = 0.25, 0.8


def margin(posterior: Posterior, estimate: Latents) -> float:
    """How much nearer to the estimate the target should be than the nearest of 500 others.

    The unit is the deviation of the others' log distances.
    """
    geometry, line_up = posterior.prior.geometry, posterior.prior.line_up
    row = geometry.design_rows(estimate[None])[0] * geometry.masks[None]
    others, own = (log_distances(row, x)[0] for x in (line_up, posterior.particles.preferences))
    nearest = np.partition(others, _NEAREST - 1)[_NEAREST - 1]
    return float(nearest - own.mean()) / max(float(others.std(ddof=1)), 1e-6)


class ProgressTracker:
    """A shallow copy keeps its state."""

    def __init__(self) -> None:
        # The log odds that the answers follow the posterior, and aren't guesses.
        self._evidence = 0.0
        self._uncertainties: tuple[float, ...] = ()
        self._chose: tuple[bool, ...] = ()

    def state(self) -> State:
        return {
            "evidence": np.array([self._evidence]),
            "uncertainties": np.array(self._uncertainties),
            "chose": np.array(self._chose, bool),
        }

    def restore(self, state: State) -> None:
        self._evidence, self._chose = state["evidence"].item(), tuple(state["chose"].tolist())
        self._uncertainties = tuple(state["uncertainties"].tolist())

    def record(self, observation: Observation, foreseen: float, uncertainty: float) -> None:
        """`foreseen` is the probability that the posterior gave the answer.

        Anyone can say "equal" or "neither", so those can only count against it.
        """
        self._chose = (*self._chose, isinstance(observation.answer, Chosen))[-_WINDOW:]
        self._uncertainties = (*self._uncertainties, uncertainty)[-_WINDOW:]
        if self._chose[-1]:
            gained = math.log(foreseen * len(observation.latents))
        else:
            gained = min(math.log(foreseen / _SURPRISING), 0)
        self._evidence = min(max(self._evidence + gained, _LEAST_EVIDENCE), _MOST_EVIDENCE)

    def progress(self, margin: float) -> Progress:
        value = _CEILING * _sigmoid(_BIAS + _SLOPE * margin) * _sigmoid(self._evidence - _EVEN_ODDS)
        if len(self._chose) < _WINDOW:
            return Progress(value, "searching")
        # Medians, since one particle that was just born can double the uncertainty for a step.
        half = _WINDOW // 2
        earlier, later = median(self._uncertainties[:half]), median(self._uncertainties[half:])
        narrowing = later < (1 - _LITTLE) * earlier and value < _ENOUGH
        if narrowing and sum(self._chose) >= _FEWEST_CHOICES and self._evidence > _DOUBTED:
            return Progress(value, "searching")
        sound = self._evidence > _TRUSTED and value > _WORTH_KEEPING
        return Progress(value, "settled" if sound else "stuck")


def _sigmoid(x: float) -> float:
    return (1 + math.tanh(x / 2)) / 2
