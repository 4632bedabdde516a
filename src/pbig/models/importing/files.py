"""Tells what kind of checkpoint a file is, and has the importer for that kind read it."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pbig.models.importing import nvidia, trusted
from pbig.models.importing.custom import import_custom
from pbig.models.importing.layouts import import_states
from pbig.models.importing.onnx import import_onnx
from pbig.models.importing.options import Imported, Options
from pbig.models.state_dicts import PickledCodeError, state_dicts, state_dicts_in


def import_file(path: Path, scratch: Path, options: Options) -> Imported:
    if path.suffix.lower() == ".onnx":
        return import_onnx(path, scratch, options, "An ONNX generator")
    convert = import_custom if options.generator_class else import_states
    if (kind := trusted.kind_of(path)) is None:
        found = None
        with suppress(PickledCodeError):
            found = state_dicts(path)
        if found is not None:
            return convert(path, found, options)
    content = trusted.load(path, kind or "pickle", options)
    network = trusted.network_in(content, options.key)
    if network is None:
        return convert(path, state_dicts_in(content), replace(options, code=None))
    if nvidia.is_nvidias(network):
        return nvidia.import_nvidia(network, scratch, options)
    return trusted.to_onnx(network, scratch, options, f"A network ({kind or 'pickle'})")
