"""The parameters of learning an embedding. Plain data, with no torch."""

import math
from typing import Annotated

from pydantic import Field, ValidationError

from pbig.errors import InvalidInputError, explain
from pbig.schema import Seed, Spec
from pbig.search.space import LARGEST_LEARNED, SearchSpace

DEFAULT_SECONDS, ENOUGH_SAMPLES = 360, 24_576

Samples = Annotated[int, Field(ge=128, le=1_000_000)]
Seconds = Annotated[float, Field(ge=1, le=7 * 24 * 3600)]


class EmbeddingRecipe(Spec):
    seed: Seed = 0
    seconds: Seconds | None = Field(
        None, description=f"The time budget: {DEFAULT_SECONDS}, or none if `samples` is given"
    )
    samples: Samples | None = Field(
        None, description=f"The most pictures to learn from: {ENOUGH_SAMPLES:,}"
    )
    epochs: int = Field(120, ge=1, le=1000)
    hidden: tuple[Annotated[int, Field(ge=1, le=2048)], ...] = Field(
        (192, 192, 192), min_length=1, max_length=6
    )
    weight_decay: float = Field(0.3, ge=0, le=10)

    @property
    def budget(self) -> float:
        """In seconds. Whoever asks only for a number of samples gets them all."""
        return self.seconds or (math.inf if self.samples else DEFAULT_SECONDS)


def recipe_of(**fields: object) -> EmbeddingRecipe:
    try:
        return EmbeddingRecipe.model_validate(fields)
    except ValidationError as error:
        raise InvalidInputError(explain(error.errors())) from None


def require_learnable(space: SearchSpace, what: str) -> None:
    """Refuses to learn an embedding or a warm start for a space that no samples could cover."""
    if space.is_large:
        kind = (
            "a diffusion model"
            if space.frequencies
            else f"a model with more than {LARGEST_LEARNED:,} latent values"
        )
        raise InvalidInputError(
            f"{kind} takes no {what}: its searches learn from the pictures that they show"
        )
