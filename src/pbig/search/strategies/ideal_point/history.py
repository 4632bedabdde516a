"""The latest answers as arrays, and their likelihood under many guesses at once."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import numpy as np

from pbig.search.questions import Chosen, Equal, Neither, Observation
from pbig.search.strategies.ideal_point.arrays import Floats
from pbig.search.strategies.ideal_point.geometry import log_distances
from pbig.search.strategies.ideal_point.response_model import Gradients, ResponseModel

# Answers are forgotten once they hold more pictures than this, which bounds a step's cost.
_MOST_PICTURES = 800
_ABSENT = -1e4


class Answered(NamedTuple):
    """One answer, as a geometry sees its pictures."""

    rows: Floats  # [pictures, preference], masked for its region. The chosen picture is first.
    pictures: int
    about_whole: bool
    about_part: bool
    equal: bool
    neither: bool
    weight: float
    separation: float
    log_predicted: float = 0  # The answer's probability just before it was given.

    @classmethod
    def of(cls, observation: Observation, rows: Floats, separation: float) -> Self:
        """`rows` are the masked design rows of its pictures, in the order that they were shown."""
        answer, part = observation.answer, observation.question.asked_part
        first = answer.index if isinstance(answer, Chosen) else 0
        return cls(
            np.concatenate([rows[first:], rows[:first]]),
            len(rows),
            part is None,
            part is not None,
            isinstance(answer, Equal),
            isinstance(answer, Neither),
            observation.weight,
            separation,
        )

    def widened(self, width: int) -> Floats:
        """Its rows, and then copies of the first."""
        missing = width - self.pictures
        return np.vstack([self.rows, *[self.rows[0]] * missing]) if missing else self.rows


def remembered(answers: tuple[Answered, ...]) -> tuple[Answered, ...]:
    """As many of the first answers as a step has time for."""
    return answers[: _MOST_PICTURES // max(answer.pictures for answer in answers)]


class History:
    """Answers side by side. A narrower query is filled with copies that can't be chosen.

    A person who has never said "equal" or "neither", here or in the `others`, is taken to be one
    who doesn't.
    """

    def __init__(self, answers: Sequence[Answered], others: Sequence[Answered] = ()) -> None:
        width = max(answer.pictures for answer in answers)
        self._rows = np.array([answer.widened(width) for answer in answers])
        facts = np.array([answer[1:] for answer in answers], np.float32)
        self._regions = facts[:, 1:3]
        # Each of these is [answers, 1].
        pictures, _, _, *columns = facts.T[:, :, None]
        self._equal, self._neither, self._weight, self._separation, self.log_predicted = columns
        self._offsets = (np.arange(width) >= pictures)[:, :, None] * np.float32(_ABSENT)
        self._says_equal = bool(self._equal.any()) or any(other.equal for other in others)
        self._says_neither = bool(self._neither.any()) or any(other.neither for other in others)
        self._at_random = 1 / (pictures + (self._says_equal + self._says_neither))

    def likelihoods(
        self, preferences: Floats, people: ResponseModel
    ) -> tuple[Floats, Callable[[Floats], tuple[Floats, Floats]]]:
        """[answers, people]. An answer of weight w is the person's with probability w, or random.

        The pullback gives the gradients by the preferences, and by the people's traits.
        """
        distances, by_preferences = log_distances(self._rows, preferences)
        slopes = people.slopes(self._regions @ people.variance, self._separation)
        meant, add_choice = people.chooses_first(distances, slopes, self._offsets)
        verdicts, overruled = [], []
        if self._says_equal:
            verdicts.append((self._equal, *people.finds_equal(distances, slopes)))
        if self._says_neither:
            verdicts.append((self._neither, *people.finds_none_close(distances)))
        for said, chance, _ in verdicts:
            overruled.append(otherwise := meant * (1 - said))
            meant = otherwise + chance * (said - otherwise)
        heeded = self._weight * (1 - self._regions @ people.lapse_rate)
        lead = meant - self._at_random

        def pullback(gradient: Floats) -> tuple[Floats, Floats]:
            by = Gradients(*map(np.zeros_like, (distances, slopes, people.tie, people.neither)))
            by_meant = gradient * heeded
            for (said, chance, add), otherwise in zip(verdicts[::-1], overruled[::-1], strict=True):
                add(by_meant * (said - otherwise), by)
                by_meant = by_meant * (1 - chance) * (1 - said)
            add_choice(by_meant, by)
            by_variance = self._regions.T @ (by.slopes * slopes * np.square(slopes)) * -0.5
            by_lapse_rate = -(self._regions * self._weight).T @ (gradient * lead)
            by_traits = people.by_traits(by_variance, by_lapse_rate, by.tie, by.neither)
            return by_preferences(by.distances), by_traits

        return self._at_random + heeded * lead, pullback
