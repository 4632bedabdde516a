"""A DCGAN's generator, of any layers, with its convolutions on oneDNN's kernels for bytes.

Maps are floats between layers. Each picture's are scaled to bytes by their own largest value.
"""

import copy
import math

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pbig.models.networks import dcgan
from pbig.models.networks.quantized.kernels import MIDDLE, TINY, Kernels

_Layer = nn.Conv2d | nn.ConvTranspose2d


def quantized(exact: dcgan.Generator) -> dcgan.Generator:
    """A copy, which shares the layers that stay floats."""
    return copy.deepcopy(exact, {id(exact.main): quantized_layers(list(exact.main))})


def quantized_layers(layers: list[nn.Module]) -> nn.Sequential:
    """The first layer is given a map of one pixel."""
    result = nn.Sequential()
    for i, layer in enumerate(layers):
        if not isinstance(layer, _Layer):
            result.append(layer)
            continue
        if i and isinstance(layer, nn.Conv2d) and _is_doubling(layers[i - 1], layer):
            del result[-1]
            kernels = Kernels.after_doubling(layer)
        else:
            kernels = Kernels.of(layer, one_pixel=not i)
        sources = [earlier for earlier in layers[:i] if not isinstance(earlier, nn.Upsample)]
        signed = not (sources and isinstance(sources[-1], nn.ReLU))
        result.append(_Convolution(layer, kernels, signed))
    return result


def _is_doubling(first: nn.Module, second: nn.Conv2d) -> bool:
    shape = second.kernel_size, second.stride, second.padding, second.padding_mode
    nearest = isinstance(first, nn.Upsample) and first.mode == "nearest"
    return nearest and shape == ((3, 3), (1, 1), (1, 1), "zeros")


class _Convolution(nn.Module):
    def __init__(self, layer: _Layer, kernels: Kernels, signed: bool) -> None:
        super().__init__()
        self._signed, self._reflects = signed, layer.padding_mode == "reflect"
        self._bias = None if layer.bias is None else layer.bias[:, None, None]
        self._across, self._crop = math.isqrt(kernels.phases), kernels.crop
        # oneDNN pads quickly only with the byte 0.
        self._margin = kernels.padding if signed or self._reflects else 0
        integers, steps = kernels.integers, kernels.steps
        geometry = [kernels.stride] * 2, [kernels.padding - self._margin] * 2, [1, 1], 1
        packed = torch.ops.onednn.qconv_prepack(integers, steps, 1.0, 0, *geometry, None)
        offsets = None
        if signed:  # They take `MIDDLE` out again.
            offsets = -MIDDLE * steps * torch.tensor(integers.numpy().sum((1, 2, 3), np.int32))
        weights = packed, steps, torch.zeros(len(steps), dtype=torch.long), offsets
        self._arguments = 1.0, 0, *weights, *geometry, 1.0, 0, torch.float32, "none", (), ""

    def forward(self, maps: Tensor) -> Tensor:
        levels, steps = self._levels(maps)
        if self._margin:
            mode, value = ("reflect", None) if self._reflects else ("constant", MIDDLE)
            levels = F.pad(levels, [self._margin] * 4, mode, value)
        out = torch.ops.onednn.qconv_pointwise.default(levels, *self._arguments).mul_(steps)
        maps = self._interleaved(out)[:, :, self._crop, self._crop]
        return maps if self._bias is None else maps.add_(self._bias)

    def _interleaved(self, out: Tensor) -> Tensor:
        (count, _, side, _), across = out.shape, self._across
        rows = out.permute(0, 2, 3, 1).view(count, side, side, across, -1).transpose(2, 3)
        return rows.reshape(count, side * across, side * across, -1).permute(0, 3, 1, 2)

    def _levels(self, maps: Tensor) -> tuple[Tensor, Tensor]:
        """Maps as bytes, and what one level is worth in each picture."""
        zero, largest = 0, maps.amax((1, 2, 3), True)
        if self._signed:
            zero, largest = MIDDLE, largest.maximum(-maps.amin((1, 2, 3), True))
        steps = largest.clamp_(min=TINY).div_(255 - zero)
        levels = (maps * steps.reciprocal()).add_(zero + 0.5)
        # NumPy makes bytes of floats several times faster than torch.
        return torch.from_numpy(levels.numpy().astype(np.uint8)), steps
