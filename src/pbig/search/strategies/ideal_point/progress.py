"""How far a search has come, and whether more answers would help.

A belief narrows under any answers, random ones too. So narrowing counts as progress only as far
as the belief has predicted the person's choices better than a guess would have. That
evidence is a bounded running log-likelihood ratio, as in Wald's sequential test (1945).
"""

import math
from collections import deque

import torch
from torch import Tensor

from pbig.search.questions import Answer, Chosen
from pbig.search.strategies.ideal_point.response_model import choice_probabilities
from pbig.search.strategy import Progress

_WINDOW = 20
# Evidence is bounded, so that a change of mind or of heart shows within a few answers.
_LEAST_EVIDENCE, _MOST_EVIDENCE = -3.0, 5.0
_DOUBTED, _TRUSTED = -1.0, 3.0
# Less narrowing than this over the window isn't worth a person's time.
_LITTLE = 0.02
_FEWEST_CHOICES = 3
_WORTH_KEEPING = 0.25

_LAPSE_RATE = 0.12
_SURPRISING = 0.1


def evidence_of(margins: Tensor, answer: Answer, noise: float, predicted: float) -> float:
    """How much an answer adds to the log odds that the answers follow the belief.

    `margins` [points, pictures] are what the belief expected, and `predicted` is the probability
    that it gave this answer. Anyone can say "equal" or "neither", so those can only count against.
    """
    if not isinstance(answer, Chosen):
        return min(math.log(predicted / _SURPRISING), 0)
    picked = float(choice_probabilities(margins, torch.tensor(noise))[answer.index].mean())
    return math.log(_LAPSE_RATE + (1 - _LAPSE_RATE) * picked * margins.shape[1])


class ProgressTracker:
    def __init__(self) -> None:
        self._evidence = 0.0  # The log odds that the answers follow the belief, and aren't guesses.
        self._narrowed = deque([0.0], _WINDOW + 1)
        self._chose = deque[bool](maxlen=_WINDOW)

    def record(self, answer: Answer, evidence: float, narrowed: float) -> None:
        self._chose.append(isinstance(answer, Chosen))
        self._evidence = min(max(self._evidence + evidence, _LEAST_EVIDENCE), _MOST_EVIDENCE)
        self._narrowed.append(max(narrowed, 0))

    @property
    def doubted(self) -> bool:
        return self._evidence < _DOUBTED

    @property
    def progress(self) -> Progress:
        value = self._narrowed[-1] * math.tanh(max(self._evidence, 0) / _TRUSTED)
        if len(self._chose) < _WINDOW:
            return Progress(value, "searching")
        narrowing = self._narrowed[-1] - self._narrowed[0] > _LITTLE
        if narrowing and sum(self._chose) >= _FEWEST_CHOICES and not self.doubted:
            return Progress(value, "searching")
        sound = self._evidence > _TRUSTED and value > _WORTH_KEEPING
        return Progress(value, "settled" if sound else "stuck")
