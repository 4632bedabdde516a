"""Trains an interviewer by policy gradient."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pbig.search.interview import Interviewer
from pbig.search.seeds import Stream
from pbig.training.interview.cases import Array
from pbig.training.interview.dialogues import Simulator
from pbig.training.interview.recipe import InterviewRecipe
from pbig.training.interview.rewards import Reward
from pbig.training.policy_gradient import Episodes, PolicyGradient

_RIDGE = 0.01


class _Scores(nn.Module):
    """An interviewer's scores, learned on whitened features.

    The features rise and fall together, so plain steps would only learn to ask everything or
    nothing.
    """

    def __init__(self, simulators: Sequence[Simulator]) -> None:
        super().__init__()
        interviews = [simulator.interview for simulator in simulators]
        first = np.concatenate(
            [each.features(np.zeros_like(each.columns[0])) for each in interviews]
        )
        variances, axes = np.linalg.eigh(first.T @ first / len(first))
        self._whitening = torch.from_numpy(axes / np.sqrt(variances + _RIDGE))
        self.whitened = nn.Parameter(torch.zeros(len(axes)))

    def weights(self) -> Tensor:
        return self._whitening @ self.whitened

    def forward(self, features: Tensor) -> Tensor:
        return features @ self.weights()


def train(
    simulators: Sequence[Simulator],
    new_reward: Callable[[], Reward],
    recipe: InterviewRecipe,
    on_step: Callable[[int], None] = lambda _: None,
) -> Interviewer:
    """Each step plays a batch on the next simulator, so that one policy can suit several models."""
    policy = _Scores(simulators)
    with torch.random.fork_rng([]):
        torch.manual_seed(recipe.seed)
        rewards = [new_reward() for _ in simulators]
    trainer = PolicyGradient(policy, recipe.rate)
    decay = torch.optim.lr_scheduler.CosineAnnealingLR(trainer.optimizer, recipe.steps)
    for step in range(recipe.steps):
        turn, rng = step % len(simulators), Stream.META_STEP.rng(recipe.seed, step)
        trainer.step(_sample(policy, simulators[turn], rewards[turn], recipe.batch_size, rng))
        decay.step()
        on_step(step + 1)
    weights = (round(weight, 3) for weight in policy.weights().tolist())
    return Interviewer(**dict(zip(Interviewer.model_fields, weights, strict=True)))


def _sample(
    policy: nn.Module, simulator: Simulator, reward: Reward, count: int, rng: np.random.Generator
) -> Episodes:
    """Each choice is drawn from the softmax of the scores, where going on to pictures scores 0."""
    log_probabilities: list[Tensor] = []

    def choose(named: Array, asked: Array) -> Array:
        scores = policy(torch.from_numpy(simulator.interview.features(named)))
        options = F.pad(scores.masked_fill(torch.tensor(asked), -torch.inf), (0, 1)).log_softmax(1)
        chosen: Array = (options.numpy(force=True) + rng.gumbel(size=options.shape)).argmax(1)
        log_probabilities.append(options[range(count), chosen])
        return chosen

    dialogues = simulator.play(choose, count, rng)
    taken = np.arange(len(log_probabilities)) <= dialogues.asked.sum(1, keepdims=True)
    return Episodes(
        torch.stack(log_probabilities, 1), reward(dialogues)[:, None], torch.from_numpy(taken)
    )
