"""What a benchmark compares: arms that search for the same targets with the same person."""

from collections.abc import Sequence

from pydantic import Field

from pbig.evaluation.protocol import Conditions, Method, RealTarget, TrialSpec
from pbig.search.learned import pinning
from pbig.search.strategy import Ablation


class Arm(Method):
    name: str
    told_attributes: bool = False
    versus: str | None = Field(None, description="The arm that it differs from in one respect")


class Plan(Conditions):
    added = (*Conditions.added, "real_targets")

    model: str
    targets: int = Field(ge=1, le=10_000)
    real_targets: str | None = Field(None, description="The name of their folder or zip")
    pictures: tuple[RealTarget, ...] = Field((), exclude=True, description="One for each of those")
    arms: tuple[Arm, ...] = Field(min_length=1)

    def trials(self, arm: Arm) -> list[TrialSpec]:
        shared = self.model_dump(include=set(TrialSpec.model_fields))
        own = arm.model_dump(include=set(TrialSpec.model_fields))
        return [
            TrialSpec(target=target, real=real, **shared, **own)
            for target, real in enumerate(self.pictures or [None] * self.targets)
        ]


def suite_arms(
    full: Arm, ablations: Sequence[Ablation], has_discriminator: bool, has_attributes: bool
) -> list[Arm]:
    """The whole method, and each of its ablations that the model allows."""
    arms = {"full": full}
    for ablation in ablations:
        if ablation.needs_discriminator and not has_discriminator:
            continue
        if ablation.told_attributes and not has_attributes:
            continue
        base = arms[ablation.versus]
        changes = {
            "name": ablation.name,
            "versus": base.name,
            "settings": base.settings | dict(ablation.settings),
            "told_attributes": base.told_attributes or ablation.told_attributes,
        }
        dropped = pinning(None, None) if ablation.without_artifact else {}
        arms[ablation.name] = base.model_copy(update=changes | dropped).completed()
    return list(arms.values())
