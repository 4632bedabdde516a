"""Holds the noise fixed that a network draws by itself, as FastGAN does inside `forward`."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

_NEW = {
    *(torch.randn, torch.rand, torch.randint, torch.randperm, torch.normal, torch.poisson),
    *(torch.bernoulli, torch.multinomial, Tensor.bernoulli, Tensor.multinomial),
}
_IN_PLACE = {
    *(Tensor.normal_, Tensor.uniform_, Tensor.bernoulli_, Tensor.random_, Tensor.exponential_),
    *(Tensor.log_normal_, Tensor.cauchy_, Tensor.geometric_),
    *(nn.init.normal_, nn.init.uniform_, nn.init.kaiming_uniform_),
}
_LIKE: dict[Any, Any] = {
    torch.randn_like: torch.randn,
    torch.rand_like: torch.rand,
    torch.randint_like: torch.randint,
}
_DROPOUT = {F.dropout, F.dropout1d, F.dropout2d, F.dropout3d, F.alpha_dropout}


class FixedNoise(TorchFunctionMode):
    """Within it, torch's random functions give the same sequence each time, and dropout is off.

    A mode holds only for its own thread, and this one leaves torch's global generator alone. It
    draws on the CPU, so every device gets the same noise.
    """

    def __init__(self) -> None:
        super().__init__()
        self._generator = torch.Generator().manual_seed(0)

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = dict(kwargs or {})
        if func in _DROPOUT:
            return args[0]
        if func in _LIKE:
            like, *bounds = args or [kwargs.pop("input")]
            kwargs.pop("memory_format", None)
            kwargs = {"dtype": like.dtype, "device": like.device} | kwargs
            func, args = _LIKE[func], (*bounds, like.shape)
        if func not in _NEW and func not in _IN_PLACE:
            return func(*args, **kwargs)
        tensors = [value for value in (*args, *kwargs.values()) if isinstance(value, Tensor)]
        device = kwargs.pop("device", None) or (tensors[0].device if tensors else "cpu")
        kwargs = {name: _on_cpu(value) for name, value in kwargs.items()}
        drawn = func(*map(_on_cpu, args), **kwargs | {"generator": self._generator})
        if func in _IN_PLACE:
            return drawn if drawn is tensors[0] else tensors[0].copy_(drawn)
        return drawn.to(device)


def _on_cpu(value: Any) -> Any:
    return value.cpu() if isinstance(value, Tensor) else value
