"""Tells what a source is, and has the importer for that write a model folder, which it checks."""

import shutil
from dataclasses import replace
from pathlib import Path

from pbig.errors import InvalidInputError
from pbig.models.card import model_card
from pbig.models.diffusion.loading import INDEX
from pbig.models.folder import (
    CAPTIONS,
    EMBEDDING,
    FILES,
    MANIFEST,
    SHEET,
    ModelFolder,
    model_files,
    read_folder,
)
from pbig.models.images import encode_png
from pbig.models.importing.checks import check_model, load_measured, sample_sheet
from pbig.models.importing.diffusers import import_pipeline
from pbig.models.importing.files import import_file
from pbig.models.importing.options import Options
from pbig.models.importing.sources import Source, locate
from pbig.models.memory.footprint import footprint_file
from pbig.models.weights import write_folder


def import_model(
    name: str, source: str, options: Options, scratch: Path
) -> tuple[ModelFolder, str]:
    """A folder below `scratch`, and what the source was found to be.

    A model that is too large for the generators is refused.
    """
    found, built = locate(source, options.file), scratch / "model"
    if isinstance(found, Source) and MANIFEST in found.names and not options.file:
        path = found.model_folder()  # It is read where it is, so that errors name their file.
        origin = _copy_folder(path, built, options)
    else:
        path, origin = built, _convert(name, found, built, options)
    model, footprint, note = load_measured(folder := read_folder(path))
    seconds = check_model(model)
    (built / SHEET).write_bytes(encode_png(sample_sheet(model, seconds)))
    (built / footprint_file(folder, model.device.type)).write_bytes(footprint.dump())
    return replace(folder, path=built), f"{origin} ({note})" if note else origin


def _convert(name: str, found: Path | Source, built: Path, options: Options) -> str:
    if isinstance(found, Source) and INDEX in found.names and not options.file:
        imported, read_from = import_pipeline(found, built.parent, options), Path(found.title)
    else:
        read_from = found.weights(options.file) if isinstance(found, Source) else found
        imported = import_file(read_from, built.parent, options)
    about = {"name": name, "description": options.description or "", "credit": options.credit or ""}
    manifest = imported.manifest.model_copy(update=about)
    card = model_card(manifest, f"{imported.origin}, read from `{read_from.name}`.")
    write_folder(built, manifest, imported.networks, card)
    for stored, file in imported.files.items():  # Storing the folder makes the only copy.
        (built / stored).symlink_to(file.resolve())
    return imported.origin


def _copy_folder(path: Path, built: Path, options: Options) -> str:
    options.allow_only("a model folder, whose model.json says it all,")
    if read_folder(path).manifest.runs_code and not options.trust:
        raise InvalidInputError(
            f"{path} names Python code, which would run here and in the services: if you trust its "
            "maker, give --trust"
        )
    built.mkdir()
    for name in model_files((file.name for file in path.iterdir()), (*FILES, EMBEDDING, CAPTIONS)):
        shutil.copyfile(path / name, built / name)
    return "A model folder"
