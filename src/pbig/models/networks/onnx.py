"""ONNX files, run by ONNX Runtime. They hold no code, and give no gradients."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pbig.errors import InvalidInputError
from pbig.models.manifest import OnnxArchitecture
from pbig.models.networks.foreign import conventional, one_picture_each

_TYPES = {"float": "float32", "double": "float64"}


def session_options() -> Any:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = torch.get_num_threads(), 4
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return options


def open_session(path: Path) -> Any:
    import onnxruntime

    wanted = ("CUDAExecutionProvider", "CPUExecutionProvider")
    providers = [name for name in wanted if name in onnxruntime.get_available_providers()]
    try:
        return onnxruntime.InferenceSession(path, session_options(), providers)
    except Exception as error:  # Its errors have no common base.
        raise InvalidInputError(f"ONNX Runtime can't load {path.name}: {error}") from error


def size_of(input: Any) -> int | None:
    """The values that an input takes for one picture. None if the file leaves that open."""
    sizes = input.shape[1:]
    return int(np.prod(sizes)) if all(isinstance(size, int) for size in sizes) else None


def type_of(input: Any) -> str:
    """NumPy's name for an input's type."""
    type: str = input.type.removeprefix("tensor(").rstrip(")")
    return _TYPES.get(type, type)


def filled(input: Any, values: Sequence[float], batch: int) -> np.ndarray:
    """A fixed input. Its values are repeated for each picture, or one value for every place."""
    shape = [size if isinstance(size, int) else 1 for size in input.shape]
    if shape and not isinstance(input.shape[0], int):
        shape[0] = batch
    return np.resize(np.array(values, type_of(input)), shape)


class Generator(nn.Module):
    """An ONNX generator of noise, perhaps a label as an index or one-hot, and fixed inputs."""

    def __init__(self, session: Any, architecture: OnnxArchitecture) -> None:
        super().__init__()
        self._session, self._range = session, architecture.output_range
        inputs, fixed = session.get_inputs(), architecture.fixed_inputs
        self._fixed = [(input, fixed[input.name]) for input in inputs if input.name in fixed]
        self._inputs = sorted(  # The noise, and then the label.
            (input for input in inputs if input.name not in fixed),
            key=lambda input: (input.name != architecture.noise_input, "int" in input.type),
        )
        batch = self._inputs[0].shape[0] if self._inputs and self._inputs[0].shape else None
        self._batch = batch if isinstance(batch, int) else None

    def forward(self, noise: Tensor, labels: Tensor) -> Tensor:
        return conventional(self.raw(noise, labels), self._range).to(noise.device)

    def raw(self, noise: Tensor, labels: Tensor) -> Tensor:
        """A fixed batch size is met by repeating rows."""
        count, parts = len(noise), []
        batch = self._batch or count
        for start in range(0, count, batch):
            rows = torch.arange(start, start + batch) % count
            outputs = self._session.run(None, self.feed(noise[rows], labels[rows]))
            tensors = [torch.from_numpy(x) for x in outputs if isinstance(x, np.ndarray)]
            parts.append(one_picture_each(tensors, batch))
        return torch.cat(parts)[:count]

    def feed(self, noise: Tensor, labels: Tensor) -> dict[str, np.ndarray]:
        """Every input for one batch, in the graph's order."""
        values = [noise.numpy(force=True)]
        if len(self._inputs) > 1:
            size, indices = size_of(self._inputs[1]) or 1, labels[:, 0].numpy(force=True)
            values.append(indices if size == 1 else np.eye(size)[indices])
        feed = {i.name: _shaped(x, i) for i, x in zip(self._inputs, values, strict=True)}
        feed |= {input.name: filled(input, value, len(noise)) for input, value in self._fixed}
        return {input.name: feed[input.name] for input in self._session.get_inputs()}


def _shaped(values: np.ndarray, input: Any) -> np.ndarray:
    shape = [size if isinstance(size, int) else -1 for size in input.shape[1:]]
    return values.astype(type_of(input)).reshape([len(values), *shape] if input.shape else [])
