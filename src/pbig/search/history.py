"""What a strategy learns from, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from pbig.search.space import Latents

CHOICES = range(2, 10)

Choice = int | Literal["equal", "neither"]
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


@dataclass(frozen=True, eq=False)
class Proposal:
    estimate: Latents  # [dim]
    candidates: Latents  # [candidates, dim]
    rewards: NDArray[np.float32]  # [members, candidates]
