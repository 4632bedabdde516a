"""Strategies run on torch's default device, which `with torch.device(...)` sets."""

from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor


def to_tensor(values: NDArray[Any] | Tensor) -> Tensor:
    return torch.as_tensor(values)
