"""A warm start as bytes: the reward ensemble's first weights, for one model version."""

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save

from pbig.errors import InvalidInputError
from pbig.search.ensemble import Parameters

_FORMAT = 1


# Safetensors writes its metadata in no fixed order, so a content-addressed file can't use it.
def encode_warm_start(parameters: Parameters, model_version: str) -> bytes:
    tensors = {f"parameters.{i}": p.detach().cpu().half() for i, p in enumerate(parameters)}
    return save(tensors | _header(model_version))


def decode_warm_start(data: bytes, model_version: str) -> Parameters:
    try:
        tensors = load(data)
    except SafetensorError as error:
        raise InvalidInputError(f"this isn't a warm start: {error}") from error
    for name, expected in _header(model_version).items():
        if not torch.equal(tensors.pop(name, torch.empty(0)), expected):
            raise InvalidInputError(f"this warm start has another {name.replace('_', ' ')}")
    return [tensors[f"parameters.{i}"].float() for i in range(len(tensors))]


def _header(model_version: str) -> dict[str, torch.Tensor]:
    version = torch.tensor(list(model_version.encode()), dtype=torch.uint8)
    return {"format": torch.tensor(_FORMAT), "model_version": version}
