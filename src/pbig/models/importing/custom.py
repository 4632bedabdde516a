"""Takes weights for a user's own class, or for a plug-in's."""

from dataclasses import replace
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from torch import nn

from pbig.errors import InvalidInputError
from pbig.models.folder import DISCRIMINATOR_CODE, GENERATOR_CODE
from pbig.models.importing import onnx
from pbig.models.importing.layouts import choose
from pbig.models.importing.options import Imported, Options, manifest_of
from pbig.models.importing.probing import probe
from pbig.models.manifest import CustomArchitecture
from pbig.models.networks import custom
from pbig.models.state_dicts import StateDict, load_strictly, state_dicts
from pbig.models.weights import Networks

PLUGINS = "pbig.networks"
# What a class can say of itself, and the option that each stands for.
_DECLARED = {"prior": "prior", "noise_dim": "noise_dim", "output_range": "range"}


def import_custom(source: Path, found: dict[str, StateDict], options: Options) -> Imported:
    assert options.generator_class
    own = ("generator_class", "discriminator_class", "discriminator", "key")
    options.allow_only("your own class", *onnx.OPTIONS, *own)
    files: dict[str, Path] = {}
    network, factory = _make(options.generator_class, GENERATOR_CODE, files)
    _fill(network, source, found, options.key)
    declared: dict[str, Any] = {
        o: getattr(options, o) or getattr(network, a, None) for a, o in _DECLARED.items()
    }
    options, attributes = replace(options, **declared), options.attributes()
    generator = custom.Generator(network, "-1,1").eval()
    range, fields = probe(generator.raw, None, attributes, options)

    networks, critic_factory = Networks(generator), None
    if options.discriminator_class:
        critic, critic_factory = _make(options.discriminator_class, DISCRIMINATOR_CODE, files)
        offered = state_dicts(options.discriminator) if options.discriminator else found
        _fill(critic, options.discriminator or source, offered, None)
        networks.discriminator = custom.Discriminator(critic, range)
    elif options.discriminator:
        raise InvalidInputError("--discriminator needs --discriminator-class here")
    architecture = CustomArchitecture(
        generator=factory, discriminator=critic_factory, output_range=range
    )
    origin = f"A `{factory.rpartition(':')[2]}`, whose pictures are in {range}"
    return Imported(manifest_of(architecture=architecture, **fields), networks, origin, files)


def _make(name: str, copy: str, files: dict[str, Path]) -> tuple[nn.Module, str]:
    """Makes the network, and gives how the model folder names it.

    A file here goes into `files`, as `copy`.
    """
    if ":" not in name:
        plugins = entry_points(group=PLUGINS)
        if name not in plugins.names:
            known = ", ".join(sorted(plugins.names)) or "none"
            raise InvalidInputError(
                f"{name!r} isn't module:callable, or a plug-in (installed: {known})"
            )
        return custom.construct(plugins[name].value, Path()), plugins[name].value
    module, _, callable = name.rpartition(":")
    path = Path(module if module.endswith(".py") else f"{module.replace('.', '/')}.py")
    if not (path.is_file() or module.endswith(".py")):
        return custom.construct(name, Path()), name
    files[copy] = path
    return custom.construct(f"{path}:{callable}", Path()), f"{copy}:{callable}"


def _fill(network: nn.Module, source: Path, found: dict[str, StateDict], key: str | None) -> None:
    """Whole parts that the class doesn't have, such as a VAE's encoder, are left out."""
    parts = {name.partition(".")[0] for name in network.state_dict()}
    needed = {name for name in network.state_dict() if not name.endswith("num_batches_tracked")}
    best = max((len(needed & state.keys()) for state in found.values()), default=0)
    kind = type(network).__name__
    if not best:
        raise InvalidInputError(
            f"{source} has none of {kind}'s weights, such as {min(needed, default='any')}"
        )
    state = choose(source, found, key, lambda state: len(needed & state.keys()) == best)
    own = {name: tensor for name, tensor in state.items() if name.partition(".")[0] in parts}
    load_strictly(network, own, f"{source} doesn't fit {kind}")
