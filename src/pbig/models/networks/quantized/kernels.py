"""Convolutions of bytes, on oneDNN's kernels."""

from collections.abc import Callable
from typing import Self

import numpy as np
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
    has = getattr(torch.cpu, "get_capabilities", dict)()  # An older torch doesn't say.
    if has.get("avx512_vnni") or has.get("avx_vnni"):
        return 127
    return 63 if has.get("avx2") else 0  # It adds pairs of products in 16 bits.


def truncated(levels: Tensor) -> Tensor:
    """Values in [0, 256) as bytes. NumPy does this several times faster than torch."""
    return torch.from_numpy(levels.numpy().astype(np.uint8))


class Kernels:
    """A convolution's weights as integers, with a step for each output channel.

    oneDNN has no transposed convolution of bytes, so each phase of a stride gets plain kernels of
    its own, and `interleaved` puts their outputs in place.
    """

    def __init__(
        self,
        weight: Tensor,
        stride: int = 1,
        padding: int = 0,
        arranged: Callable[[Tensor], Tensor] = lambda part: part[None],
        crop: slice = slice(None),
    ) -> None:
        """`arranged` turns a part of `weight` into [phases, outputs, inputs, kernel, kernel]."""
        parts = zip(*(_rounded(arranged(p)) for p in weight.chunk(_PARTS)), strict=True)
        integers, self.steps, sums = (torch.cat(each, 1).flatten(0, 1) for each in parts)
        self.offsets = -MIDDLE * self.steps * sums  # The bias that takes `MIDDLE` out again.
        self.phases, self.padding, self._crop = len(integers) // len(weight), padding, crop
        self._stride, self._zeros = [stride] * 2, torch.zeros(len(integers), dtype=torch.long)
        self._packed = torch.ops.onednn.qconv_prepack(
            integers, self.steps, 1.0, 0, self._stride, [padding] * 2, [1, 1], 1, None
        )

    @classmethod
    def of(cls, layer: nn.Linear | nn.Conv2d | nn.ConvTranspose2d, one_pixel: bool = False) -> Self:
        """`one_pixel` says that the layer's input is no larger than that."""
        if isinstance(layer, nn.Linear):
            return cls(layer.weight[:, :, None, None])
        kernel, stride, padding = layer.kernel_size[0], layer.stride[0], int(layer.padding[0])
        if isinstance(layer, nn.Conv2d):
            return cls(layer.weight, stride, padding)
        end = layer.output_padding[0] - padding
        reach = kernel + max(end, 0)
        stride = reach if one_pixel else stride
        taps = -(-reach // stride)
        spare = taps * stride - kernel
        return cls(
            layer.weight.transpose(0, 1),
            padding=taps - 1,
            arranged=lambda part: _by_phase(F.pad(part, (0, spare, 0, spare)), stride),
            crop=slice(padding, end - spare or None),
        )

    @classmethod
    def after_doubling(cls, layer: nn.Conv2d) -> Self:
        """Repeating each pixel and then a 3×3 convolution, at 4/9 of the cost."""
        taps = torch.tensor(_DOUBLED)
        return cls(
            layer.weight, 1, 1, lambda part: _by_phase(taps @ part @ taps.T, 2), slice(1, -1)
        )

    def __call__(
        self,
        levels: Tensor,
        steps: Tensor,
        bias: Tensor | None,
        dtype: torch.dtype = torch.float32,
        padded: bool = False,
    ) -> Tensor:
        """Each channel's sums times its step, plus its bias. As bytes, they stop at 0 and 255.

        Maps that aren't `padded` already are padded with the byte 0.
        """
        geometry = self._stride, [0 if padded else self.padding] * 2, [1, 1], 1
        weights = self._packed, steps, self._zeros, bias
        out: Tensor = torch.ops.onednn.qconv_pointwise.default(
            levels, 1.0, 0, *weights, *geometry, 1.0, 0, dtype, "none", [], ""
        )
        return out

    def interleaved(self, out: Tensor) -> Tensor:
        if self.phases == 1:
            return out[:, :, self._crop, self._crop]
        count, _, side, _ = out.shape
        across = round(self.phases**0.5)
        rows = out.permute(0, 2, 3, 1).view(count, side, side, across, -1).transpose(2, 3)
        maps = rows.reshape(count, side * across, side * across, -1)
        return maps[:, self._crop, self._crop].permute(0, 3, 1, 2)


def _rounded(weight: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Kernels as integers, with each one's step and the sum of its integers."""
    steps = weight.abs().amax((2, 3, 4)).clamp_(min=TINY) / largest_weight()
    integers = (weight / steps[..., None, None, None]).round_()
    return integers.to(torch.int8).contiguous(), steps, integers.sum((2, 3, 4))


def _by_phase(weight: Tensor, stride: int) -> Tensor:
    """A transposed convolution's kernels [outputs, inputs, kernel, kernel] as plain ones."""
    taps = weight.unflatten(3, (-1, stride)).unflatten(2, (-1, stride)).flip(2, 4)
    return taps.permute(3, 5, 0, 1, 2, 4).flatten(0, 1)
