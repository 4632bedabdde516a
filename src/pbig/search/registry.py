"""Finds a strategy by its name: a built-in one, or one that an installed package adds."""

from functools import cache
from importlib.metadata import EntryPoint, entry_points

from pbig.errors import FaultError, InvalidInputError
from pbig.search.strategies import ideal_point, paper
from pbig.search.strategy import StrategySpec

ENTRY_POINTS = "pbig.strategies"
DEFAULT_STRATEGY = ideal_point.SPEC.name
BUILT_IN = {spec.name: spec for spec in (ideal_point.SPEC, paper.SPEC)}

_known = dict(BUILT_IN)


def register(spec: StrategySpec) -> None:
    """Adds a strategy to this process alone, as a notebook would. It replaces one of its name."""
    if spec.name in BUILT_IN:
        raise InvalidInputError(f"{spec.name!r} is the name of a built-in strategy")
    _known[spec.name] = spec


def strategy_names() -> list[str]:
    return list(dict.fromkeys([*_known, *_installed()]))


def find_strategy(name: str) -> StrategySpec:
    """A package's code is imported only when its strategy is named, so it can't break others."""
    if name not in _known:
        if name not in _installed():
            raise InvalidInputError(
                f"unknown strategy {name!r}; choose from: {', '.join(strategy_names())}"
            )
        _known[name] = _load(_installed()[name])
    return _known[name]


@cache
def _installed() -> dict[str, EntryPoint]:
    return {entry.name: entry for entry in entry_points(group=ENTRY_POINTS)}


def _load(entry: EntryPoint) -> StrategySpec:
    try:
        spec = entry.load()
    except Exception as error:
        raise FaultError(f"strategy {entry.name!r} can't be loaded: {error!r}") from error
    if not isinstance(spec, StrategySpec) or spec.name != entry.name:
        raise FaultError(f"{entry.value} must be a StrategySpec with the name {entry.name!r}")
    return spec
