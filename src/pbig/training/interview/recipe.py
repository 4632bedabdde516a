"""The parameters of training an interviewer. Plain data, with no torch."""

from pydantic import Field

from pbig.errors import InvalidInputError
from pbig.evaluation.witness import Witness
from pbig.schema import Seed, Spec
from pbig.search.interview import askable
from pbig.search.questions import VALUES
from pbig.search.space import SearchSpace


class InterviewRecipe(Spec):
    person: Witness = Witness()
    seed: Seed = 0

    searches: int = Field(400, ge=8, le=100_000, description="Those that measure an answer's worth")
    screens: int = Field(30, ge=1, le=200, description="In each of those")
    steps: int = Field(400, ge=1, le=100_000, description="Under each reward")
    batch_size: int = Field(1024, ge=8, le=8192, description="Dialogues in a step")
    rate: float = Field(0.1, gt=0, le=10, description="Adam's learning rate")


def require_askable(space: SearchSpace) -> None:
    if space.is_large:
        raise InvalidInputError(
            "a diffusion model, or one with so large a latent, has no interview"
        )
    if not askable(space):
        raise InvalidInputError(
            f"this model has no interview: it needs an attribute with {VALUES[0]} to {VALUES[-1]} "
            "values"
        )
