"""A DCGAN's generator, of any layers.

Maps are floats between layers. Each picture's are scaled to bytes by their own largest value.
"""

import copy

import torch.nn.functional as F
from torch import Tensor, nn

from pbig.models.networks import dcgan
from pbig.models.networks.quantized.kernels import MIDDLE, TINY, Kernels, truncated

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
        self._kernels, self._signed = kernels, signed
        self._bias = None if layer.bias is None else layer.bias[:, None, None]
        self._reflects = layer.padding_mode == "reflect"

    def forward(self, maps: Tensor) -> Tensor:
        kernels = self._kernels
        levels, steps = self._levels(maps)
        # oneDNN can pad with `MIDDLE` too, but slowly.
        if padded := bool(kernels.padding and (self._signed or self._reflects)):
            mode, value = ("reflect", None) if self._reflects else ("constant", MIDDLE)
            levels = F.pad(levels, [kernels.padding] * 4, mode, value)
        offsets = kernels.offsets if self._signed else None
        out = kernels.interleaved(
            kernels(levels, kernels.steps, offsets, padded=padded).mul_(steps)
        )
        return out if self._bias is None else out.add_(self._bias)

    def _levels(self, maps: Tensor) -> tuple[Tensor, Tensor]:
        """Maps as bytes, and what one level is worth in each picture."""
        zero, largest = 0, maps.amax((1, 2, 3), True)
        if self._signed:
            zero, largest = MIDDLE, largest.maximum(-maps.amin((1, 2, 3), True))
        steps = largest.clamp_(min=TINY).div_(255 - zero)
        return truncated((maps * steps.reciprocal()).add_(zero + 0.5)), steps
