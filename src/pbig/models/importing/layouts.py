"""Finds the generator and the discriminator among a file's state dicts, and knows their layout."""

import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from types import ModuleType

from pydantic import ValidationError

from pbig.errors import InvalidInputError
from pbig.models.importing import dcgan, stackgan, stylegan2
from pbig.models.importing.choosing import (
    children,
    every_part,
    import_best,
    joined,
    named_as_discriminator,
    named_as_generator,
    under_key,
)
from pbig.models.importing.options import DiscriminatorError, Imported, Options
from pbig.models.state_dicts import StateDict, listed

_LAYOUTS: tuple[ModuleType, ...] = (stylegan2, stackgan, dcgan)
# What training keeps beside a generator, and is no part of it.
_BYSTANDER = re.compile(r"enc|loss|criterion|lpips|vgg|percept|incep|fid|metric", re.IGNORECASE)
_OWN_CLASS = "For a network of your own, give --class"


def is_generator(state: StateDict) -> bool:
    return any(layout.is_generator(state) for layout in _LAYOUTS)


def is_discriminator(state: StateDict) -> bool:
    return any(layout.is_discriminator(state) for layout in _LAYOUTS)


def import_states(
    source: Path, found: dict[str, StateDict], critics: dict[str, StateDict], options: Options
) -> Imported:
    """`critics` are the state dicts that may hold its discriminator."""
    generators = dict(_generators(found))
    if options.key is not None and not under_key(generators, options.key):
        named = under_key(dict(every_part(found)), options.key)
        generators |= {name: state for name, state in named.items() if is_generator(state)}
    if not generators:
        raise InvalidInputError(_why_none(source, found))

    def convert(state: StateDict) -> Imported:
        layout = next(layout for layout in _LAYOUTS if layout.is_generator(state))
        offered = list(_discriminators(critics, layout, state))
        if options.discriminator and not offered:
            raise InvalidInputError(f"{options.discriminator} holds no {layout.NAME} discriminator")
        if layout is stylegan2 and "latent_avg" in found.get("", {}):
            state = state | {"latent_avg": found[""]["latent_avg"]}
        try:
            imported = _convert(layout, state, offered[-1] if offered else None, options)
        except InvalidInputError:
            raise
        except KeyError as error:
            raise InvalidInputError(
                f"{source} doesn't fit a {layout.NAME}: Missing key {error}. {_OWN_CLASS}"
            ) from None
        except (ValidationError, IndexError, RuntimeError, ValueError) as error:
            raise InvalidInputError(
                f"{source} doesn't fit a {layout.NAME}: its shapes differ. {_OWN_CLASS}"
            ) from error
        unread = [n for n, _ in every_part(found) if named_as_discriminator(n)]
        if unread and not offered:
            return imported.noting(f"Left out `{unread[0]}`: it is no {layout.NAME} discriminator.")
        return imported

    return import_best(source, generators, options.key, convert)


def _convert(
    layout: ModuleType, state: StateDict, critic: StateDict | None, options: Options
) -> Imported:
    """A discriminator that nobody asked for doesn't keep its generator out."""
    convert: Callable[..., Imported] = layout.convert
    try:
        return convert(state, critic, options)
    except DiscriminatorError as error:
        if options.discriminator:
            raise InvalidInputError(f"the discriminator doesn't fit: {error}") from error
        return convert(state, None, options).noting(f"Left out the discriminator: {error}.")


def _generators(found: Mapping[str, StateDict]) -> Iterator[tuple[str, StateDict]]:
    """The outermost parts that are whole generators."""
    for name, state in found.items():
        if is_generator(state):
            yield name, state
        else:
            parts = children(state)
            apart = {joined(name, n): part for n, part in parts.items() if _is_apart(n, parts)}
            yield from _generators(apart)


def _is_apart(name: str, parts: dict[str, StateDict]) -> bool:
    """Whether a module is a network of its own, as opposed to some layers of a larger one."""
    if named_as_generator(name) or any(map(named_as_generator, children(parts[name]))):
        return True
    inner = list(children(parts[name]))
    if len(inner) == 1 and not inner[0].isdigit():  # Such as `painter.main.0.weight`.
        return True
    return all(
        named_as_discriminator(other)
        or _BYSTANDER.search(other)
        or is_generator(state)
        or is_discriminator(state)
        for other, state in parts.items()
        if other != name
    )


def _discriminators(
    found: Mapping[str, StateDict], layout: ModuleType, generator: StateDict
) -> Iterator[StateDict]:
    for state in found.values():
        if layout.is_discriminator(state) and state is not generator:
            yield state
        else:
            parts = children(state)
            apart = {
                name: part
                for name, part in parts.items()
                if named_as_discriminator(name) or _is_apart(name, parts)
            }
            yield from _discriminators(apart, layout, generator)


def _why_none(source: Path, found: dict[str, StateDict]) -> str:
    parts = dict(every_part(found))
    if pieces := [name for name, state in parts.items() if is_generator(state)]:
        return (
            f"`{pieces[0]}` in {source} looks like a generator, but the weights beside it may be "
            f"parts of the same network. If it is whole, give --key {pieces[0]}. {_OWN_CLASS}"
        )
    likely = [state for name, state in parts.items() if named_as_generator(name)] or found.values()
    if is_discriminator(state := max(likely, key=len, default={})):
        return f"{source} holds a discriminator, but no generator that pbig knows. {_OWN_CLASS}"
    cause = dcgan.why_not(state) or f"it has {listed(state) or 'no named weights'}"
    return f"{source} holds no DCGAN, StackGAN++ or StyleGAN2 generator: {cause}. {_OWN_CLASS}"
