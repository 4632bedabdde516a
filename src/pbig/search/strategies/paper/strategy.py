"""The `pbig` strategy: sections 3 and 4 of "Preference-Based Image Generation".

Departures from the paper:
- Latents are projected into the prior's typical set, since a generator draws badly outside it.
- The ascent adds unit gradients, since a discriminator's logits have no common scale.
- Open attributes are part of the latent. They are discrete, so the ascent tries each value.
- A best mark lapses, and sooner for a person who rarely marks. Their silence doesn't mean that
  nothing has been better since.
"""

from collections.abc import Sequence
from copy import copy
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.optim.adam import adam

from pbig.errors import InvalidInputError
from pbig.search.questions import Observation
from pbig.search.seeds import Stream
from pbig.search.space import Latents, SearchSpace, rounded
from pbig.search.strategies.paper import ensemble
from pbig.search.strategies.paper.disagreement import most_disputed
from pbig.search.strategies.paper.replay import Replay, labelled_pairs
from pbig.search.strategies.paper.settings import PbigSettings
from pbig.search.strategy import Critic, Proposal, ScoredQuery, Strategy, Turn
from pbig.search.tensors import to_tensor

_REFERENCE_SIZE, _QUERIES = 64, 4


def feature_scale(settings: PbigSettings, space: SearchSpace) -> Tensor:
    """The factors that scale a latent before the reward networks see it."""
    scale = torch.full((space.dim,), settings.attribute_scale)
    scale[: space.width] = 1 / space.deviation
    return scale


class PbigStrategy(Strategy):
    """The method needs gradients, also in a notebook that has turned them off for its generator."""

    @torch.inference_mode(False)
    def __init__(
        self,
        settings: PbigSettings,
        space: SearchSpace,
        seed: int,
        warm_start: ensemble.Parameters | None = None,
    ) -> None:
        self._settings, self._space, self._seed = settings, space, seed
        rng = Stream.INITIALISE.rng(seed)
        self._reference = space.given({}).sample(_REFERENCE_SIZE, rng)
        sizes = [space.dim, *settings.hidden]
        if warm_start and ensemble.shape_of(warm_start) != (settings.members, sizes):
            raise InvalidInputError("the warm start is for other members or hidden layers")
        start = warm_start or ensemble.initialise(settings.members, sizes, rng)
        self._parameters = [to_tensor(parameter).clone().requires_grad_() for parameter in start]
        # Adam's state. Its class would import torch's compiler, which takes over a second.
        self._means, self._squares = ([*map(torch.zeros_like, self._parameters)] for _ in range(2))
        self._steps = [torch.zeros(()) for _ in start]
        self._scale = feature_scale(settings, space)
        self._replay = Replay(settings.replay_decay)
        self._winners: dict[bytes, Latents] = {}
        self._answers = 0
        self._best, self._best_since, self._marks = b"", 0, 0

    @property
    def nbytes(self) -> int:
        with_adam = 3 * sum(parameter.nbytes for parameter in self._parameters)
        return with_adam + len(self._replay) * (4 * self._scale.nbytes + 256)

    @torch.inference_mode(False)
    def snapshot(self) -> Self:
        twin = copy(self)
        twin._parameters = [each.detach().clone().requires_grad_() for each in self._parameters]
        twin._means, twin._squares, twin._steps = (
            [each.clone() for each in state] for state in (self._means, self._squares, self._steps)
        )
        twin._replay, twin._winners = self._replay.copy(), self._winners.copy()
        return twin

    @torch.inference_mode(False)
    def observe(self, observations: Sequence[Observation]) -> None:
        for observation in observations:
            self._remember(observation)
        steps = min(len(observations) * self._settings.steps_per_answer, self._settings.refit_steps)
        if steps and self._replay:
            self._fit(steps, Stream.LEARN.rng(self._seed, self._answers))

    @torch.inference_mode(False)
    def propose(self, turn: Turn) -> Proposal:
        space, rng, estimate = self._space, turn.rng, turn.estimate
        reward = _NormalisedReward(self._parameters, self._scale, self._reference)
        latent = space.project(space.sample(1, rng) if estimate is None else estimate[None])
        if self._replay:
            latent = self._ascend(latent, space, reward, turn.critic)
        latent = rounded(latent)
        candidates = self._candidates(latent[0], space, turn.choices, rng)
        rewards = reward(to_tensor(candidates)).numpy(force=True)
        disputed = most_disputed(rewards, turn.choices, _QUERIES)
        return Proposal(latent[0], [ScoredQuery(candidates[i], score) for i, score in disputed])

    def _remember(self, observation: Observation) -> None:
        self._answers += 1
        pairs, winner, best = labelled_pairs(observation), observation.winner, observation.best
        if best is not None and best.tobytes() != self._best:
            self._best, self._best_since = best.tobytes(), self._answers
            self._marks += 1
        if winner is not None:
            self._winners[winner.tobytes()] = winner
            # Best-sample tracking: a winner that wasn't marked as best loses to the one that was.
            fresh = self._answers - self._best_since < self._settings.best_patience * self._marks
            if best is not None and fresh and winner.tobytes() != self._best:
                pairs.append((np.stack([best, winner]), (1.0, 0.0)))
        for pair, labels in pairs:
            self._replay.add(pair, labels, observation.weight, self._answers)

    def _fit(self, steps: int, rng: np.random.Generator) -> None:
        """Minimises equation 5. Each member draws its own batches."""
        settings = self._settings
        pairs, labels = self._replay.sample((steps, settings.members, settings.batch_size), rng)
        for batch, batch_labels in zip(*map(to_tensor, (pairs, labels)), strict=True):
            loss = ensemble.batch_loss(
                self._parameters, batch * self._scale, batch_labels, settings.dropout, rng
            )
            self._descend(list(torch.autograd.grad(loss, self._parameters)))

    @torch.no_grad()
    def _descend(self, gradients: list[Tensor]) -> None:
        adam(
            self._parameters,
            [gradient.contiguous() for gradient in gradients],
            self._means,
            self._squares,
            [],
            self._steps,
            fused=True,
            amsgrad=False,
            beta1=0.5,
            beta2=0.999,
            lr=self._settings.learning_rate,
            weight_decay=0,
            eps=1e-8,
            maximize=False,
        )

    def _ascend(
        self,
        latent: Latents,
        space: SearchSpace,
        reward: "_NormalisedReward",
        critic: Critic | None,
    ) -> Latents:
        """Minimises equation 6, or with a critic equation 8, over one latent [1, dim]."""
        settings = self._settings
        length = settings.ascent_rate * space.radius
        realism = np.zeros_like(latent)
        if critic and settings.discriminator_weight:  # One call for all steps: it may be remote.
            realism += settings.discriminator_weight * _direction(critic(latent), space)
        for _ in range(settings.ascent_steps):
            point = to_tensor(latent).requires_grad_()
            (gradient,) = torch.autograd.grad(reward(point).mean(), point)
            latent = space.project(
                latent + length * (_direction(gradient.numpy(force=True), space) + realism)
            )
        for attribute in space.open_attributes:
            options = space.variants(latent[0], attribute)
            latent = options[[int(reward(to_tensor(options)).mean(0).argmax())]]
        return latent

    def _candidates(
        self, estimate: Latents, space: SearchSpace, choices: int, rng: np.random.Generator
    ) -> Latents:
        settings, count = self._settings, self._settings.candidates
        if settings.random_queries:
            return space.sample(choices, rng)
        if settings.rematch_every and self._answers % settings.rematch_every == 0:
            recent = list(self._winners.values())[-settings.rematch_window :]
            winners = [winner for winner in recent if space.admits(winner)]
            if len(winners) >= 2 * choices:
                return rng.permutation(winners)[:choices]
        # Equation 9: from the prior with probability ε, and otherwise near the estimate.
        near = space.around(estimate, count, settings.sigma, settings.attribute_switch, rng)
        explore = rng.random((count, 1)) < settings.epsilon_decay**self._answers
        return np.where(explore, space.sample(count, rng), near)


def _direction(gradient: Latents, space: SearchSpace) -> Latents:
    """The gradient's part in the noise, at length 1."""
    part = np.where(np.arange(space.dim) < space.noise_dim, gradient, np.float32(0))
    part /= max(float(np.linalg.norm(part)), 1e-12)
    return part


class _NormalisedReward:
    """Each member's reward, with mean 0 and deviation 1 over samples of the prior."""

    def __init__(self, parameters: ensemble.Parameters, scale: Tensor, reference: Latents) -> None:
        self._parameters, self._scale = [parameter.detach() for parameter in parameters], scale
        raw = ensemble.rewards(self._parameters, to_tensor(reference) * scale)
        self._deviation, self._mean = torch.std_mean(raw, dim=1, keepdim=True)

    def __call__(self, latents: Tensor) -> Tensor:
        raw = ensemble.rewards(self._parameters, latents * self._scale)
        return (raw - self._mean) / self._deviation.clamp_min(1e-8)
