"""Guesses at a target, each with a guess at the person who has it in mind."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch

from pbig.search.questions import Observation
from pbig.search.seeds import Stream
from pbig.search.space import SearchSpace
from pbig.search.strategies.ideal_point.arrays import Floats
from pbig.search.strategies.ideal_point.geometry import Geometry
from pbig.search.strategies.ideal_point.history import Answered
from pbig.search.strategies.ideal_point.response_model import TRAITS, ResponseModel
from pbig.search.strategies.ideal_point.settings import IdealPointSettings

LINE_UP = 1500


class Particles(NamedTuple):
    # The target's noise, then the person's leanings and traits. All are standard normal a priori.
    position: Floats
    labels: Floats  # The rest of the target's latent: any fixed code, then its attributes.
    preferences: Floats  # Follows from those two.


@dataclass(frozen=True, eq=False)
class Prior:
    """Draws particles, and reads what their coordinates stand for."""

    settings: IdealPointSettings
    space: SearchSpace
    geometry: Geometry

    def draw(
        self,
        count: int,
        rng: np.random.Generator,
        like: Floats | None = None,
        evidence: Floats | None = None,
    ) -> Particles:
        """`like` holds positions whose people get new targets. By default the people are new.

        `evidence` is an interview's, and makes some of the attributes' values likelier.
        """
        noise, size = self.space.noise_dim, self.space.noise_dim + self.geometry.leanings + TRAITS
        position = rng.standard_normal((count, size), np.float32)
        if like is not None:
            position[:, noise:] = like[rng.integers(len(like), size=count), noise:]
        latents = self.space.sample(count, rng)
        if evidence is not None:  # The Gumbel-max trick
            latents[:, self.space.width :] = evidence + rng.gumbel(size=(count, len(evidence)))
        return self.at(position, self.space.snap(latents)[:, noise:])[0]

    def at(
        self, position: Floats, labels: Floats
    ) -> tuple[Particles, Callable[[Floats, Floats], Floats]]:
        """The pullback takes the gradients by the preferences and by the traits."""
        noise = self.space.noise_dim
        targets, leanings = self.targets(position, labels), position[:, noise:-TRAITS]
        preferences, by_both = self.geometry.preferences(targets, leanings)

        def pullback(by_preferences: Floats, by_traits: Floats) -> Floats:
            by_targets, by_leanings = by_both(by_preferences)
            by_noise = by_targets[:, :noise]
            if self.space.prior == "uniform":
                by_noise *= (2 / np.pi) ** 0.5 * np.exp(np.square(position[:, :noise]) * -0.5)
            return np.concatenate([by_noise, by_leanings, by_traits], 1)

        return Particles(position, labels, preferences), pullback

    def as_one_person(self, particles: Particles) -> Floats:
        """The preferences that their average person would have for each of their targets."""
        leanings = particles.position[:, self.space.noise_dim : -TRAITS].mean(0)
        return self.geometry.with_leanings(particles.preferences, leanings)

    @cached_property
    def line_up(self) -> Floats:
        """The preferences for `LINE_UP` random targets."""
        return self.as_one_person(self.draw(LINE_UP, Stream.INITIALISE.rng(0)))

    @cached_property
    def anyone(self) -> Floats:
        """Their mean, which gives a picture's mean squared distance from all others."""
        return self.line_up.mean(0)

    def targets(self, position: Floats, labels: Floats) -> Floats:
        noise = position[:, : self.space.noise_dim]
        if self.space.prior == "uniform":
            noise = torch.from_numpy(noise * 0.5**0.5).erf().numpy()
        return np.concatenate([noise, labels], 1)

    def people(self, position: Floats) -> ResponseModel:
        return ResponseModel.of(position[:, -TRAITS:], self.settings, self.geometry.trust)

    def answered(self, observation: Observation) -> Answered:
        rows = self.geometry.design_rows(observation.latents)
        mask = self.geometry.masks[observation.question.asked_part]
        separation = self.geometry.separation(rows, mask[None]).item()
        return Answered.of(observation, rows * mask, separation)

    def relabelled(self, labels: Floats, chance: float, rng: np.random.Generator) -> Floats:
        """Each open attribute is drawn again with this chance, which is a symmetric proposal."""
        space = self.space
        if not space.open_attributes:
            return labels
        redrawn = np.zeros((len(labels), space.dim), bool)
        for _, block in space.blocks():
            redrawn[rng.random(len(labels)) < chance, block] = True
        new, where = (x[:, space.noise_dim :] for x in (space.sample(len(labels), rng), redrawn))
        return np.where(where, new, labels)

    def switched(self, labels: Floats, rng: np.random.Generator) -> Floats:
        """One open attribute of each row takes another value, which is a symmetric proposal."""
        space, labels = self.space, labels.copy()
        blocks = [block for a, block in space.blocks() if a.name not in space.condition]
        chosen = rng.integers(len(blocks), size=len(labels))
        for i, block in enumerate(blocks):
            columns = labels[:, block.start - space.noise_dim : block.stop - space.noise_dim]
            values = np.eye(columns.shape[1], dtype=np.float32)
            others = rng.random(columns.shape) - columns
            columns[chosen == i] = values[others[chosen == i].argmax(1)]
        return labels
