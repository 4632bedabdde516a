"""ONNX files, run by ONNX Runtime. They hold no code, and give no gradients."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pbig.errors import InvalidInputError
from pbig.models.manifest import OutputRange
from pbig.models.networks.foreign import conventional, pictures_in

_TYPES = {"float": "float32", "double": "float64"}


def open_session(path: Path) -> Any:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = torch.get_num_threads(), 4
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    wanted = ("CUDAExecutionProvider", "CPUExecutionProvider")
    providers = [name for name in wanted if name in onnxruntime.get_available_providers()]
    try:
        return onnxruntime.InferenceSession(path, options, providers)
    except Exception as error:  # Its errors have no common base.
        raise InvalidInputError(f"ONNX Runtime can't load {path.name}: {error}") from error


def size_of(input: Any) -> int | None:
    """The values that an input takes for one picture. None if the file leaves that open."""
    sizes = input.shape[1:]
    return int(np.prod(sizes)) if all(isinstance(size, int) for size in sizes) else None


class Generator(nn.Module):
    """An ONNX generator. Its inputs are the noise, and perhaps a label as an index or one-hot."""

    def __init__(self, path: Path, range: OutputRange) -> None:
        super().__init__()
        self._session, self._range = open_session(path), range
        # A label's input is the integer one, or else the second.
        self.inputs = sorted(self._session.get_inputs(), key=lambda input: "int" in input.type)
        batch = self.inputs[0].shape[0] if self.inputs and self.inputs[0].shape else None
        self._batch = batch if isinstance(batch, int) else None

    def forward(self, noise: Tensor, labels: Tensor) -> Tensor:
        return conventional(self.raw(noise, labels), self._range).to(noise.device)

    def raw(self, noise: Tensor, labels: Tensor) -> Tensor:
        """A fixed batch size is met by repeating rows."""
        count, values = len(noise), [noise.numpy(force=True)]
        if len(self.inputs) > 1:
            size, indices = size_of(self.inputs[1]) or 1, labels[:, 0].numpy(force=True)
            values.append(indices if size == 1 else np.eye(size)[indices])
        batch, parts = self._batch or count, []
        for start in range(0, count, batch):
            rows = np.arange(start, start + batch) % count
            feed = {i.name: _shaped(x[rows], i) for i, x in zip(self.inputs, values, strict=True)}
            parts.append(pictures_in(list(map(torch.from_numpy, self._session.run(None, feed)))))
        return torch.cat(parts)[:count]


def _shaped(values: np.ndarray, input: Any) -> np.ndarray:
    type = input.type.removeprefix("tensor(").rstrip(")")
    shape = [size if isinstance(size, int) else -1 for size in input.shape[1:]]
    return values.astype(_TYPES.get(type, type)).reshape(len(values), *shape)
