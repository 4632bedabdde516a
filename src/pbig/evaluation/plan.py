"""What a benchmark compares: arms that search for the same targets with the same person."""

from typing import Any

from pydantic import Field

from pbig.evaluation.protocol import ArtifactId, Method, PersonSpec, Seed, Spec, TrialSpec
from pbig.search.history import CHOICES


class Arm(Method):
    name: str
    told_attributes: bool = False
    versus: str | None = Field(None, description="The arm that it differs from in one respect")


class Plan(Spec):
    model: str
    model_version: ArtifactId
    person: PersonSpec
    scales: tuple[float, ...]
    seed: Seed
    targets: int = Field(ge=1, le=10_000)
    answers: int = Field(ge=1, le=10_000)
    choices: int = Field(ge=CHOICES[0], le=CHOICES[-1])
    arms: tuple[Arm, ...] = Field(min_length=1)

    def trials(self, arm: Arm) -> list[TrialSpec]:
        shared = self.model_dump(include=set(TrialSpec.model_fields))
        own = arm.model_dump(include=set(TrialSpec.model_fields))
        return [TrialSpec(target=target, **shared, **own) for target in range(self.targets)]


def paper_arms(full: Arm, has_discriminator: bool, has_attributes: bool) -> list[Arm]:
    """The whole method, and each ablation of sections 5.2 and 5.3 that the model allows."""

    def vary(base: Arm, name: str, settings: dict[str, Any] | None = None, **fields: Any) -> Arm:
        fields["settings"] = base.settings.model_copy(update=settings)
        return base.model_copy(update={"name": name, "versus": base.name, **fields})

    cold = vary(full, "no-maml", warm_start=None)
    return [
        full,
        cold,
        vary(full, "no-best-tracking", {"best_patience": 0}),
        vary(full, "unweighted-replay", {"replay_decay": 1.0}),
        vary(full, "no-rematches", {"rematch_every": 0}),
        vary(full, "random-queries", {"random_queries": True}),
        # A warm start fits one size of network, so sizes are compared without one.
        vary(cold, "2x200", {"hidden": (200,) * 2}),
        vary(cold, "4x400", {"hidden": (400,) * 4}),
        *[vary(full, "no-discriminator", {"discriminator_weight": 0.0})] * has_discriminator,
        *[vary(full, "conditional", told_attributes=True)] * has_attributes,
    ]
