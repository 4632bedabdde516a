"""The weighted replay memory of section 4: labelled pairs whose weights decay with age."""

from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from pbig.search.questions import Chosen, Equal, Observation
from pbig.search.space import Latents


def labelled_pairs(observation: Observation) -> list[tuple[Latents, tuple[float, float]]]:
    """An answer as pairs [2, dim] with the paper's labels.

    The winner of a gallery beats each other image. "Neither" has labels (0, 0), which add nothing
    to equation 5, so it gives no pair.
    """
    latents, indices = observation.latents, range(len(observation.latents))
    match observation.answer if observation.question.ranks_pictures else None:
        case Chosen(winner):
            return [(latents[[winner, i]], (1.0, 0.0)) for i in indices if i != winner]
        case Equal():
            return [(latents[[i, j]], (0.5, 0.5)) for i, j in combinations(indices, 2)]
    return []


class Replay:
    def __init__(self, decay: float) -> None:
        self._decay = decay
        self._pairs: list[Latents] = []
        self._labels: list[tuple[float, float]] = []
        self._log_weights: list[float] = []

    def __len__(self) -> int:
        return len(self._pairs)

    def copy(self) -> "Replay":
        twin = Replay(self._decay)
        twin._pairs, twin._labels = self._pairs.copy(), self._labels.copy()
        twin._log_weights = self._log_weights.copy()
        return twin

    def add(self, pair: Latents, labels: tuple[float, float], weight: float, step: int) -> None:
        if weight > 0:
            self._pairs.append(pair)
            self._labels.append(labels)
            # Raising each new weight is the same as decaying all the old ones.
            self._log_weights.append(np.log(weight) - step * np.log(self._decay))

    def odds(self) -> NDArray[np.float64]:
        weights = np.exp(np.array(self._log_weights) - max(self._log_weights))
        odds: NDArray[np.float64] = weights / weights.sum()
        return odds

    def sample(
        self, shape: tuple[int, ...], rng: np.random.Generator
    ) -> tuple[Latents, NDArray[np.float32]]:
        """Pairs [*shape, 2, dim] and labels [*shape, 2], drawn in proportion to their weights."""
        rows = rng.choice(len(self), int(np.prod(shape)), p=self.odds())
        pairs = np.array([self._pairs[row] for row in rows])
        labels = np.array([self._labels[row] for row in rows], np.float32)
        return pairs.reshape(*shape, 2, -1), labels.reshape(*shape, 2)
