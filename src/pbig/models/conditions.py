"""Turns a sentence or a picture into what a model's conditioner takes."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from pbig.errors import InvalidInputError
from pbig.models.folder import TEXT_ENCODER, TOKENIZER
from pbig.models.networks.modulated import SOURCE_SIDE
from pbig.models.networks.onnx import open_session
from pbig.models.pretrained import hub_file

_MOST_TOKENS = 128
_OUTLINE_SIDE = 2 * SOURCE_SIDE


def text_encoder_files(source: str) -> dict[str, Path]:
    """A text encoder's files from a folder or the hub, by their names in a model folder."""
    if not (folder := Path(source)).is_dir():
        advice = "Give --text-encoder a local copy"
        names = {TEXT_ENCODER: "onnx/model.onnx", TOKENIZER: TOKENIZER}
        return {ours: hub_file(source, theirs, advice) for ours, theirs in names.items()}
    for name in ("onnx/model.onnx", "model.onnx", TEXT_ENCODER):
        if (folder / name).is_file() and (folder / TOKENIZER).is_file():
            return {TEXT_ENCODER: folder / name, TOKENIZER: folder / TOKENIZER}
    raise InvalidInputError(f"{folder} must hold onnx/model.onnx and {TOKENIZER}")


class SentenceEncoder:
    """A sentence transformer in ONNX: the mean of its tokens, at unit length."""

    def __init__(self, files: Mapping[str, Path]) -> None:
        from tokenizers import Tokenizer

        self._session = open_session(files[TEXT_ENCODER])
        try:
            cutting = {"max_length": _MOST_TOKENS, "strategy": "LongestFirst", "stride": 0}
            changes = {"padding": None, "truncation": cutting | {"direction": "Right"}}
            described = json.loads(files[TOKENIZER].read_bytes()) | changes
            tokenizer: Any = Tokenizer.from_str(json.dumps(described))
            # Version 1 has this further step. transformers needs an earlier version.
            self._tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
        except Exception as error:  # Before version 1 it raises nothing more exact.
            raise InvalidInputError(f"can't load {TOKENIZER}: {error}") from error

    def __call__(self, text: str) -> Tensor:
        ids = np.array([self._tokenizer.encode(" ".join(text.split())).ids], np.int64)
        offered = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        feed = {input.name: offered[input.name] for input in self._session.get_inputs()}
        return F.normalize(torch.from_numpy(self._session.run(None, feed)[0][0]).mean(0), dim=0)


def edges(images: Tensor, threshold: Tensor | float = 0.3) -> Tensor:
    """Images [n, 3, side, side] in [-1, 1] as black lines on white, 64 pixels wide."""
    images = F.interpolate(images, _OUTLINE_SIDE, mode="bilinear", antialias=True)
    down, across = torch.gradient(images, dim=(2, 3))
    strength = down.hypot(across).amax(1, keepdim=True) / threshold
    return (1 - 2 * (2 * strength - 1).clamp(0, 1)).expand(-1, 3, -1, -1)


def source(images: Tensor, kind: str) -> Tensor:
    """A sketch goes through the same edge filter as a photo, so neither has to be told apart."""
    images = edges(images) if kind == "edges" else images
    return F.interpolate(images, SOURCE_SIDE, mode="bilinear", antialias=True)
