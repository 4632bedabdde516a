"""The `pbig` strategy: sections 3 and 4 of "Preference-Based Image Generation".

Departures from the paper:
- Latents are projected into the prior's typical set, since a generator draws badly outside it.
- Ascent steps have a fixed length, so one rate suits every model.
- Open attributes are part of the latent. They are discrete, so the ascent tries each value.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from pbig.search import ensemble
from pbig.search.history import Observation, Proposal
from pbig.search.replay import Replay, labelled_pairs
from pbig.search.seeds import Stream
from pbig.search.settings import PbigSettings
from pbig.search.space import Latents, SearchSpace, rounded

_REFERENCE_SIZE = 64


class PbigStrategy:
    def __init__(self, settings: PbigSettings, space: SearchSpace, seed: int) -> None:
        self._settings, self._seed = settings, seed
        rng = Stream.INITIALISE.rng(seed)
        parameters = ensemble.initialise(settings.members, [space.dim, *settings.hidden], rng)
        self._parameters = [parameter.requires_grad_() for parameter in parameters]
        self._optimizer = torch.optim.Adam(
            self._parameters, settings.learning_rate, betas=(0.5, 0.999), fused=True
        )
        self._replay = Replay(settings.replay_decay)
        self._answers = 0
        self._scale = torch.full((space.dim,), settings.attribute_scale)
        self._scale[: space.noise_dim] = 1 / space.deviation
        self._reference = space.given({}).sample(_REFERENCE_SIZE, rng)

    @property
    def nbytes(self) -> int:
        with_adam = 3 * sum(parameter.nbytes for parameter in self._parameters)
        return with_adam + len(self._replay) * (2 * self._scale.nbytes + 256)

    def observe(self, observations: Sequence[Observation]) -> None:
        for observation in observations:
            self._answers += 1
            for pair, labels in labelled_pairs(observation):
                self._replay.add(pair, labels, observation.weight, self._answers)
        steps = min(len(observations) * self._settings.steps_per_answer, self._settings.refit_steps)
        if steps and self._replay:
            self._fit(steps, Stream.LEARN.rng(self._seed, self._answers))

    def propose(
        self, space: SearchSpace, estimate: Latents | None, choices: int, turn: int
    ) -> Proposal:
        rng = Stream.PROPOSE.rng(self._seed, turn)
        reward = _NormalisedReward(self._parameters, self._scale, self._reference)
        start = space.sample(1, rng) if estimate is None else estimate[None]
        latent = space.project(start)
        if self._replay:
            latent = self._ascend(latent, space, reward)
        latent = rounded(latent)
        candidates = self._candidates(latent[0], space, rng)
        return Proposal(latent[0], candidates, reward(torch.from_numpy(candidates)).numpy())

    def _fit(self, steps: int, rng: np.random.Generator) -> None:
        """Minimises equation 5. Each member draws its own batches."""
        settings = self._settings
        pairs, labels = self._replay.sample((steps, settings.members, settings.batch_size), rng)
        for batch, batch_labels in zip(*map(torch.from_numpy, (pairs, labels)), strict=True):
            features = batch.flatten(1, 2) * self._scale
            rewards = ensemble.rewards(self._parameters, features, settings.dropout, rng)
            loss = ensemble.preference_loss(rewards.view_as(batch_labels), batch_labels)
            torch.autograd.backward(loss.mean(1).sum())
            self._optimizer.step()
            self._optimizer.zero_grad()

    def _ascend(self, latent: Latents, space: SearchSpace, reward: "_NormalisedReward") -> Latents:
        """Minimises equation 6 over one latent [1, dim]."""
        length = self._settings.ascent_rate * space.deviation * space.noise_dim**0.5
        for _ in range(self._settings.ascent_steps):
            point = torch.from_numpy(latent).requires_grad_()
            (gradient,) = torch.autograd.grad(reward(point).mean(), point)
            gradient[:, space.noise_dim :] = 0
            latent = space.project(
                latent + length * torch.nn.functional.normalize(gradient).numpy()
            )
        for attribute, block in space.blocks():
            if attribute.name not in space.condition:
                options = latent.repeat(len(attribute.values), axis=0)
                options[:, block] = np.eye(len(options))
                latent = options[[int(reward(torch.from_numpy(options)).mean(0).argmax())]]
        return latent

    def _candidates(
        self, estimate: Latents, space: SearchSpace, rng: np.random.Generator
    ) -> Latents:
        """Equation 9: from the prior with probability ε, and otherwise near the estimate."""
        settings, count = self._settings, self._settings.candidates
        near = space.around(estimate, count, settings.sigma, settings.attribute_switch, rng)
        explore = rng.random((count, 1)) < settings.epsilon_decay**self._answers
        return np.where(explore, space.sample(count, rng), near)


class _NormalisedReward:
    """Each member's reward, with mean 0 and deviation 1 over samples of the prior."""

    def __init__(self, parameters: ensemble.Parameters, scale: Tensor, reference: Latents) -> None:
        self._parameters, self._scale = [parameter.detach() for parameter in parameters], scale
        raw = ensemble.rewards(self._parameters, torch.from_numpy(reference) * scale)
        self._deviation, self._mean = torch.std_mean(raw, dim=1, keepdim=True)

    def __call__(self, latents: Tensor) -> Tensor:
        raw = ensemble.rewards(self._parameters, latents * self._scale)
        return (raw - self._mean) / self._deviation.clamp_min(1e-8)
