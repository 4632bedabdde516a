"""Three rewards for a dialogue, after Liu and Lane (2018). Each gives one number a dialogue."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from pbig.evaluation.witness import UNSURE
from pbig.search.interview import Interviewer
from pbig.training.interview.dialogues import Dialogues
from pbig.training.policy_gradient import LearnedReward

Reward = Callable[[Dialogues], Tensor]
_WIDTH, _RATE, _WARM_UP = 32, 3e-3, 60


def success(dialogues: Dialogues) -> Tensor:
    return torch.from_numpy(dialogues.succeeded).float()


def hand_designed(dialogues: Dialogues) -> Tensor:
    """A point for each attribute that was named rightly and for success, less the time taken."""
    cases = dialogues.cases
    right = (cases.named(dialogues.asked) * cases.labels).sum(1)
    return torch.from_numpy(right + dialogues.succeeded - dialogues.talking).float()


class Adversarial:
    """The belief of a discriminator that a dialogue is one of the successful ones.

    It sees the questions and the answers, but neither the target nor the outcome. It learns from
    each batch that it sees, and rewards none of the first few, or its guesses would settle the
    policy.
    """

    def __init__(self) -> None:
        inputs = 2 * len(Interviewer.model_fields)
        network = nn.Sequential(
            nn.Linear(inputs, _WIDTH), nn.ReLU(), nn.Linear(_WIDTH, 1), nn.Flatten(0)
        )
        self._reward, self._batches = LearnedReward(network, _RATE), 0

    def __call__(self, dialogues: Dialogues) -> Tensor:
        transcripts = _transcripts(dialogues)
        self._batches += 1
        rewards = self._reward(transcripts) * (self._batches > _WARM_UP)
        if dialogues.succeeded.any():
            self._reward.step(transcripts[dialogues.succeeded], transcripts)
        return rewards


def _transcripts(dialogues: Dialogues) -> Tensor:
    """The questions' features, summed over those that were answered and over those that weren't."""
    cases, asked = dialogues.cases, dialogues.asked
    features, unsure = cases.interview.features(cases.named(asked)), cases.said == UNSURE
    turns = np.stack([asked & ~unsure, asked & unsure], 1).astype(np.float32)
    return torch.from_numpy(turns @ (features / features.mean((0, 1)).clip(1e-3))).flatten(1)


REWARDS: dict[str, Callable[[], Reward]] = {
    "success": lambda: success,
    "hand-designed": lambda: hand_designed,
    "discriminator": Adversarial,
}
