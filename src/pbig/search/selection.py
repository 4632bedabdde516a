"""Chooses the next query from an ensemble's scores (section 4.1 of the paper)."""

import numpy as np
from numpy.typing import NDArray

from pbig.search.history import Proposal
from pbig.search.space import Latents, rounded


def disagreement(rewards: NDArray[np.float32]) -> NDArray[np.float32]:
    """The variance among members of P[i ≻ j] (equation 4): [members, n] to [n, n]."""
    margins = rewards[:, :, None] - rewards[:, None, :]
    variance: NDArray[np.float32] = (0.5 + 0.5 * np.tanh(margins / 2)).var(axis=0)
    return variance


def most_disputed(rewards: NDArray[np.float32], choices: int) -> list[int]:
    """The pair that the members disagree on most, grown greedily to `choices` candidates."""
    variance = disagreement(rewards)
    np.fill_diagonal(variance, -np.inf)
    chosen = [int(i) for i in np.unravel_index(variance.argmax(), variance.shape)]
    while len(chosen) < choices:
        chosen.append(int(variance[chosen].sum(axis=0).argmax()))
    return chosen


def select_query(proposal: Proposal, choices: int, rng: np.random.Generator) -> Latents:
    """The next query's latents, shuffled so that a place on the page says nothing."""
    return rounded(proposal.candidates[rng.permutation(most_disputed(proposal.rewards, choices))])
