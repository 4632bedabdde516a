"""Reads weights that others saved, without running code from the file."""

import pickle
from collections.abc import Iterator, Mapping
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from pbig.errors import InvalidInputError

StateDict = dict[str, Tensor]
_WRAPPERS = ("module.", "_orig_mod.")


def state_dicts(path: Path) -> dict[str, StateDict]:
    """Each state dict in a file, by the key that it is nested under. A bare one is under ""."""
    try:
        if path.suffix.lower() == ".safetensors":
            content = load_file(path)
        else:
            content = torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise InvalidInputError(
            f"{path} holds more than tensors, or isn't a checkpoint. "
            "Save the network's state_dict() alone"
        ) from error
    except (SafetensorError, RuntimeError, EOFError, OSError, KeyError, IndexError) as error:
        raise InvalidInputError(f"{path} is cut short, or isn't a checkpoint: {error}") from error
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
