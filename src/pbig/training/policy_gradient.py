"""REINFORCE (Williams, 1992), which trains both the interviewer and the caption generator.

Each makes a sequence of discrete choices that no gradient can pass through. So the gradient of the
expected reward is estimated as the sum of Q(s, a) ∇ log π(a | s) over a sampled episode's steps.
"""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

_LONGEST_GRADIENT = 5.0


class Episodes(NamedTuple):
    """Sequences that were sampled independently from a policy. Each field is [episodes, steps]."""

    log_probabilities: Tensor  # Of the action that was taken, with its gradient.
    values: Tensor  # Q: the reward that is expected after it. With one column, the episode's own.
    taken: Tensor  # False once the episode has ended.


def surrogate(episodes: Episodes) -> Tensor:
    """A scalar whose gradient is an unbiased estimate of the expected reward's.

    A step's baseline is the mean value of the other episodes at that step (Kool et al., 2019).
    """
    taken = episodes.taken
    values = episodes.values.detach() * taken
    others = (taken.sum(0) - 1).clamp_min(1)
    advantages = values - (values.sum(0) - values) / others
    return (advantages * episodes.log_probabilities.where(taken, 0)).sum(1).mean()


class PolicyGradient:
    """Climbs a policy's expected reward with Adam."""

    def __init__(self, policy: nn.Module, rate: float) -> None:
        self.policy, self.optimizer = policy, torch.optim.Adam(policy.parameters(), rate)

    def step(self, episodes: Episodes) -> None:
        self.optimizer.zero_grad()
        torch.autograd.backward(-surrogate(episodes))
        nn.utils.clip_grad_norm_(self.policy.parameters(), _LONGEST_GRADIENT)
        self.optimizer.step()


class LearnedReward:
    """A discriminator's probability that an episode is a real one, as the reward for it.

    The discriminator maps a batch of episodes to one logit for each.
    """

    def __init__(self, discriminator: nn.Module, rate: float) -> None:
        self.discriminator = discriminator
        self.optimizer = torch.optim.Adam(discriminator.parameters(), rate)

    @torch.no_grad()
    def __call__(self, episodes: Tensor) -> Tensor:
        logits: Tensor = self.discriminator.eval()(episodes)
        return logits.sigmoid()

    def step(self, real: Tensor, generated: Tensor) -> float:
        """Learns to tell the two batches apart, and gives the loss from before that."""
        judge = self.discriminator.train()
        loss = F.softplus(-judge(real)).mean() + F.softplus(judge(generated)).mean()
        self.optimizer.zero_grad()
        torch.autograd.backward(loss)
        self.optimizer.step()
        return loss.item()
