"""The file that learned artifacts share: tensors that belong to one model version."""

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor

from pbig.errors import InvalidInputError
from pbig.search.learned import ArtifactKind, LearnedArtifact, noun

_FORMAT = 1


# Safetensors writes its metadata in no fixed order, so a content-addressed file can't use it.
def encode_tensors(
    tensors: dict[str, Tensor], kind: ArtifactKind, model_version: str
) -> LearnedArtifact:
    file = save({name: value.cpu() for name, value in tensors.items()} | _header(model_version))
    return LearnedArtifact(kind, model_version, file)


def decode_tensors(artifact: LearnedArtifact, mark: str) -> dict[str, Tensor]:
    """`mark` names a tensor that every file of this kind has."""
    kind = noun(artifact.kind)
    try:
        tensors = load(artifact.file)
    except SafetensorError as error:
        raise InvalidInputError(f"this file is no {kind}: {error}") from error
    if mark not in tensors:
        raise InvalidInputError(f"this file is no {kind}: it has no tensor named {mark}")
    for name, expected in _header(artifact.model_version).items():
        if name not in tensors or not torch.equal(tensors.pop(name), expected.cpu()):
            raise InvalidInputError(f"this {kind} has another {name.replace('_', ' ')}")
    return tensors


def _header(model_version: str) -> dict[str, Tensor]:
    version = torch.tensor(list(model_version.encode()), dtype=torch.uint8)
    return {"format": torch.tensor(_FORMAT), "model_version": version}
