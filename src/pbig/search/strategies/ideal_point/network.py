"""An embedding's network in NumPy, with its gradient."""

import numpy as np

from pbig.search.embedding import Embedding
from pbig.search.strategies.ideal_point.arrays import Floats, Pullback


class Network:
    def __init__(self, embedding: Embedding) -> None:
        *hidden, self._last = [
            (np.ascontiguousarray(weight.numpy(force=True).T), bias.numpy(force=True))
            for weight, bias in embedding.layers
        ]
        # SiLU(2h) = h (1 + tanh h), which takes the fewest operations and can't overflow.
        self._hidden = [(weight / 2, bias / 2) for weight, bias in hidden]

    def __call__(self, values: Floats) -> tuple[Floats, Pullback]:
        """Latents [n, dim] to what `Embedding` gives for them."""
        passed = []
        for weight, bias in self._hidden:
            values = values @ weight
            values += bias
            gates = np.tanh(values)
            gates += 1
            values *= gates
            passed.append((weight, gates, values))
        last_weight, last_bias = self._last

        def pullback(gradient: Floats) -> Floats:
            gradient = gradient @ last_weight.T
            for weight, gates, values in reversed(passed):
                gradient *= (2 - gates) * values + gates
                gradient = gradient @ weight.T
            return gradient

        return values @ last_weight + last_bias, pullback
