"""The strategy computes in NumPy, since a step is hundreds of operations on small arrays.

torch would spend longer on dispatching and recording those than on the arithmetic. So gradients
are written out: a function returns its result with a *pullback*, as `jax.vjp` does, which turns a
gradient by that result into the gradient by its argument. The tests check each against autograd.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[Any]  # Of float32, which NumPy's stubs lose track of in arithmetic.
Indices = NDArray[np.intp]
Pullback = Callable[[Floats], Floats]


def sigmoid(x: Floats) -> Floats:
    return np.tanh(x * 0.5) * 0.5 + 0.5


def softmax(logits: Floats, axis: int) -> tuple[Floats, Floats]:
    """The softmax along an axis, and the logarithm of what it divided by."""
    most = logits.max(axis, keepdims=True)
    strengths = np.exp(logits - most)
    total = strengths.sum(axis, keepdims=True)
    return strengths / total, (np.log(total) + most).squeeze(axis)
