"""The modulated generator, whose maps stay bytes from its stem to its pixels.

A block's norm, modulation and ReLU are all part of its convolution. Each map has a fixed range:
the style is normalized, so a far latent gives maps like a near one's.
"""

import copy

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from pbig.models.images import Pixels
from pbig.models.networks import modulated
from pbig.models.networks.quantized.kernels import MIDDLE, TINY, Kernels, truncated
from pbig.models.runner import to_levels

_HEADROOM = 1.15  # Over the largest value among the samples.
_LOGIT_STEP = 0.012  # Bytes then reach from black to white, in steps of at most 1.7 levels.


class QuantizedGenerator:
    def __init__(self, exact: modulated.Generator, samples: list[tuple[Tensor, Tensor]]) -> None:
        """`samples` are batches of noise and labels, which set the maps' ranges."""
        self._inputs, self._mapping = exact.inputs, copy.deepcopy(exact.mapping).double()
        ranges = [[maps.abs().max() for maps in exact.stages(*batch)] for batch in samples]
        steps = (torch.tensor(ranges).amax(0).clamp(min=TINY) * _HEADROOM / 255).tolist()
        self._style_step = 2 * steps[0]  # It has both signs.
        self._stem, self._to_rgb = Kernels.of(exact.stem), Kernels.of(exact.to_rgb)
        self._stem_affine = (
            self._stem.steps * self._style_step / steps[1],
            (self._stem.offsets * self._style_step + exact.stem.bias) / steps[1],
        )
        assert exact.to_rgb.bias is not None
        self._rgb_affine = (
            self._to_rgb.steps * steps[-1] / _LOGIT_STEP,
            exact.to_rgb.bias / _LOGIT_STEP + MIDDLE,
        )
        logits = (torch.arange(256) - MIDDLE) * _LOGIT_STEP
        self._shades = to_levels(modulated.shades(logits)).numpy().tobytes()
        self._blocks: list[Kernels] = []
        self._factors: list[np.ndarray] = []
        affines = []
        for block, before, after in zip(exact.blocks, steps[1:-1], steps[2:], strict=True):
            assert isinstance(block, modulated.UpBlock)
            self._blocks.append(kernels := Kernels.of(block.conv))
            for_scales = kernels.steps.view(kernels.phases, -1) * before
            self._factors.append(torch.stack([for_scales, torch.ones_like(for_scales)]).numpy())
            affines.append(_affine(block) / after)
        self._sizes, joined = [len(affine) for affine in affines], torch.cat(affines).double()
        self._modulation = joined[:, 1:].contiguous(), joined[:, 0].clone()

    def __call__(self, noise: Tensor, labels: Tensor) -> Pixels:
        style, count = self._mapping(self._inputs(noise, labels).double()), len(noise)
        modulations = F.linear(style, *self._modulation).float().split_with_sizes(self._sizes, 1)
        levels = truncated((style / self._style_step).add_(MIDDLE + 0.5).clamp_(0, 255))
        maps = self._stem(levels[:, :, None, None], *self._stem_affine, torch.uint8)
        maps = modulated.first_maps(maps.flatten(1))
        for kernels, factors, both in zip(self._blocks, self._factors, modulations, strict=True):
            affines = (both.numpy().reshape(count, 2, 1, -1) * factors).reshape(2 * count, -1)
            rows = torch.from_numpy(affines).unbind()
            pictures = zip(maps[:, None].unbind(), rows[::2], rows[1::2], strict=True)
            maps = kernels.interleaved(torch.cat([kernels(*p, torch.uint8) for p in pictures]))
        logits = modulated.pixel_shuffle(self._to_rgb(maps, *self._rgb_affine, torch.uint8))
        pixels = np.frombuffer(logits.numpy().tobytes().translate(self._shades), np.uint8)
        return pixels.reshape(logits.shape)


def _affine(block: modulated.UpBlock) -> Tensor:
    """A block's scales and then its shifts, each as a constant and the style's weights."""
    dim = block.style.in_features
    values = torch.cat(block.modulation(F.pad(torch.eye(dim), (0, 0, 1, 0))), 1).flatten(1)
    return torch.cat([values[:1], values[1:] - values[:1]]).T
