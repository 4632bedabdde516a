"""An ensemble of reward networks, run as one batched matrix product, and its loss.

The loss is the cross-entropy of the Bradley-Terry model (Bradley and Terry, 1952).
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from pbig.search.tensors import to_tensor

# For each layer in turn: weights [members, inputs, outputs], then biases [members, 1, outputs].
Parameters = list[Tensor]


def initialise(members: int, sizes: Sequence[int], rng: np.random.Generator) -> Parameters:
    """Independent networks, with `sizes` running from the input to the last hidden layer."""
    parameters = []
    for inputs, outputs in pairwise([*sizes, 1]):
        for rows in (inputs, 1):
            draws = 2 * rng.random((members, rows, outputs), np.float32) - 1
            parameters.append(to_tensor(draws) * inputs**-0.5)
    return parameters


def rewards(
    parameters: Parameters,
    features: Tensor,
    dropout: float = 0.0,
    rng: np.random.Generator | None = None,
) -> Tensor:
    """N_R: features [n, inputs] or [members, n, inputs] to rewards [members, n].

    Dropout applies only if `rng` is given.
    """
    x = features.expand(len(parameters[0]), -1, -1)
    for weight, bias in zip(parameters[:-2:2], parameters[1:-2:2], strict=True):
        x = F.leaky_relu(torch.baddbmm(bias, x, weight), 0.2)
        if rng is not None and dropout:
            kept = (rng.random(x.shape, np.float32) >= dropout) / np.float32(1 - dropout)
            x = x * to_tensor(kept).to(x)
    return torch.baddbmm(parameters[-1], x, parameters[-2]).squeeze(-1)


def preference_loss(pair_rewards: Tensor, labels: Tensor) -> Tensor:
    """Equation 5 for each pair, with the Bradley-Terry probabilities of equation 4.

    Rewards and labels are [..., 2], and the result is [...].
    """
    return -(labels * pair_rewards.log_softmax(-1)).sum(-1)


def batch_loss(
    parameters: Parameters,
    pairs: Tensor,
    labels: Tensor,
    dropout: float = 0.0,
    rng: np.random.Generator | None = None,
) -> Tensor:
    """L_R on pairs [members, n, 2, inputs]: each member's mean loss, summed over the members."""
    pair_rewards = rewards(parameters, pairs.flatten(1, 2), dropout, rng).view_as(labels)
    return preference_loss(pair_rewards, labels).mean(1).sum()


def shape_of(parameters: Parameters) -> tuple[int, list[int]]:
    """The `members` and `sizes` that `initialise` would take to make these."""
    return len(parameters[0]), [weight.shape[1] for weight in parameters[::2]]
