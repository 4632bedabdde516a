"""Finds networks inside a checkpoint under any prefix, and chooses among its generators."""

import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from torch import nn

from pbig.errors import InvalidInputError
from pbig.models.importing.options import Imported
from pbig.models.importing.probing import drawn
from pbig.models.outputs import FlatPicturesError, require_varied
from pbig.models.state_dicts import StateDict, listed, unwrapped

Network = TypeVar("Network")
_AVERAGED = {"ema", "avg", "average", "averaged", "swa", "shadow", "smooth", "gs", "gema"}
_GENERATOR = {"g", "gen", "generator", "netg", "gnet", "decoder", *_AVERAGED}
_DISCRIMINATOR = {"d", "dis", "disc", "discriminator", "netd", "dnet", "critic"}


def joined(*names: str) -> str:
    return ".".join(filter(None, names))


def children(state: StateDict) -> dict[str, StateDict]:
    """A state dict's modules, one level down."""
    found: dict[str, StateDict] = {}
    for name, tensor in state.items():
        child, _, rest = name.partition(".")
        if rest:
            found.setdefault(child, {})[rest] = tensor
    return found


def every_part(found: Mapping[str, StateDict]) -> Iterator[tuple[str, StateDict]]:
    """Each state dict, followed by what is under each prefix of its keys."""
    for name, state in found.items():
        yield name, state
        yield from every_part({joined(name, n): part for n, part in children(state).items()})


def named_as_generator(name: str) -> bool:
    words = _words(name)
    return bool(words & _GENERATOR) and not words & _DISCRIMINATOR and "opt" not in name.lower()


def named_as_discriminator(name: str) -> bool:
    return bool(_words(name) & _DISCRIMINATOR) and "opt" not in name.lower()


def under_key(networks: Mapping[str, Network], key: str) -> dict[str, Network]:
    """Those that `key` names: in full, or else by the end of their path, or by any stretch."""
    key = unwrapped(key).strip(".")
    tests: list[Callable[[str], bool]] = [
        lambda name: name == key,
        lambda name: name.endswith(f".{key}"),
        lambda name: f".{key}." in f".{name}.",
    ]
    matches = ({n: v for n, v in networks.items() if test(unwrapped(n))} for test in tests)
    return next(filter(None, matches), {})


def import_best(
    source: Path,
    generators: Mapping[str, Network],
    key: str | None,
    convert: Callable[[Network], Imported],
) -> Imported:
    """Converts the generator that `key` names, or else the moving average.

    An average often lacks batch-norm statistics, which aren't parameters. Then, or if its pictures
    are flat, the generator that was trained is used.
    """
    named = generators if key is None else under_key(generators, key)
    order = _by_preference(named)
    if not order:
        names = listed((name or '""' for name in generators), 20)
        if list(generators) == [""]:
            raise InvalidInputError(f"{source} holds one generator, under no key: leave out --key")
        raise InvalidInputError(f"give --key as one of {source}'s: {names}")
    first, spare = order[0], order[-1]
    lacks = "has no batch-norm statistics"
    if _lacks_statistics(named[first]) and not _lacks_statistics(named[spare]):
        return convert(named[spare]).noting(f"Used `{spare}`, as `{first}` {lacks}.")
    try:
        imported = convert(named[first])
        if spare != first or _lacks_statistics(named[first]):  # Any other is checked later.
            _require_varied(imported)
    except FlatPicturesError as error:
        if spare != first:
            note = f"Used `{spare}`, as the pictures of `{first}` barely differ."
            return convert(named[spare]).noting(note)
        if _lacks_statistics(named[first]):
            others = [name for name in generators if name != first]
            raise FlatPicturesError(
                f"{str(error).partition('. ')[0]}. Likely cause: {f'`{first}`' if first else 'it'} "
                f"{lacks}, as when it is untrained, or a moving average that copied only parameters"
                + (f". Try --key {others[0]}" if others else "")
            ) from None
        raise
    if _lacks_statistics(named[first]):
        imported = imported.noting(f"It {lacks}, so it may not draw what it drew in training.")
    if len(distinct := _distinct(named)) > 1:
        return imported.noting(f"Used `{first}` of {listed(distinct, 20)}. --key chooses another.")
    return imported


def _by_preference(generators: Mapping[str, Any]) -> list[str]:
    """The one to use, and perhaps one to fall back on. Empty if only the user can tell."""
    distinct = _distinct(generators)
    averaged = list(filter(_is_average, distinct))
    trained = [name for name in distinct if name not in averaged]
    if len(averaged) == 1:
        return averaged + trained if len(trained) == 1 else averaged
    return distinct if len(distinct) == 1 else []


def _distinct(generators: Mapping[str, Any]) -> list[str]:
    """A wrapper may hold the same generator under a second name."""
    names = [name for name in generators if not named_as_discriminator(name)] or list(generators)
    distinct: list[str] = []
    for name in sorted(names, key=_is_average):
        if not any(_same(generators[name], generators[other]) for other in distinct):
            distinct.append(name)
    return distinct


def _is_average(name: str) -> bool:
    return bool(_words(name) & _AVERAGED) and "online" not in _words(name)


@torch.no_grad()
def _require_varied(imported: Imported) -> None:
    generator, manifest = imported.networks.generator.eval(), imported.manifest
    latents = manifest.space.sample(4, np.random.default_rng(0))
    if (images := drawn(generator, manifest.space, latents)).isfinite().all():
        require_varied(images)


def _state(network: Any) -> StateDict:
    if isinstance(network, nn.Module):
        return network.state_dict()
    return network if isinstance(network, dict) else {}


def _same(one: Any, other: Any) -> bool:
    ours, theirs = _state(one), _state(other)
    return ours.keys() == theirs.keys() and all(torch.equal(ours[n], theirs[n]) for n in ours)


def _lacks_statistics(network: Any) -> bool:
    variances = [v for name, v in _state(network).items() if name.endswith("running_var")]
    return bool(variances) and all((variance == 1).all() for variance in variances)


def _words(name: str) -> set[str]:
    """`netG_ema` has net, g and ema."""
    return {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)}
