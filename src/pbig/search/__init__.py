"""The search loop and its strategies. The names here are all that a new strategy needs.

Only the strategies' own algorithms import torch, so the orchestrator can use the rest.
"""

from pbig.search.questions import Chosen, Equal, Neither, Observation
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
    "Equal",
    "Latents",
    "Neither",
    "Observation",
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
    "register",
]
