"""A completer as the artifact that a job publishes: captions, and any generator's weights."""

from functools import lru_cache

import numpy as np
import torch
from numpy.typing import NDArray

from pbig.errors import InvalidInputError
from pbig.models.captions.completer import Completer
from pbig.models.captions.network import END, CaptionNetwork
from pbig.search.learned import LearnedArtifact
from pbig.search.tensor_file import decode_tensors, encode_tensors


def encode_completer(completer: Completer, model_version: str) -> LearnedArtifact:
    arrays = {"words": _packed(completer.words), "rows": completer.rows, "counts": completer.counts}
    if network := completer.network:
        arrays |= {"vocabulary": _packed(network.vocabulary), **network.weights}
    tensors = {name: torch.tensor(array) for name, array in arrays.items()}
    return encode_tensors(tensors, "caption-generator", model_version)


@lru_cache(8)
def decode_completer(artifact: LearnedArtifact) -> Completer:
    tensors = decode_tensors(artifact, "words")
    try:
        arrays = {name: tensor.numpy() for name, tensor in tensors.items()}
        words, rows, counts = map(arrays.pop, ("words", "rows", "counts"))
        network = CaptionNetwork(_unpacked(arrays.pop("vocabulary")), arrays) if arrays else None
        completer = Completer(_unpacked(words), rows, counts, network)
        if (rows[:, -1] != END).any():
            raise ValueError("a caption has no end")
        completer.complete(completer.words[-1], 1)
    except (ValueError, LookupError, TypeError) as error:
        raise InvalidInputError("this caption generator is damaged") from error
    return completer


def _packed(words: list[str]) -> NDArray[np.uint8]:
    return np.frombuffer("".join(f"{word}\n" for word in words).encode(), np.uint8)


def _unpacked(packed: NDArray[np.uint8]) -> list[str]:
    return packed.tobytes().decode().split("\n")[:-1]
