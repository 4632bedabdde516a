"""Files that run code when they are loaded. Each is converted here, once, and never stored."""

import io
import pickle
import sys
import warnings
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn

from pbig.errors import InvalidInputError, PbigError
from pbig.models.importing import onnx
from pbig.models.importing.options import Imported, Options
from pbig.models.importing.probing import probe
from pbig.models.networks.foreign import pictures_in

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
    if options.code:
        sys.path.insert(0, str(options.code.resolve()))
    try:
        with warnings.catch_warnings(action="ignore"):
            if kind == "TorchScript":
                return torch.jit.load(path, "cpu")
            if kind == "exported program":
                with path.open("rb") as file:
                    return torch.export.load(file)
            if path.suffix.lower() == ".pkl" and not zipfile.is_zipfile(path):
                with path.open("rb") as file:
                    return pickle.load(file)
            return torch.load(path, "cpu", weights_only=False)
    except ImportError as error:
        raise InvalidInputError(
            f"{path} needs the module {error.name}: give --code, the folder of its code"
        ) from error
    except Exception as error:
        raise InvalidInputError(
            f"{path} is cut short, or isn't a checkpoint: {error!r:.300}"
        ) from error


def network_in(content: Any, key: str | None) -> Any | None:
    """The network in a loaded file, or None if it holds only state dicts."""
    if not isinstance(content, Mapping):
        return content if isinstance(content, nn.Module | torch.export.ExportedProgram) else None
    networks = {name: value for name, value in content.items() if isinstance(value, nn.Module)}
    if not networks or (key is None and len(networks) == 1):
        return next(iter(networks.values()), None)
    if (name := key or "G_ema") not in networks:
        raise InvalidInputError(f"give --key as one of: {', '.join(networks)}")
    return networks[name]


def to_onnx(network: Any, scratch: Path, options: Options, origin: str) -> Imported:
    """Checks that the ONNX file draws what the original does."""
    options.allow_only("this file", *onnx.OPTIONS, "key", "code")
    options, attributes = replace(options, key=None, code=None), options.attributes()
    if isinstance(network, torch.export.ExportedProgram):
        inputs, call = network.example_inputs[0], network.module()
    else:
        call = network.eval().float()
        inputs = _example(call, options, bool(attributes))
        probe(
            lambda noise, labels: call(noise.view(-1, *inputs[0].shape[1:]), *labels.T),
            None,
            attributes,
            options,
        )
    path = scratch / "converted.onnx"
    with _converting():
        modern = not isinstance(network, torch.jit.ScriptModule)  # Only the old exporter takes it.
        torch.onnx.export(network, inputs, path, dynamo=modern, verbose=False)
    imported = onnx.import_onnx(path, scratch, options, f"{origin}, converted to ONNX")
    rng = np.random.default_rng(1)
    noise = torch.tensor(rng.uniform(-1, 1, inputs[0].shape), dtype=inputs[0].dtype)
    labels = torch.zeros(len(noise), len(attributes), dtype=torch.long)
    rest = [
        x.new_zeros(x.shape) if x[0].numel() == 1 else torch.eye(x.shape[1])[labels[:, 0]]
        for x in inputs[1:]
    ]
    with torch.no_grad():
        expected = pictures_in(call(noise, *rest))
    converted: Any = imported.networks.generator
    if (
        converted.raw(noise.flatten(1), labels) - expected
    ).abs().max() > 0.01 * expected.abs().max():
        raise InvalidInputError(
            "once converted, it draws other pictures. Does it add random noise, or was it saved in "
            "training mode?"
        )
    return imported


def _example(call: Callable[..., Any], options: Options, labelled: bool) -> tuple[Tensor, ...]:
    """Inputs for one picture. Some generators take their noise as a 1×1 image."""
    if options.noise_dim is None:
        raise InvalidInputError("give the length of its noise, with --noise-dim")
    noise, labels = torch.zeros(1, options.noise_dim), [torch.zeros(1, dtype=torch.long)] * labelled
    with suppress(Exception), torch.no_grad():
        pictures_in(call(noise, *labels))
        return noise, *labels
    return noise[:, :, None, None], *labels


@contextmanager
def _converting() -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stdout(io.StringIO()):
            yield
    except PbigError:
        raise
    except Exception as error:
        raise InvalidInputError(
            f"it can't become ONNX ({error!r:.300}). Save its state_dict(), and give --class"
        ) from error
