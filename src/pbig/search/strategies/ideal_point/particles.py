"""Guesses at a target, each with a guess at the person who has it in mind."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pbig.search.questions import Observation
from pbig.search.seeds import Stream
from pbig.search.space import SearchSpace
from pbig.search.strategies.ideal_point.geometry import Geometry
from pbig.search.strategies.ideal_point.history import History
from pbig.search.strategies.ideal_point.response_model import TRAITS, ResponseModel
from pbig.search.strategies.ideal_point.settings import IdealPointSettings
from pbig.search.tensors import to_tensor

LINE_UP = 1500


class Particles(NamedTuple):
    # The target's noise, then the person's leanings and traits. All are standard normal a priori.
    position: Tensor
    labels: Tensor  # The rest of the target's latent: any fixed code, then its attributes.
    preferences: Tensor  # Follows from those two.


@dataclass(frozen=True, eq=False)
class Prior:
    """Draws particles, and reads what their coordinates stand for."""

    settings: IdealPointSettings
    space: SearchSpace
    geometry: Geometry

    def draw(self, count: int, rng: np.random.Generator, like: Tensor | None = None) -> Particles:
        """`like` holds positions whose people get new targets. By default the people are new."""
        noise, size = self.space.noise_dim, self.space.noise_dim + self.geometry.leanings + TRAITS
        position = to_tensor(rng.standard_normal((count, size), np.float32))
        if like is not None:
            position[:, noise:] = like[rng.integers(len(like), size=count), noise:]
        return self.at(position, to_tensor(self.space.sample(count, rng)[:, noise:]))

    def at(self, position: Tensor, labels: Tensor) -> Particles:
        leanings = position[:, self.space.noise_dim : -TRAITS]
        preferences = self.geometry.preferences(self.targets(position, labels), leanings)
        return Particles(position, labels, preferences)

    def as_one_person(self, particles: Particles) -> Tensor:
        """The preferences that their average person would have for each of their targets."""
        position, labels, _ = particles
        leanings = position[:, self.space.noise_dim : -TRAITS].mean(0).expand(len(position), -1)
        return self.geometry.preferences(self.targets(position, labels), leanings)

    @cached_property
    def line_up(self) -> Tensor:
        """The preferences for `LINE_UP` random targets."""
        return self.as_one_person(self.draw(LINE_UP, Stream.INITIALISE.rng(0)))

    @cached_property
    def anyone(self) -> Tensor:
        """Their mean, which gives a picture's mean squared distance from all others."""
        return self.line_up.mean(0)

    def targets(self, position: Tensor, labels: Tensor) -> Tensor:
        noise = position[:, : self.space.noise_dim]
        if self.space.prior == "uniform":
            noise = torch.erf(noise * 0.5**0.5)
        return torch.cat([noise, labels], 1)

    def people(self, position: Tensor) -> ResponseModel:
        return ResponseModel.of(position[:, -TRAITS:], self.settings, self.geometry.trust)

    def history(self, observation: Observation) -> History:
        """One answer, as this geometry sees its pictures."""
        rows = self.geometry.design_rows(to_tensor(observation.latents))
        mask = self.geometry.masks[observation.question.asked_part]
        return History.of(
            observation, rows * mask, float(self.geometry.separation(rows, mask[None]))
        )

    def relabelled(self, labels: Tensor, chance: float, rng: np.random.Generator) -> Tensor:
        """Each open attribute is drawn again with this chance, which is a symmetric proposal."""
        space = self.space
        if not space.open_attributes:
            return labels
        redrawn = np.zeros((len(labels), space.dim), bool)
        for _, block in space.blocks():
            redrawn[rng.random(len(labels)) < chance, block] = True
        new, where = (x[:, space.noise_dim :] for x in (space.sample(len(labels), rng), redrawn))
        return torch.where(to_tensor(where), to_tensor(new), labels)
