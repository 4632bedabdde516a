"""The search loop and its strategies. The names here are all that a new strategy needs.

Only the strategies' own algorithms import torch, so the orchestrator can use the rest.
"""

from pbig.search.parts import Part
from pbig.search.questions import (
    Chosen,
    ClosestPart,
    Equal,
    Neither,
    Observation,
    Unsure,
    WhichValue,
)
from pbig.search.registry import register
from pbig.search.space import Latents, SearchSpace
from pbig.search.strategy import (
    Progress,
    Proposal,
    Refinements,
    ScoredQuery,
    Strategy,
    StrategyInputs,
    StrategySettings,
    StrategySpec,
    Turn,
)

__all__ = [
    "Chosen",
    "ClosestPart",
    "Equal",
    "Latents",
    "Neither",
    "Observation",
    "Part",
    "Progress",
    "Proposal",
    "Refinements",
    "ScoredQuery",
    "SearchSpace",
    "Strategy",
    "StrategyInputs",
    "StrategySettings",
    "StrategySpec",
    "Turn",
    "Unsure",
    "WhichValue",
    "register",
]
