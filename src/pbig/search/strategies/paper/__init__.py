"""The `pbig` strategy: the method of "Preference-Based Image Generation", sections 3 and 4.

docs/paper-method.md says where each equation is.
"""

from pbig.search.strategies.paper.settings import PbigSettings
from pbig.search.strategy import Ablation, Strategy, StrategyInputs, StrategySpec


def _create(inputs: StrategyInputs[PbigSettings]) -> Strategy:
    from pbig.search.strategies.paper.strategy import PbigStrategy
    from pbig.search.strategies.paper.warm_start import decode_warm_start

    warm_start = decode_warm_start(inputs.artifact) if inputs.artifact else None
    return PbigStrategy(inputs.settings, inputs.space, inputs.seed, warm_start)


# Sections 5.2 and 5.3 of the paper.
_ABLATIONS = (
    Ablation("no-maml", without_artifact=True),
    Ablation("no-best-tracking", {"best_patience": 0}),
    Ablation("unweighted-replay", {"replay_decay": 1.0}),
    Ablation("no-rematches", {"rematch_every": 0}),
    Ablation("random-queries", {"random_queries": True}),
    # A warm start fits one size of network, so sizes are compared without one.
    Ablation("2x200", {"hidden": (200,) * 2}, versus="no-maml"),
    Ablation("4x400", {"hidden": (400,) * 4}, versus="no-maml"),
    Ablation("no-discriminator", {"discriminator_weight": 0.0}, needs_discriminator=True),
    Ablation("conditional", told_attributes=True),
)

SPEC = StrategySpec(
    name="pbig",
    create=_create,
    settings=PbigSettings,
    artifact="warm-start",
    artifact_depends_on=("members", "hidden"),
    suites={"paper": _ABLATIONS},
)
