"""Tells what kind of checkpoint a file is, and has the importer for that kind read it."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from pbig.errors import InvalidInputError, PbigError
from pbig.models.importing import nvidia, pickles, trusted
from pbig.models.importing.choosing import import_best, under_key
from pbig.models.importing.custom import import_custom
from pbig.models.importing.layouts import import_states
from pbig.models.importing.onnx import import_onnx
from pbig.models.importing.onnx_files import is_onnx
from pbig.models.importing.options import Imported, Options
from pbig.models.outputs import in_plain_words
from pbig.models.state_dicts import PickledCodeError, state_dicts, state_dicts_in


def import_file(path: Path, scratch: Path, options: Options) -> Imported:
    try:
        return _import(path, scratch, options)
    except (PbigError, torch.OutOfMemoryError):
        raise
    except (RuntimeError, ValueError, TypeError, LookupError, AttributeError) as error:
        raise InvalidInputError(f"{path} can't be imported: {in_plain_words(error)}") from error


def _import(path: Path, scratch: Path, options: Options) -> Imported:
    if is_onnx(path.name):
        return import_onnx(path, scratch, options, "An ONNX generator")
    with pickles.importable(options.code):
        kind, content = _read(path, options)
        networks, found = trusted.networks_in(content), state_dicts_in(content)
        absent = next(filter(None, map(pickles.absent_from, networks.values())), None)
        if absent and not found:
            raise InvalidInputError(pickles.advice(path, absent, options.code))
        # A loss or an augmentation has no parameters.
        networks = {name: n for name, n in networks.items() if not name or list(n.parameters())}
        wanted = networks if options.key is None else under_key(networks, options.key)
        if networks and (wanted or found.keys() <= networks.keys()) and not options.generator_class:
            return _import_network(path, networks, scratch, options, kind or "pickle")
        critics = found
        if options.discriminator:
            critics = state_dicts_in(_read(options.discriminator, options)[1])
    if options.generator_class:
        return import_custom(path, found, critics, scratch, options)
    return import_states(path, found, critics, replace(options, code=None) if kind else options)


def _read(path: Path, options: Options) -> tuple[trusted.Kind | None, Any]:
    """A file's kind, which is None if it holds only tensors, and its content."""
    if (kind := trusted.kind_of(path)) is None:
        with suppress(PickledCodeError):
            return None, state_dicts(path)
    return kind or "pickle", trusted.load(path, kind or "pickle", options)


def _import_network(
    path: Path, networks: dict[str, Any], scratch: Path, options: Options, kind: str
) -> Imported:
    rest = replace(options, key=None, code=None)

    def convert(network: Any) -> Imported:
        if absent := pickles.absent_from(network):
            raise InvalidInputError(pickles.advice(path, absent, options.code))
        if nvidia.is_nvidias(network):
            return nvidia.import_nvidia(network, scratch, rest)
        return trusted.to_onnx(network, scratch, rest, f"A network ({kind})")

    return import_best(path, networks, options.key, convert)
