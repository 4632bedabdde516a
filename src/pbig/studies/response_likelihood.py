"""The likelihood of a crowd's answers under the response model, and its maximum.

Each person has a slope of their own, which is integrated out on a grid. Intervals come from the
sandwich estimator with people as clusters (Liang and Zeger, 1986).
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import Bounds, minimize
from scipy.special import logsumexp, softmax, stdtrit

from pbig.evaluation.people import CalibratedPerson
from pbig.evaluation.response_model import Floats, choice_probabilities, log_of
from pbig.studies.scores import ScoredAnswer

_DEVIATES = np.linspace(-3.6, 3.6, 19)  # Of a person's log slope, in standard deviations.
_LOG_WEIGHTS = np.log(softmax(-(_DEVIATES**2) / 2))
# Queries are computed in groups, in arrays so small that malloc reuses their memory. It gives
# larger ones back to the system each time, which takes longer than the arithmetic.
_GROUP_BYTES = 120_000
_STEP = 1e-4  # For finite differences.
_WIDEST = np.log(4)  # A trait is unknown if its interval reaches further either way, on its scale.


@dataclass(frozen=True)
class _Scale:
    """A trait is fitted as log(value^power + offset), on which the likelihood is smooth at 0.

    For a share, that is the logarithm of odds.
    """

    start: float
    least: float
    most: float
    offset: float
    power: int = 1
    is_share: bool = False

    def of(self, value: float) -> float:
        return float(np.log((value**self.power + self.offset) / (1 - self.is_share * value)))

    def value(self, at: float) -> float:
        raised = (np.exp(at) - self.offset) / (1 + self.is_share * np.exp(at))
        return float(max(raised, self.least**self.power) ** (1 / self.power))


# "equal" stays above 0, since at 0 it wouldn't even be given by mistake.
_SCALES = {
    "slope": _Scale(5, 0, 200, 0.5),
    "slope_spread": _Scale(0.3, 0, 2, 0.1, power=2),
    "mistakes": _Scale(0.06, 0, 0.99, 0.1, is_share=True),
    "part_sharpness": _Scale(1, 0, 10, 0.2),
    "equal": _Scale(0.3, 1e-4, 100, 0.05),
    "neither": _Scale(1, 0.01, 100, 0),
    "stray_verdicts": _Scale(1, 0, 10, 0.5),
}


class Estimate(NamedTuple):
    value: float
    interval: tuple[float, float] | None  # None where the answers can't tell.


class Maximum(NamedTuple):
    person: CalibratedPerson
    estimates: dict[str, Estimate]
    log_likelihood: float


class _Queries(NamedTuple):
    """A group of them, with one number of pictures, in the order of their people."""

    log_distances: Floats  # [pictures, 1, queries]
    about_part: NDArray[np.bool_]
    choices: NDArray[np.int64]  # "equal" is -2, and "neither" is -1.
    people: NDArray[np.int64]
    starts: NDArray[np.intp]  # Of each person's queries


class Crowd:
    def __init__(self, people: Sequence[Sequence[ScoredAnswer]]) -> None:
        self._people, self._groups = len(people), list[_Queries]()
        everything = [(who, a) for who, answers in enumerate(people) for a in answers]
        verdicts: Mapping[object, int] = {"equal": -2, "neither": -1}
        for size in sorted({len(a.distances) for _, a in everything}):
            alike = [(who, a) for who, a in everything if len(a.distances) == size]
            count = _GROUP_BYTES // (_DEVIATES.nbytes * (size + len(verdicts)))
            for group in (alike[i : i + count] for i in range(0, len(alike), count)):
                people_of = np.array([who for who, _ in group])
                queries = _Queries(
                    log_of([a.distances for _, a in group]).T[:, None].copy(),
                    np.array([a.about_part for _, a in group]),
                    np.array([verdicts.get(a.choice, a.choice) for _, a in group]),
                    people_of,
                    np.unique(people_of, return_index=True)[1],
                )
                self._groups.append(queries)

    def maximise(self, held: CalibratedPerson, traits: Sequence[str]) -> Maximum:
        """Fits these traits. The others stay as `held` has them."""
        scales = [_SCALES[name] for name in traits]
        least, most = np.array([(s.of(s.least), s.of(s.most)) for s in scales]).T

        def person(at: Floats) -> CalibratedPerson:
            return held.model_copy(
                update={name: s.value(x) for name, s, x in zip(traits, scales, at, strict=True)}
            )

        def each(at: Floats) -> Floats:
            return np.asarray(logsumexp(self._joint(person(at)), axis=0))

        def loss(at: Floats) -> float:
            return -float(each(at).mean())

        best = minimize(
            loss,
            [scale.of(scale.start) for scale in scales],
            method="SLSQP",
            bounds=Bounds(least, most - 2 * _STEP),
            tol=1e-6,
            options={"maxiter": 60},
        ).x
        # The steps go up only, since a trait may be at its least.
        centre, steps = each(best), _STEP * np.eye(len(best))
        moved = np.array([each(best + step) for step in steps]) - centre
        curvature = np.empty_like(steps)
        for i, j in zip(*np.triu_indices(len(best)), strict=True):
            both = each(best + steps[i] + steps[j]) - centre
            curvature[i, j] = curvature[j, i] = (moved[i] + moved[j] - both).sum() / _STEP**2
        reach = stdtrit(self._people - 1, 0.975) * _standard_errors(moved / _STEP, curvature)
        estimates = {
            name: Estimate(s.value(x), (s.value(x - r), min(s.value(x + r), s.most)))
            if r < _WIDEST
            else Estimate(s.value(x), None)
            for name, s, x, r in zip(traits, scales, best, reach, strict=True)
        }
        return Maximum(person(best), estimates, float(centre.sum()))

    def nearest_shares(self, person: CalibratedPerson) -> tuple[float, float, float]:
        """The share of all answers that chose the nearest picture: seen, predicted, and by chance.

        Chance is what choosing a picture as often, but at random, would give.
        """
        posterior, totals = softmax(self._joint(person), axis=0), np.zeros(3)
        for queries in self._groups:
            nearest = queries.log_distances[:, 0].argmin(0)
            totals += [
                (queries.choices == nearest).sum(),
                (_chances(person, queries, nearest) * posterior[:, queries.people]).sum(),
                (queries.choices >= 0).sum() / len(queries.log_distances),
            ]
        seen, predicted, chance = totals / sum(len(queries.people) for queries in self._groups)
        return seen, predicted, chance

    def _joint(self, person: CalibratedPerson) -> Floats:
        """The log probability of each slope together with a person's answers: [slopes, people]."""
        joint = _LOG_WEIGHTS[:, None].repeat(self._people, 1)
        for queries in self._groups:
            logs = np.log(_chances(person, queries, queries.choices) + 1e-300)
            people = queries.people[queries.starts]
            joint[:, people] += np.add.reduceat(logs, queries.starts, axis=1)
        return joint


def _chances(person: CalibratedPerson, queries: _Queries, choices: NDArray[np.int64]) -> Floats:
    """Of these choices, at each slope of the grid: [slopes, queries]."""
    assert person.slope is not None
    slopes = person.slope * np.exp(person.slope_spread * _DEVIATES)[:, None]
    sharpness = np.where(queries.about_part, person.part_sharpness, 1)
    chances = choice_probabilities(person, queries.log_distances, slopes * sharpness)
    return np.asarray(chances[choices, :, np.arange(len(choices))].T)


def _standard_errors(scores: Floats, curvature: Floats) -> Floats:
    """From each person's gradient [traits, people], and the Hessian of the negative sum.

    With few people the sandwich is often too narrow, so the model's own error is its floor.
    """
    values, vectors = np.linalg.eigh(curvature)
    covariance = vectors / values.clip(1e-3) @ vectors.T  # A flat direction gives a huge error.
    sandwich = scores.shape[1] * (covariance @ scores).var(axis=1, ddof=1)
    return np.asarray(np.sqrt(np.maximum(sandwich, covariance.diagonal())))
