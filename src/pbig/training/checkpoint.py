"""The state of a training run as one safetensors file, replaced atomically."""

from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import save
from torch import Tensor, nn
from torch.optim import Optimizer

from pbig.errors import InvalidInputError
from pbig.runtime.files import write_atomically

_FORMAT = "1"


def save_checkpoint(
    path: Path, modules: nn.Module, optimizers: Mapping[str, Optimizer], step: int, run: str
) -> None:
    """`run` identifies the data and settings, so that no other run resumes from this file."""
    tensors = {f"modules/{key}": value for key, value in modules.state_dict().items()}
    for name, optimizer in optimizers.items():
        for index, state in optimizer.state_dict()["state"].items():
            tensors |= {f"{name}/{index}/{key}": value for key, value in state.items()}
    metadata = {"format": _FORMAT, "step": str(step), "run": run}
    write_atomically(path, save({k: v.contiguous() for k, v in tensors.items()}, metadata))


def load_checkpoint(
    path: Path, modules: nn.Module, optimizers: Mapping[str, Optimizer], run: str
) -> int:
    """Restores the modules and optimizers in place, and returns the step that was reached."""
    with safe_open(path, "pt") as file:
        metadata = file.metadata()
        tensors = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
    if (metadata["format"], metadata["run"]) != (_FORMAT, run):
        raise InvalidInputError(
            f"{path} is from a run with other data or settings; delete it to start again"
        )
    modules.load_state_dict(_under("modules/", tensors))
    for name, optimizer in optimizers.items():
        state: dict[int, dict[str, Tensor]] = {}
        for key, value in _under(f"{name}/", tensors).items():
            index, field = key.split("/")
            state.setdefault(int(index), {})[field] = value
        optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
        # A fused optimizer walks raw memory, so its state must be laid out as the parameter is.
        for parameter, fields in optimizer.state.items():
            for field, value in fields.items():
                if value.shape == parameter.shape:
                    fields[field] = torch.empty_like(parameter).copy_(value)
    return int(metadata["step"])


def _under(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {k.removeprefix(prefix): v for k, v in tensors.items() if k.startswith(prefix)}
