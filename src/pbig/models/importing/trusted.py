"""Files that run code when they are loaded. Each is converted here, once, and never stored."""

import io
import warnings
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout, suppress
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn

from pbig.errors import InvalidInputError, PbigError
from pbig.models.importing import onnx, pickles
from pbig.models.importing.choosing import joined
from pbig.models.importing.options import Imported, Options
from pbig.models.importing.probing import CHECK_INPUTS, inputs_for, space_of
from pbig.models.networks.foreign import one_picture_each
from pbig.models.outputs import in_plain_words, running, takes_an_image
from pbig.search.space import SearchSpace

Kind = Literal["TorchScript", "exported program", "pickle"]
_WHAT = {
    "TorchScript": "is TorchScript",
    "exported program": "is an exported program",
    "pickle": "holds more than tensors, or isn't a checkpoint",
}


def kind_of(path: Path) -> Kind | None:
    """A file's kind, told by its content and without loading it.

    A pickle inside a checkpoint isn't noticed here.
    """
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        names = {name.rpartition("/")[2] for name in archive.namelist()}
        if "constants.pkl" in names:
            return "TorchScript"
        if names & {"archive_format", "serialized_exported_program.json"}:
            return "exported program"
    return None


def load(path: Path, kind: Kind, options: Options) -> Any:
    if not options.trust:
        what = _WHAT[kind]
        raise InvalidInputError(
            f"{path} {what}. Loading it would run its code: if you trust its maker, give --trust"
        )
    try:
        with warnings.catch_warnings(action="ignore"):
            if kind == "TorchScript":
                return torch.jit.load(path, "cpu")
            if kind == "exported program":
                with path.open("rb") as file:
                    return torch.export.load(file)
            return pickles.load(path)
    except (Exception, SystemExit) as error:
        if isinstance(error, ImportError):
            raise InvalidInputError(pickles.advice(path, error, options.code)) from error
        raise InvalidInputError(
            f"{path} is cut short, or isn't a checkpoint: {in_plain_words(error)}"
        ) from error


def networks_in(content: Any, name: str = "") -> dict[str, Any]:
    """The networks in a loaded file, by their keys."""
    if isinstance(content, nn.Module | torch.export.ExportedProgram):
        return {name: content}
    parts = dict(enumerate(content)) if isinstance(content, list | tuple) else content
    found: dict[str, Any] = {}
    for key, value in parts.items() if isinstance(parts, Mapping) else ():
        found |= networks_in(value, joined(name, str(key)))
    return found


def to_onnx(network: Any, scratch: Path, options: Options, origin: str) -> Imported:
    """Checks that the ONNX file draws what the original does."""
    options.allow_only("this file", *onnx.OPTIONS)
    attributes = options.attributes()
    if isinstance(network, torch.export.ExportedProgram):
        inputs, call = network.example_inputs[0], network.module()
    else:
        call = network.eval().float()
        inputs = _example(call, space_of(None, attributes, options))
    path = scratch / "converted.onnx"
    with _converting():
        modern = not isinstance(network, torch.jit.ScriptModule)  # Only the old exporter takes it.
        torch.onnx.export(network, inputs, path, dynamo=modern, verbose=False)
    imported = onnx.import_onnx(path, scratch, options, f"{origin}, converted to ONNX")
    rng = np.random.default_rng(1)
    noise = torch.tensor(rng.uniform(-1, 1, (len(inputs[0]), imported.manifest.noise_dim)))
    labels = torch.zeros(len(noise), len(attributes), dtype=torch.long)
    converted: Any = imported.networks.generator
    given = map(torch.from_numpy, converted.feed(noise, labels).values())
    with torch.no_grad(), running():
        expected = one_picture_each(call(*given), len(noise))
    if (converted.raw(noise, labels) - expected).abs().max() > 0.01 * expected.abs().max():
        raise InvalidInputError(
            "once converted, it draws other pictures. Does it add random noise, or was it saved in "
            "training mode? With --class, pbig runs its own code and holds such noise fixed"
        )
    return imported


@torch.no_grad()
def _example(call: Callable[..., Any], space: SearchSpace) -> tuple[Tensor, ...]:
    """Inputs for one picture. Some generators take their noise as a 1×1 image."""
    noise, labels = inputs_for(space, space.sample(1, np.random.default_rng(0)))

    def run(shaped: Tensor) -> Tensor:
        with running(CHECK_INPUTS):
            return one_picture_each(call(shaped, *labels.T), 1)

    return noise[:, :, None, None] if takes_an_image(run, noise) else noise, *labels.T


@contextmanager
def _converting() -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stdout(io.StringIO()):
            yield
    except PbigError:
        raise
    except Exception as error:
        raise InvalidInputError(
            f"it can't become ONNX ({type(error).__name__}): give its own code, with --class"
        ) from error
