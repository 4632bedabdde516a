"""Convolutions' weights as 8-bit integers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

MIDDLE = 128  # The byte that stands for zero in a map that has negative values.
TINY = 1e-20
_PARTS = 16  # So that no whole layer is copied as floats.
# [4, 3]: the taps of a 3×3 kernel that fall on one input after a doubling, last first.
_DOUBLED = ((0.0, 0, 1), (0, 1, 1), (1, 1, 0), (1, 0, 0))


def largest_weight() -> int:
    """What this processor can multiply bytes by. 0 if it has no kernels that are worth using."""
    # An older torch doesn't say.
    has = torch.cpu.get_capabilities() if hasattr(torch.cpu, "get_capabilities") else {}
    if has.get("avx512_vnni") or has.get("avx_vnni"):
        return 127
    return 63 if has.get("avx2") else 0  # It adds pairs of products in 16 bits.


@dataclass(frozen=True)
class Kernels:
    """A plain convolution.

    Neither runtime has a transposed convolution of bytes. So each phase of its stride gets plain
    kernels of its own, whose outputs are interleaved and then cropped.
    """

    integers: Tensor  # [phases · outputs, inputs, kernel, kernel]
    steps: Tensor  # [phases · outputs]: what 1 stands for.
    phases: int
    stride: int
    padding: int
    crop: slice

    @classmethod
    def rounded(
        cls,
        weight: Tensor,
        stride: int = 1,
        padding: int = 0,
        arranged: Callable[[Tensor], Tensor] = lambda part: part[None],
        crop: slice = slice(None),
    ) -> Self:
        """`arranged` turns a part of `weight` into [phases, outputs, inputs, kernel, kernel]."""
        parts = zip(*(_rounded(arranged(part)) for part in weight.chunk(_PARTS)), strict=True)
        integers, steps = (torch.cat(each, 1).flatten(0, 1) for each in parts)
        return cls(integers, steps, len(integers) // len(weight), stride, padding, crop)

    @classmethod
    def of(cls, layer: nn.Conv2d | nn.ConvTranspose2d, one_pixel: bool = False) -> Self:
        """`one_pixel` says that the layer's input is no larger than that."""
        kernel, stride, padding = layer.kernel_size[0], layer.stride[0], int(layer.padding[0])
        if isinstance(layer, nn.Conv2d):
            return cls.rounded(layer.weight, stride, padding)
        end = layer.output_padding[0] - padding
        reach = kernel + max(end, 0)
        stride = reach if one_pixel else stride
        taps = -(-reach // stride)
        spare = taps * stride - kernel
        return cls.rounded(
            layer.weight.transpose(0, 1),
            padding=taps - 1,
            arranged=lambda part: _by_phase(F.pad(part, (0, spare, 0, spare)), stride),
            crop=slice(padding, end - spare or None),
        )

    @classmethod
    def after_doubling(cls, layer: nn.Conv2d) -> Self:
        """Repeating each pixel and then a 3×3 convolution, at 4/9 of the cost."""
        taps = torch.tensor(_DOUBLED)
        return cls.rounded(
            layer.weight, 1, 1, lambda part: _by_phase(taps @ part @ taps.T, 2), slice(1, -1)
        )


def _rounded(weight: Tensor) -> tuple[Tensor, Tensor]:
    steps = weight.abs().amax((2, 3, 4)).clamp_(min=TINY) / largest_weight()
    return (weight / steps[..., None, None, None]).round_().to(torch.int8).contiguous(), steps


def _by_phase(weight: Tensor, stride: int) -> Tensor:
    """A transposed convolution's kernels [outputs, inputs, kernel, kernel] as plain ones."""
    taps = weight.unflatten(3, (-1, stride)).unflatten(2, (-1, stride)).flip(2, 4)
    return torch.permute(taps, (3, 5, 0, 1, 2, 4)).flatten(0, 1)
