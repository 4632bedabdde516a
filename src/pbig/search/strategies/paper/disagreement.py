"""Scores queries by how much the ensemble disagrees on them (section 4.1 of the paper).

This is query by committee (Seung, Opper and Sompolinsky, 1992).
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray


def disagreement(rewards: NDArray[np.float32]) -> NDArray[np.float32]:
    """The variance among members of P[i ≻ j] (equation 4): [members, n] to [n, n]."""
    margins = rewards[:, :, None] - rewards[:, None, :]
    variance: NDArray[np.float32] = (0.5 + 0.5 * np.tanh(margins / 2)).var(axis=0)
    return variance


def most_disputed(
    rewards: NDArray[np.float32], choices: int, count: int
) -> Iterator[tuple[list[int], float]]:
    """The `count` pairs that the members disagree on most, with that disagreement.

    Each pair is grown greedily to `choices` candidates.
    """
    variance = disagreement(rewards)
    np.fill_diagonal(variance, -np.inf)
    seen: list[set[int]] = []
    for place in np.argsort(-variance, axis=None, kind="stable"):
        chosen = list(divmod(int(place), len(variance)))
        score = float(variance.flat[place])
        if len(seen) == count or score == -np.inf:
            return
        if set(chosen) in seen:  # The matrix has each pair twice.
            continue
        seen.append(set(chosen))
        while len(chosen) < choices:
            chosen.append(int(variance[chosen].sum(axis=0).argmax()))
        yield chosen, score
