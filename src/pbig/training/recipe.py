"""The parameters of the runs that workers take. Plain data, with no torch."""

from typing import Literal, Self

from pydantic import Field, model_validator

from pbig.evaluation.people import PersonSpec
from pbig.models.manifest import NAME_PATTERN
from pbig.schema import Seed, Spec

Wanted = Literal["auto", "none", "text", "edges", "image"]  # The condition to train with.
DEFAULT_TEXT_ENCODER = "Xenova/all-MiniLM-L6-v2"
_MOST_ANSWERS = 16_384


class TrainingRecipe(Spec):
    name: str = Field(pattern=NAME_PATTERN)
    network: Literal["gan", "vae"] = "gan"
    steps: int = Field(14_000, ge=1, le=10_000_000)
    warmup_steps: int = Field(1500, ge=0, le=10_000_000, description="A GAN's, as a VAE")
    seed: Seed = 0
    description: str = Field("", max_length=1000)
    credit: str = Field("", max_length=1000)
    command: str = Field("", max_length=2000, description="For the model card")


class MamlRecipe(Spec):
    person: PersonSpec = PersonSpec()
    seed: Seed = 0

    galleries: int = Field(32, ge=1, le=1024, description="Sets of 128 pictures to simulate with")
    session_answers: int = Field(128, ge=8, le=1024, description="Answers in a simulated session")

    steps: int = Field(800, ge=1, le=1_000_000, description="Outer steps")
    tasks_per_step: int = Field(2, ge=1, le=64)
    inner_steps: int = Field(1, ge=1, le=16)
    batch_size: int = Field(64, ge=1, le=512, description="Pairs in a support or query batch")
    inner_rate: float = Field(1.0, gt=0, le=1000, description="α of equation 7")
    outer_rate: float = Field(3e-3, gt=0, le=1000, description="β of equation 7, for Adam")
    second_order: bool = True
    reversed_share: float = Field(0.4, ge=0, le=0.5, description="Tasks with preferences reversed")
    jitter: float = Field(0.3, ge=0, le=1, description="Noise on latents, in prior deviations")

    held_out_targets: int = Field(12, ge=1, le=1000)
    held_out_answers: int = Field(60, ge=1, le=1000)

    @model_validator(mode="after")
    def _fit_in_memory(self) -> Self:
        if self.galleries * self.session_answers > _MOST_ANSWERS:
            raise ValueError(f"galleries times session_answers can be at most {_MOST_ANSWERS}")
        return self


class CaptionsRecipe(Spec):
    seed: Seed = 0
    batch_size: int = Field(64, ge=2, le=256, description="Captions in a step")

    likelihood_steps: int = Field(1000, ge=1, le=1_000_000)
    likelihood_rate: float = Field(5e-3, gt=0, le=1)

    discriminator_steps: int = Field(200, ge=0, le=100_000, description="Before SeqGAN's first")
    seqgan_steps: int = Field(200, ge=1, le=1_000_000)
    seqgan_rate: float = Field(3e-4, gt=0, le=1)
    rollouts: int = Field(8, ge=1, le=32, description="Endings for each unfinished sentence")

    typed_captions: int = Field(250, ge=1, le=5000, description="The most in one comparison")
