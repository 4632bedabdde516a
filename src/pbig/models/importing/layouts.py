"""Finds the generator and the discriminator among a file's state dicts, and knows their layout."""

from collections.abc import Callable
from pathlib import Path
from types import ModuleType

from pydantic import ValidationError

from pbig.errors import InvalidInputError
from pbig.models.importing import dcgan, stackgan, stylegan2
from pbig.models.importing.options import Imported, Options
from pbig.models.state_dicts import StateDict, state_dicts

_LAYOUTS: tuple[ModuleType, ...] = (stylegan2, stackgan, dcgan)


def is_generator(state: StateDict) -> bool:
    return any(layout.is_generator(state) for layout in _LAYOUTS)


def import_states(source: Path, found: dict[str, StateDict], options: Options) -> Imported:
    """Takes a discriminator from its own file if one is given, or else from `source`."""
    if not any(map(is_generator, found.values())):
        if any(layout.is_discriminator(state) for layout in _LAYOUTS for state in found.values()):
            raise InvalidInputError(f"{source} holds a discriminator, but no generator")
        names = ", ".join([name for state in found.values() for name in state][:3]) or "nothing"
        raise InvalidInputError(
            f"{source} holds no DCGAN, StackGAN++ or StyleGAN2 generator: it begins with {names}. "
            "For a network of your own, give --class"
        )
    state = choose(source, found, options.key, is_generator)
    layout = next(layout for layout in _LAYOUTS if layout.is_generator(state))
    offered = state_dicts(options.discriminator) if options.discriminator else found
    critics = [s for s in offered.values() if s is not state and layout.is_discriminator(s)]
    if options.discriminator and not critics:
        raise InvalidInputError(f"{options.discriminator} holds no {layout.NAME} discriminator")
    if "latent_avg" in found.get("", {}):
        state = state | {"latent_avg": found[""]["latent_avg"]}
    try:
        imported: Imported = layout.convert(state, critics[-1] if critics else None, options)
    except KeyError as error:
        raise InvalidInputError(
            f"{source} doesn't fit a {layout.NAME}: Missing key {error}"
        ) from None
    except (ValidationError, IndexError) as error:
        raise InvalidInputError(
            f"{source} doesn't fit a {layout.NAME}: its shapes differ"
        ) from error
    return imported


def choose(
    source: Path, found: dict[str, StateDict], key: str | None, fits: Callable[[StateDict], bool]
) -> StateDict:
    """Picks one of a file's state dicts.

    Of several, StyleGAN2's moving average is the one to use.
    """
    fitting = {name: state for name, state in found.items() if fits(state)}
    if key is None and len(fitting) == 1:
        return next(iter(fitting.values()))
    if (name := "g_ema" if key is None else key) not in fitting:
        raise InvalidInputError(f"give --key as one of {source}'s: {', '.join(fitting)}")
    return fitting[name]
