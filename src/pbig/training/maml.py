"""Equation 7: the reward ensemble's first weights, learned over many sessions.

This is model-agnostic meta-learning, or MAML (Finn, Abbeel and Levine, 2017).
Each member is meta-trained on its own batches, so that the members still disagree.

Two augmentations go beyond the paper. Bland pictures are fairly near every target, and plain MAML
learns so firm a taste for them that later answers can't overrule it; reversing the preferences of
some tasks weakens that taste. Jitter keeps the networks from learning pictures by heart.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from pbig.errors import InvalidInputError
from pbig.search.questions import Observation
from pbig.search.seeds import Stream
from pbig.search.space import SearchSpace
from pbig.search.strategies.paper import ensemble
from pbig.search.strategies.paper.replay import labelled_pairs
from pbig.search.strategies.paper.settings import PbigSettings
from pbig.search.strategies.paper.strategy import feature_scale
from pbig.training.recipe import MamlRecipe

# Pairs [members, n, 2, inputs] and their labels [members, n, 2].
Batch = tuple[Tensor, Tensor]
_MIN_PAIRS = 4


def adapted_loss(
    parameters: ensemble.Parameters,
    support: Sequence[Batch],
    query: Batch,
    rate: float,
    second_order: bool,
) -> Tensor:
    """L_R(N_R^θ'), where θ' is θ after one gradient step of size α on each support batch."""
    for batch in support:
        loss = ensemble.batch_loss(parameters, *batch)
        gradients = torch.autograd.grad(loss, parameters, create_graph=second_order)
        parameters = [p.add(g, alpha=-rate) for p, g in zip(parameters, gradients, strict=True)]
    return ensemble.batch_loss(parameters, *query)


@dataclass(frozen=True)
class _Task:
    pairs: Tensor
    labels: Tensor


class MamlTrainer:
    """A task is one session's answers, simulated or real."""

    def __init__(
        self,
        sessions: Sequence[Sequence[Observation]],
        space: SearchSpace,
        settings: PbigSettings,
        recipe: MamlRecipe,
        device: torch.device,
    ) -> None:
        self._recipe, self._members, self._noise_dim = recipe, settings.members, space.noise_dim
        scale, self._tasks = feature_scale(settings, space), []
        for session in sessions:
            labelled = [pair for observation in session for pair in labelled_pairs(observation)]
            if len(labelled) >= _MIN_PAIRS:
                pairs, labels = (
                    torch.from_numpy(np.array(x, np.float32)) for x in zip(*labelled, strict=True)
                )
                self._tasks.append(_Task((pairs * scale).to(device), labels.to(device)))
        if not self._tasks:
            raise InvalidInputError(
                f"no session has {_MIN_PAIRS} answers other than 'neither' to learn from"
            )
        start = ensemble.initialise(
            settings.members, [space.dim, *settings.hidden], Stream.INITIALISE.rng(recipe.seed)
        )
        self.modules = nn.ParameterList(start).to(device)
        self.optimizers = {"meta": torch.optim.Adam(self.modules, recipe.outer_rate, fused=True)}

    @property
    def parameters(self) -> ensemble.Parameters:
        return list(self.modules)

    def step(self, number: int) -> float:
        """One outer step. Returns a member's mean loss on answers that it didn't adapt to."""
        recipe, optimizer = self._recipe, self.optimizers["meta"]
        rng, total = Stream.META_STEP.rng(recipe.seed, number), 0.0
        optimizer.zero_grad()
        for index in rng.integers(len(self._tasks), size=recipe.tasks_per_step):
            *support, query = self._batches(self._tasks[index], rng)
            loss = adapted_loss(
                self.parameters, support, query, recipe.inner_rate, recipe.second_order
            )
            loss.backward()
            total += loss.item()
        nn.utils.clip_grad_norm_(self.parameters, 10.0 * recipe.tasks_per_step)
        optimizer.param_groups[0]["lr"] = recipe.outer_rate * (1 - number / recipe.steps)
        optimizer.step()
        return total / (recipe.tasks_per_step * self._members)

    def _batches(self, task: _Task, rng: np.random.Generator) -> Iterator[Batch]:
        """Support batches from half of the task's answers, then a query batch from the rest."""
        recipe, device = self._recipe, task.pairs.device
        seen, unseen = np.array_split(rng.permutation(len(task.pairs)), 2)
        reverse = torch.from_numpy(rng.random((self._members, 1, 1)) < recipe.reversed_share)
        for rows in [*[seen] * recipe.inner_steps, unseen]:
            chosen = torch.from_numpy(rng.choice(rows, (self._members, recipe.batch_size)))
            pairs, labels = task.pairs[chosen], task.labels[chosen]
            noise = pairs[..., : self._noise_dim]
            jitter = torch.from_numpy(rng.standard_normal(noise.shape, np.float32)).to(device)
            noise.mul_((1 - recipe.jitter**2) ** 0.5).add_(jitter, alpha=recipe.jitter)
            yield pairs, torch.where(reverse.to(device), labels.flip(-1), labels)
