"""What a strategy learns from, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from pbig.search.space import Latents

CHOICES = range(2, 10)

Choice = int | Literal["equal", "neither"]
# More answers still help; they add little to a result that they agree on; or they say nothing.
State = Literal["searching", "settled", "stuck"]
# The gradient of the discriminator's score: latents [n, dim] to [n, dim].
Critic = Callable[[Latents], Latents]


@dataclass(frozen=True, eq=False)
class Observation:
    """One answered query."""

    latents: Latents  # [choices, dim]
    choice: Choice
    weight: float = 1.0
    best: Latents | None = None  # [dim]: what was marked as best when the answer was given

    @property
    def winner(self) -> Latents | None:
        return self.latents[self.choice] if isinstance(self.choice, int) else None


@dataclass(frozen=True)
class Progress:
    value: float  # From 0 to 1: the share of the first uncertainty that the answers have removed.
    state: State


@dataclass(frozen=True, eq=False)
class Refinements:
    """Ways for a person to steer by hand, near the end."""

    alternatives: Latents  # [n, dim]: other pictures that fit the answers
    sliders: Latents  # [n, dim]: the most uncertain directions, each as long as a slider reaches


@dataclass(frozen=True, eq=False)
class Proposal:
    estimate: Latents  # [dim]
    candidates: Latents  # [candidates, dim]
    rewards: NDArray[np.float32]  # [members, candidates]
    progress: Progress | None = None  # None from a strategy that can't tell.
