"""A trained caption generator, run in NumPy: one word at a time is too little work for torch."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

END, RARE = 0, 1  # The tokens before those of the vocabulary. A caption also begins with END.

Vector = NDArray[np.float32]


@dataclass(frozen=True)
class CaptionNetwork:
    """A GRU (Cho et al., 2014), with the weights of `pbig.training.captions.seqgan.Generator`."""

    vocabulary: list[str]  # In lower case. Every other word is the token RARE.
    weights: dict[str, Vector]

    def step(self, token: int, hidden: Vector | None) -> Vector:
        """The hidden state after one more token."""
        word = self.weights["embedding.weight"][token]
        hidden = np.zeros_like(word) if hidden is None else hidden
        given = self._layer("gru.weight_ih_l0", "gru.bias_ih_l0", word).reshape(3, -1)
        kept = self._layer("gru.weight_hh_l0", "gru.bias_hh_l0", hidden).reshape(3, -1)
        reset, update = (1 + np.tanh((given[:2] + kept[:2]) / 2)) / 2
        following: Vector = (1 - update) * np.tanh(given[2] + reset * kept[2]) + update * hidden
        return following

    def probabilities(self, hidden: Vector) -> Vector:
        """Of the next token."""
        logits = self._layer("output.weight", "output.bias", hidden)
        odds: Vector = np.exp(logits - logits.max())
        odds /= odds.sum()
        return odds

    def _layer(self, weight: str, bias: str, inputs: Vector) -> Vector:
        # Unlike `@`, it never waits for BLAS's threads on a busy machine.
        product: Vector = np.einsum("ij,j", self.weights[weight], inputs)
        return product + self.weights[bias]


def tokens_of(vocabulary: list[str]) -> dict[str, int]:
    return {"": END} | {word: token for token, word in enumerate(vocabulary, RARE + 1)}
