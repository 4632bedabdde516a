"""Gathers the files that an import would read, so that another machine can do that import.

No network is loaded here, and no code is run. Of a folder or a repository, only the files that the
import needs are taken.
"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from pbig.models.conditions import text_encoder_files
from pbig.models.diffusion.loading import INDEX
from pbig.models.folder import MANIFEST
from pbig.models.importing import code_files, onnx_files
from pbig.models.importing.diffusers import pipeline_files
from pbig.models.importing.options import Options
from pbig.models.importing.sources import Source, locate
from pbig.runtime.files import finished_files

_Files = dict[str, Path]


@dataclass(frozen=True)
class Bundle:
    """From a folder that has these `files`, `source` and `options` import the same model."""

    files: _Files
    source: str
    options: dict[str, Any]


def bundle(source: str, options: Options, scratch: Path) -> Bundle:
    """Some of the files are written below `scratch`."""
    files: _Files = {}

    def place(folder: str, contents: _Files) -> str:
        files.update({f"{folder}/{name}": file for name, file in contents.items()})
        return folder

    def place_file(folder: str, file: Path) -> str:
        return f"{place(folder, {file.name: file})}/{file.name}"

    changes: dict[str, Any] = {"file": None}
    # The dashes keep Python from importing these folders.
    for option in ("generator_class", "discriminator_class"):
        module, _, name = (getattr(options, option) or "").rpartition(":")
        if module and (file := code_files.file_of(module, options.code)):
            sources, entry = code_files.collect(file, options.code)
            folder = place(option.replace("_", "-"), _written(sources, scratch / option))
            changes[option] = f"{folder}/{entry}:{name}"
    if options.code:  # A class has its files by now, and no pickle is loaded without trust.
        code = options.code.parent if options.code.is_file() else options.code
        needed = _python_files(code) if options.trust else {}
        changes["code"] = Path(place("pickle-code", needed or _written({"empty": b""}, scratch)))
    if options.discriminator:
        changes["discriminator"] = Path(place_file("discriminator-file", options.discriminator))
    if options.text_encoder:
        changes["text_encoder"] = place("text-encoder", text_encoder_files(options.text_encoder))

    found = locate(source, options.file)
    if isinstance(found, Source) and not options.file and (whole := _whole_model(found, options)):
        title = Path(found.title).name.strip(".") or "folder"
        source = place(f"source/{title}", whole)
    else:
        file = found.weights(options.file) if isinstance(found, Source) else found
        if onnx_files.is_onnx(file.name) and onnx_files.data_files(file):
            (file,) = _written({file.name: onnx_files.read_whole(file)}, scratch).values()
        source = place_file("source", file)
    moved = replace(options, **changes)
    return Bundle(files, source, TypeAdapter(Options).dump_python(moved, mode="json"))


def _whole_model(source: Source, options: Options) -> _Files:
    """The files of a model folder or a pipeline. Any other source has none."""
    fetched: _Files = {}

    def fetch(name: str) -> Path:
        return fetched.setdefault(name, source.fetch(name))

    if MANIFEST in source.names:
        replace(source, fetch=fetch).model_folder()
    elif INDEX in source.names:
        for name in pipeline_files(source, options)[0].values():
            fetch(name)
    return fetched


def _python_files(folder: Path) -> _Files:
    """Hidden folders and virtual environments are left out."""
    names = list(finished_files(folder))
    environments = {name.parent for name in names if name.name == "pyvenv.cfg"}
    return {
        name.as_posix(): folder / name
        for name in names
        if name.suffix == ".py" and environments.isdisjoint(name.parents)
    }


def _written(contents: dict[str, bytes], folder: Path) -> _Files:
    for name, content in contents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return {name: folder / name for name in contents}
