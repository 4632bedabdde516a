"""Takes weights for a user's own class, or for a plug-in's."""

import inspect
from collections.abc import Mapping
from dataclasses import replace
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, get_args

import numpy as np
import torch
from torch import Tensor, nn

from pbig.errors import InvalidInputError
from pbig.models.folder import CODE, DISCRIMINATOR_CODE, GENERATOR_CODE
from pbig.models.importing import code_files
from pbig.models.importing.choosing import every_part, import_best, named_as_discriminator
from pbig.models.importing.options import (
    ALWAYS,
    JUDGES_RGBA,
    Imported,
    Options,
    manifest_of,
    named_values,
)
from pbig.models.importing.probing import CHECK_INPUTS, inputs_for, probe, space_of
from pbig.models.manifest import CustomArchitecture, OutputRange, Prior
from pbig.models.networks import custom
from pbig.models.outputs import running, takes_an_image
from pbig.models.state_dicts import StateDict, listed, load_strictly, unwrapped
from pbig.models.weights import Networks

PLUGINS = "pbig.networks"
_OPTIONS = (
    *(*ALWAYS, "prior", "range", "noise_dim", "labels", "key", "code", "argument"),
    *("generator_class", "discriminator_class", "discriminator"),
)
_FOR_DISCRIMINATOR = "discriminator."


def import_custom(
    source: Path,
    found: dict[str, StateDict],
    critics: dict[str, StateDict],
    scratch: Path,
    options: Options,
) -> Imported:
    """`critics` are the state dicts that may hold its discriminator."""
    options.allow_only("your own class", *_OPTIONS)
    if options.discriminator and not options.discriminator_class:
        raise InvalidInputError("--discriminator needs --discriminator-class here")
    (folder := scratch / "code").mkdir()
    built = _staged(folder, options)
    generator = custom.Generator(built, folder).eval()
    options, judging = _with_declared(generator.network, options), None
    _require_callable_with(generator.network, options)
    if built.discriminator:
        where = options.discriminator or source
        offered = _fitting(custom.Discriminator(built, folder).network, where, critics)
        judging = offered[max(reversed(offered), key=named_as_discriminator)]

    def convert(state: StateDict) -> Imported:
        unused = _fill(generator.network, state, source)
        notes = [f"Left out what the class doesn't have: {listed(unused, 8)}."] if unused else []
        return _measured(generator, judging, folder, source, options).noting(*notes)

    return import_best(source, _fitting(generator.network, source, found), options.key, convert)


@torch.no_grad()
def _measured(
    generator: custom.Generator,
    judging: StateDict | None,
    folder: Path,
    source: Path,
    options: Options,
) -> Imported:
    """Finds how a generator takes its noise, whether it draws more, and its pictures' range."""
    space = space_of(None, options.attributes(), options)
    noise, labels = inputs_for(space, space.sample(1, np.random.default_rng(0)))
    first = next((w for w in generator.parameters() if w.ndim > 1), torch.empty(0))
    advice = f"{CHECK_INPUTS}: its first weights have the shape {list(first.shape)}"
    built = generator.architecture.model_copy(update={"noise_as_image": False})
    generator.architecture = built

    def draw(noise: Tensor) -> Tensor:
        with running(advice):
            return generator.raw(noise, labels)

    def rebuilt(**changes: Any) -> Networks:
        nonlocal built
        built = built.model_copy(update=changes)
        networks = Networks(twin := custom.Generator(built, folder).eval())
        twin.load_state_dict(generator.state_dict())
        if judging is not None:
            networks.discriminator = critic = custom.Discriminator(built, folder).eval()
            _fill(critic.network, judging, options.discriminator or source)
        return networks

    def outputs(networks: Any) -> Tensor:
        with running(advice):
            images: Tensor = networks.generator.raw(noise, labels)
        if networks.discriminator is None:
            return images
        if images.shape[1] == 4:
            raise InvalidInputError(f"leave out the discriminator: {JUDGES_RGBA}")
        with running("Is --discriminator-class the one for this generator?"):
            score = networks.discriminator(images, labels, noise[:, :0])
        return torch.cat([images.flatten(), score])

    # Two instances differ if they draw noise, whether in `forward` or when they are made.
    one = outputs(rebuilt(noise_as_image=takes_an_image(draw, noise)))
    other, notes = outputs(networks := rebuilt()), []
    if one.isfinite().all() and not torch.equal(one, other):
        networks = rebuilt(fixed_noise=True)
        notes = ["It draws noise of its own, which is now the same for every picture."]
    assert isinstance(networks.generator, custom.Generator)
    range, fields = probe(networks.generator.raw, None, space.attributes, options)
    networks = rebuilt(output_range=range)
    origin = f"A `{built.generator.rpartition(':')[2]}`, whose pictures are in {range}"
    files = {file.name: file for file in folder.iterdir()}
    if CODE in files:
        notes.append(f"The files that it imports go with it, in {CODE}.")
    manifest = manifest_of(architecture=built, **fields)
    return Imported(manifest, networks, origin, files).noting(*notes)


def _staged(folder: Path, options: Options) -> CustomArchitecture:
    """Copies the classes' code to `folder`, so that it runs here as it will in the services."""
    given = {
        GENERATOR_CODE: options.generator_class,
        DISCRIMINATOR_CODE: options.discriminator_class,
    }
    factories, zipped = [], dict[str, bytes]()
    for copy, factory in given.items():
        if factory is None:
            continue
        module, _, name = factory.rpartition(":")
        if not module:
            factories.append(_plugin(name))
        elif (file := code_files.file_of(module, options.code)) is None:
            factories.append(factory)
        else:
            sources, entry = code_files.collect(file, options.code)
            if len(sources) == 1:
                (folder / copy).write_bytes(sources[entry])
                factories.append(f"{copy}:{name}")
            else:
                root = f"{Path(copy).stem}-code"
                zipped |= {f"{root}/{path}": text for path, text in sources.items()}
                factories.append(f"{CODE}/{root}/{entry}:{name}")
    if zipped:
        code_files.write_zip(folder / CODE, zipped)
    arguments = _shared_out(named_values(options.argument, "--argument"), factories, folder)
    return CustomArchitecture(
        generator=factories[0],
        generator_arguments=arguments[0],
        discriminator=factories[1] if options.discriminator_class else None,
        discriminator_arguments=arguments[1],
        output_range="-1,1",
    )


def _plugin(name: str) -> str:
    plugins = entry_points(group=PLUGINS)
    if name not in plugins.names:
        known = ", ".join(sorted(plugins.names)) or "none"
        raise InvalidInputError(
            f"{name!r} isn't FILE.py:CLASS, MODULE:CLASS or a plug-in (installed: {known})"
        )
    return plugins[name].value


def _shared_out(given: dict[str, str], factories: list[str], folder: Path) -> list[dict[str, str]]:
    """Each constructor gets the arguments that it has a parameter for."""
    shares: list[dict[str, str]] = [{}, {}]
    unused, known = set(given), []
    for share, factory, prefix in zip(shares, factories, ("", _FOR_DISCRIMINATOR), strict=False):
        title = factory.rpartition(":")[2]
        if not callable(make := custom.find(factory, folder)):
            raise InvalidInputError(f"{title} is no class or function")
        named, required, takes_any = _parameters(make)
        known += named
        for name in sorted(given, key=lambda name: name.startswith(_FOR_DISCRIMINATOR)):
            own = name.removeprefix(prefix)
            for_others = own.startswith(_FOR_DISCRIMINATOR)
            wanted = own.partition(".")[0] in named or (takes_any and (own != name or not prefix))
            if wanted and not for_others:
                share[own] = given[name]
                unused.discard(name)
        missing = [n for n in required if n not in {name.partition(".")[0] for name in share}]
        if missing:
            flags = " ".join(f"--argument {name}=VALUE" for name in missing)
            raise InvalidInputError(f"{title}'s constructor needs more: give {flags}")
    if unused:
        raise InvalidInputError(
            f"no constructor takes --argument {min(unused)}. "
            f"There are: {listed(dict.fromkeys(known), 20) or 'none'}"
        )
    return shares


def _parameters(function: Any) -> tuple[list[str], list[str], bool]:
    """A function's parameters, those without a default, and whether it takes any other."""
    every = inspect.signature(function).parameters.values()
    named = [p for p in every if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    required = [p.name for p in named if p.default is p.empty]
    return [p.name for p in named], required, len(named) < len(every)


def _require_callable_with(network: nn.Module, options: Options) -> None:
    named, required, takes_any = _parameters(network.forward)
    takes = f"{type(network).__name__}.forward takes {', '.join(named) or 'nothing'}"
    if len(required) == 2 and not options.labels:
        raise InvalidInputError(
            f"{takes}. If {required[1]} is a label, give --labels A,B,… Or else give it a default"
        )
    if len(required) > 2:
        raise InvalidInputError(
            f"{takes}. pbig gives only noise and a label: give the rest defaults"
        )
    if options.labels and len(named) < 2 and not takes_any:
        raise InvalidInputError(f"{takes}, and no label: leave out --labels")


def _with_declared(network: nn.Module, options: Options) -> Options:
    """A class can state its prior, its noise's length and its range. A flag overrides that."""
    prior, length, range = (
        getattr(network, n, None) for n in ("prior", "noise_dim", "output_range")
    )
    return replace(
        options,
        prior=options.prior or (prior if prior in get_args(Prior) else None),
        noise_dim=options.noise_dim or (length if isinstance(length, int) and length > 0 else None),
        range=options.range or (range if range in get_args(OutputRange) else None),
    )


def _fitting(
    network: nn.Module, source: Path, found: Mapping[str, StateDict]
) -> dict[str, StateDict]:
    """The parts of a file that have most of a network's weights, by name and then by shape."""
    needed = {
        unwrapped(name): None if nn.parameter.is_lazy(tensor) else tensor.shape
        for name, tensor in network.state_dict().items()
        if not name.endswith("num_batches_tracked")
    }

    def fit(state: StateDict) -> tuple[int, int]:
        shared = needed.keys() & state.keys()
        return len(shared), sum(state[name].shape == needed[name] for name in shared)

    parts = dict(every_part(found))
    best = max(map(fit, parts.values()), default=(0, 0))
    if not best[0]:
        held = listed(name for state in found.values() for name in state) or "no weights"
        raise InvalidInputError(
            f"{source} has none of {type(network).__name__}'s weights, such as "
            f"{next(iter(needed), 'any')}. It holds {held}"
        )
    return {name: state for name, state in parts.items() if fit(state) == best}


def _fill(network: nn.Module, state: StateDict, source: Path) -> list[str]:
    """Gives the whole parts that the class doesn't have, such as a VAE's encoder."""
    names = {unwrapped(name): name for name in network.state_dict()}
    parts = {name.partition(".")[0] for name in names}
    numbered = any(part.isdigit() for part in parts)
    own = {
        names.get(name, name): tensor
        for name, tensor in state.items()
        if (part := name.partition(".")[0]) in parts or (numbered and part.isdigit())
    }
    kind = type(network).__name__
    try:
        load_strictly(network, own, f"{source} doesn't fit {kind}")
    except InvalidInputError as error:
        if not (named := _parameters(type(network))[0]) or "NaN" in str(error):
            raise
        raise InvalidInputError(
            f"{error}. --argument NAME=VALUE sets its constructor's {listed(named, 20)}"
        ) from None
    return sorted({name.partition(".")[0] for name in state if names.get(name, name) not in own})
