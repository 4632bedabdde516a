"""The `ideal-point` strategy: Bayesian preference learning under Coombs's ideal-point model.

A person prefers whatever is nearer to one point that they have in mind (Coombs, 1950).
docs/ideal-point.md explains how that point is estimated.
"""

from pbig.search.strategies.ideal_point.settings import IdealPointSettings
from pbig.search.strategy import Strategy, StrategyInputs, StrategySpec


def _create(inputs: StrategyInputs[IdealPointSettings]) -> Strategy:
    from pbig.search.strategies.ideal_point.strategy import IdealPointStrategy
    from pbig.search.strategies.ideal_point.subspace.strategy import SubspaceStrategy

    return (SubspaceStrategy if inputs.space.is_large else IdealPointStrategy)(inputs)


SPEC = StrategySpec(
    name="ideal-point",
    create=_create,
    settings=IdealPointSettings,
    revision=2,
    abilities=("progress", "refinements", "parts", "features", "interview"),
    artifact="embedding",
)
