"""Reads weights that others saved, without running code from the file."""

import argparse
import pickle
import struct
import warnings
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from pbig.errors import InvalidInputError

StateDict = dict[str, Tensor]
# What DDP, torch.compile, FSDP and activation checkpointing put into a weight's name.
_WRAPPERS = {"module", "_orig_mod", "_fsdp_wrapped_module", "_checkpoint_wrapped_module"}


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
    except PermissionError as error:
        raise InvalidInputError(f"can't read {path}: {error.strerror}") from error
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
        raise InvalidInputError(f"{path} is cut short, or isn't a checkpoint") from error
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
        raise InvalidInputError(f"{complaint}. {_misfit(network.state_dict(), state)}") from error
    for name, tensor in state.items():
        if not tensor.isfinite().all():
            raise InvalidInputError(f"{complaint}: {name} has weights that are NaN or infinite")


def unwrapped(name: str) -> str:
    """A weight's name as it was before its network was wrapped."""
    return ".".join(part for part in name.split(".") if part not in _WRAPPERS)


def listed(names: Iterable[str], most: int = 3) -> str:
    names = list(names)
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def _misfit(wanted: StateDict, given: StateDict) -> str:
    for name, tensor in wanted.items():
        if name in given and given[name].shape != tensor.shape:
            theirs, ours = list(given[name].shape), list(tensor.shape)
            return f"{name} has the shape {theirs} in the file, and {ours} in the network"
    missing = [n for n in wanted if n not in given and not n.endswith("num_batches_tracked")]
    faults = {
        "Missing from the file": missing,
        "Only in the file": [name for name in given if name not in wanted],
    }
    found = [f"{fault}: {listed(names)}" for fault, names in faults.items() if names]
    return ". ".join(found) or "Its weights are of a type that can't be loaded"


def _find(content: object, name: str) -> Iterator[tuple[str, StateDict]]:
    if isinstance(content, nn.Module):
        content = content.state_dict()
    elif isinstance(content, list | tuple):
        content = {i: part for i, part in enumerate(content) if not isinstance(part, Tensor)}
    if not isinstance(content, Mapping):
        return
    stored = {k: v for k, v in content.items() if isinstance(v, Tensor) and not v.is_meta}
    tensors = {unwrapped(str(key)): tensor for key, tensor in stored.items()}
    if tensors:
        yield name, tensors
    for key, value in content.items():
        yield from _find(value, f"{name}.{key}".lstrip("."))
