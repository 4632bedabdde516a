"""Tells what a source is, and has the importer for that write a model folder, which it checks."""

import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pbig.errors import InvalidInputError
from pbig.models.card import model_card
from pbig.models.folder import EMBEDDING, FILES, SHEET, ModelFolder, read_folder
from pbig.models.folder_model import FolderModel
from pbig.models.images import encode_png
from pbig.models.importing import nvidia, trusted
from pbig.models.importing.checks import check_model, sample_sheet
from pbig.models.importing.custom import import_custom
from pbig.models.importing.layouts import import_states
from pbig.models.importing.onnx import import_onnx
from pbig.models.importing.options import Imported, Options
from pbig.models.importing.sources import locate
from pbig.models.state_dicts import PickledCodeError, state_dicts, state_dicts_in
from pbig.models.weights import write_folder


def import_model(
    name: str, source: str, options: Options, scratch: Path
) -> tuple[ModelFolder, str]:
    """A folder below `scratch`, and what the source was found to be."""
    path, built = locate(source, options.file), scratch / "model"
    if path.is_dir():
        origin = _copy_folder(path, built, options)
    else:
        imported = _import_file(path, scratch, options)
        about = {
            "name": name,
            "description": options.description or "",
            "credit": options.credit or "",
        }
        manifest, origin = imported.manifest.model_copy(update=about), imported.origin
        card = model_card(manifest, f"{origin}, read from `{path.name}`.")
        write_folder(built, manifest, imported.networks, card, imported.files)
    model = FolderModel(
        read_folder(path if path.is_dir() else built)
    )  # So that errors name their file.
    check_model(model)
    (built / SHEET).write_bytes(encode_png(sample_sheet(model)))
    return replace(model.folder, path=built), origin


def _copy_folder(path: Path, built: Path, options: Options) -> str:
    options.allow_only("a model folder, whose model.json says it all,")
    if read_folder(path).manifest.architecture.kind == "custom" and not options.trust:
        raise InvalidInputError(
            f"{path} names Python code, which would run here and in the services: if you trust its "
            "maker, give --trust"
        )
    built.mkdir()
    for name in (*FILES, EMBEDDING):
        if (path / name).exists():
            shutil.copyfile(path / name, built / name)
    return "A model folder"


def _import_file(path: Path, scratch: Path, options: Options) -> Imported:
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
