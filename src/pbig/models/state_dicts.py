"""Reads weights that others saved, without running code from the file."""

import argparse
import pickle
import struct
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from pbig.errors import InvalidInputError

StateDict = dict[str, Tensor]
_WRAPPERS = ("module.", "_orig_mod.")


class PickledCodeError(InvalidInputError):
    """Loading the file any further would run code from it."""


def state_dicts(path: Path) -> dict[str, StateDict]:
    """Each state dict in a file, by the key that it is nested under. A bare one is under ""."""
    try:
        if path.suffix.lower() == ".safetensors":
            content = load_file(path)
        else:
            # Training scripts often save their options too, which run nothing.
            with (
                torch.serialization.safe_globals([argparse.Namespace]),
                warnings.catch_warnings(action="ignore"),
            ):
                content = torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise PickledCodeError(f"{path} holds more than tensors, or isn't a checkpoint") from error
    except (
        SafetensorError,
        RuntimeError,
        EOFError,
        OSError,
        KeyError,
        IndexError,
        ValueError,
        struct.error,
    ) as error:
        raise InvalidInputError(f"{path} is cut short, or isn't a checkpoint: {error}") from error
    return state_dicts_in(content)


def state_dicts_in(content: object) -> dict[str, StateDict]:
    return dict(_find(content, ""))


def read_state_dict(path: Path, key: str) -> StateDict:
    """The first state dict in the file that has `key`."""
    for state in state_dicts(path).values():
        if key in state:
            return state
    raise InvalidInputError(f"{path} has no tensor named {key}")


def load_strictly(network: nn.Module, state: StateDict, complaint: str) -> None:
    try:
        network.load_state_dict(state)
    except RuntimeError as error:
        cause = " ".join(str(error).split(":", 1)[1].split())
        raise InvalidInputError(f"{complaint}: {cause[:500]}") from error
    for name, tensor in state.items():
        if not tensor.isfinite().all():
            raise InvalidInputError(f"{complaint}: {name} has weights that are NaN or infinite")


def _find(content: object, name: str) -> Iterator[tuple[str, StateDict]]:
    if not isinstance(content, Mapping):
        return
    tensors = {_unwrap(str(k)): v for k, v in content.items() if isinstance(v, Tensor)}
    if tensors:
        yield name, tensors
    for key, value in content.items():
        yield from _find(value, f"{name}.{key}".lstrip("."))


def _unwrap(key: str) -> str:
    while key.startswith(_WRAPPERS):
        key = key.split(".", 1)[1]
    return key
