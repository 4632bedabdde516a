"""The latest answers as tensors, and their likelihood under many guesses at once."""

from dataclasses import dataclass, fields, replace

import torch
import torch.nn.functional as F
from torch import Tensor

from pbig.search.questions import Chosen, Equal, Neither, Observation
from pbig.search.strategies.ideal_point.geometry import log_distances
from pbig.search.strategies.ideal_point.response_model import ResponseModel

# Answers are forgotten once they hold more pictures than this, which bounds a step's cost.
_MOST_PICTURES = 800
_ABSENT = -1e4


@dataclass(frozen=True, eq=False)
class History:
    """The newest answer is first, and so is the chosen picture within an answer.

    Queries with fewer pictures than the largest are filled with copies that can't be chosen.
    """

    rows: Tensor  # [answers, pictures, preference], masked for the region that was asked about
    offsets: Tensor  # [answers, pictures, 1]: 0, or `_ABSENT` for a copy
    # Each of the rest is [answers, 1].
    pictures: Tensor
    about_part: Tensor
    equal: Tensor
    neither: Tensor
    weight: Tensor
    separation: Tensor
    log_predicted: Tensor  # The answer's probability just before it was given.

    @staticmethod
    def of(observation: Observation, rows: Tensor, separation: float) -> "History":
        """`rows` are the masked design rows of its pictures, in the order that they were shown."""
        answer, part = observation.answer, observation.question.asked_part
        rows = rows.roll(-answer.index if isinstance(answer, Chosen) else 0, 0)
        facts = [
            len(rows),
            part is not None,
            isinstance(answer, Equal),
            isinstance(answer, Neither),
            observation.weight,
            separation,
            0.0,
        ]
        columns = torch.tensor(facts, dtype=torch.float32)[:, None, None]
        return History(rows[None], torch.zeros(1, len(rows), 1), *columns)

    def followed_by(self, later: "History") -> "History":
        width = max(self.rows.shape[1], later.rows.shape[1])
        both = later._widened(width), self._widened(width)
        joined = (torch.cat([getattr(h, field.name) for h in both]) for field in fields(self))
        return History(*(column[: _MOST_PICTURES // width] for column in joined))

    def likelihoods(
        self, preferences: Tensor, people: ResponseModel, answers: slice = slice(None)
    ) -> Tensor:
        """[answers, people]. An answer of weight w is the person's with probability w, or random.

        A person who has never said "equal" or "neither" is taken to be one who doesn't.
        """
        distances = log_distances(self.rows[answers], preferences)
        about_part, options = self.about_part[answers], self.pictures[answers]
        variance = people.variance[0].lerp(people.variance[1], about_part)
        slopes = people.slopes(variance, self.separation[answers])
        meant = self.offsets[answers].addcmul(distances, -slopes[:, None]).softmax(1)[:, 0]
        if self.equal.any():
            tied, options = people.finds_equal(distances, slopes), options + 1
            meant = (meant * (1 - tied)).lerp(tied, self.equal[answers])
        if self.neither.any():
            far, options = people.finds_none_close(distances), options + 1
            meant = (meant * (1 - far)).lerp(far, self.neither[answers])
        lapse_rate = people.lapse_rate[0].lerp(people.lapse_rate[1], about_part)
        return options.reciprocal().lerp(meant, self.weight[answers] * (1 - lapse_rate))

    def _widened(self, width: int) -> "History":
        if not (missing := width - self.rows.shape[1]):
            return self
        return replace(
            self,
            rows=torch.cat([self.rows, self.rows[:, :1].expand(-1, missing, -1)], 1),
            offsets=F.pad(self.offsets, (0, 0, 0, missing), value=_ABSENT),
        )
