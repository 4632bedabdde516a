"""Questions in words about a model's attributes, which come before the questions about pictures.

An answer is evidence: it names the target's value unless the person misremembers. An `Interviewer`
is the policy that chooses each question. docs/words.md explains how one is trained.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pbig.schema import Spec
from pbig.search.questions import VALUES
from pbig.search.seeds import Stream
from pbig.search.space import Attribute, Latents, SearchSpace

_Floats = NDArray[Any]
_SAMPLES = 256
# An attribute that makes this share of two random pictures' squared distance counts as half seen.
_HALF_VISIBLE = 0.03


class Interviewer(Spec):
    """A linear policy: these are the weights of `Interview.features`, in their order.

    It asks the question with the highest score, and goes on to pictures once none is above zero.
    """

    bias: float = 0
    values: float = 0  # How many values there are to read.
    information: float = 0  # The nats that an answer gives about the attribute.
    visible_information: float = 0  # Those, times how much the attribute shows, from 0 to 1.

    @property
    def weights(self) -> _Floats:
        return np.array(list(self.model_dump().values()), np.float32)


INFORMATION_GAIN = Interviewer(information=1)
# What the discriminator's reward trains in benchmarks/interview.py.
DEFAULT_INTERVIEWER = Interviewer(
    bias=-3.989, values=-1.707, information=9.047, visible_information=21.82
)


def askable(space: SearchSpace) -> list[Attribute]:
    """The attributes that an interview can ask about."""
    if space.is_large:
        return []
    return [a for a in space.open_attributes if len(a.values) in VALUES]


class Interview:
    """What each question could tell about a target in one space.

    *Labels* are the one-hot blocks at a latent's end. *Evidence* [..., labels] is the logarithm of
    the answers' likelihood under each value.

    Args:
        misremembers: The chance that an answer names another value than the target's.
        separation: The mean squared distance among each of n sets of latents [size, n, dim].
    """

    def __init__(
        self, space: SearchSpace, misremembers: float, separation: Callable[[Latents], _Floats]
    ) -> None:
        self.space, self.attributes, blocks = space, askable(space), dict(space.blocks())
        # [attributes, labels]: which columns are each one's.
        columns = np.zeros((len(self.attributes), space.dim), np.float32)
        for row, attribute in zip(columns, self.attributes, strict=True):
            row[blocks[attribute]] = 1
        self.columns = columns[:, space.width :]
        self.sizes = self.columns.sum(1)
        wrong = misremembers / (self.sizes - 1)
        self._log_odds = np.log((1 - misremembers) / wrong) @ self.columns
        entropy = -(1 - misremembers) * np.log(1 - misremembers) - misremembers * np.log(wrong)
        self._information = np.log(self.sizes) - entropy

        # One attribute can hide another, as a hat hides hair. So visibility is fitted to labels.
        samples = space.sample(_SAMPLES, Stream.ATTRIBUTES.rng(0, 1))
        shown = np.zeros((_SAMPLES, len(self.attributes)), np.float32)
        for i, attribute in enumerate(self.attributes):
            shown[:, i] = separation(space.variants(samples, attribute))
        labels = samples[:, space.width :] * self.columns.sum(0)
        self._visibility = np.linalg.lstsq(labels, shown / (shown + _HALF_VISIBLE), 1e-4)[0]

    def evidence(self, named: _Floats) -> _Floats:
        """`named` [..., labels] has a 1 for each value that an answer named."""
        evidence: _Floats = named * self._log_odds
        return evidence

    def beliefs(self, named: _Floats) -> _Floats:
        """The probability of each value [..., labels]. It is 0 for what can't be asked about."""
        odds = np.exp(self.evidence(named))
        beliefs: _Floats = odds * (1 / (odds @ self.columns.T) @ self.columns)
        return beliefs

    def visibility(self, labels: _Floats) -> _Floats:
        """How much each attribute shows [..., attributes], for a target's labels or for beliefs."""
        visibility: _Floats = (labels @ self._visibility).clip(0, 1)
        return visibility

    def features(self, named: _Floats) -> _Floats:
        """What a policy knows of each question: [..., attributes, features]."""
        visible = self._information * self.visibility(self.beliefs(named))
        features = np.broadcast_arrays(1, self.sizes, self._information, visible)
        return np.stack(features, -1, dtype=np.float32)

    def choose(
        self, interviewer: Interviewer, named: _Floats, asked: NDArray[np.bool_]
    ) -> NDArray[np.intp]:
        """Each next question's attribute [...], as its index. One past the last is for pictures."""
        scores = np.where(asked, -np.inf, self.features(named) @ interviewer.weights)
        return np.where(scores.max(-1) > 0, scores.argmax(-1), len(self.attributes))
