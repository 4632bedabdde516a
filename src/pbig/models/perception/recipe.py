"""The parameters of learning an embedding. Plain data, with no torch."""

from typing import Annotated

from pydantic import Field

from pbig.schema import Seed, Spec


class EmbeddingRecipe(Spec):
    seed: Seed = 0
    samples: int = Field(24_576, ge=128, le=1_000_000, description="Pictures to learn from")
    epochs: int = Field(120, ge=1, le=1000)
    hidden: tuple[Annotated[int, Field(ge=1, le=2048)], ...] = Field(
        (192, 192, 192), min_length=1, max_length=6
    )
    weight_decay: float = Field(0.3, ge=0, le=10)
