"""The `ideal-point` strategy: Bayesian preference learning under Coombs's ideal-point model.

A person prefers whatever is nearer to one point that they have in mind (Coombs, 1950).
docs/ideal-point.md explains how that point is estimated.
"""

from pbig.search.strategies.ideal_point.settings import IdealPointSettings
from pbig.search.strategy import Strategy, StrategyInputs, StrategySpec


def _create(inputs: StrategyInputs[IdealPointSettings]) -> Strategy:
    from pbig.search.embedding import decode_embedding
    from pbig.search.strategies.ideal_point.strategy import IdealPointStrategy

    embedding = decode_embedding(inputs.artifact) if inputs.artifact else None
    return IdealPointStrategy(inputs.settings, inputs.space, embedding, inputs.start)


SPEC = StrategySpec(
    name="ideal-point",
    create=_create,
    settings=IdealPointSettings,
    abilities=("progress", "refinements"),
    artifact="embedding",
)
