"""The modulated generator as one graph for ONNX Runtime, whose maps are bytes from end to end.

A block's norm, modulation and ReLU are all part of its convolution, so the graph draws one picture
at a time. Each map has a fixed range: the style is normalized, so a far latent's maps are like a
near one's.
"""

import numpy as np
import torch
import torch.nn.functional as F
from onnx import TensorProto
from torch import Tensor, nn

from pbig.models.images import Pixels
from pbig.models.networks import modulated
from pbig.models.networks.quantized.graph import Graph
from pbig.models.networks.quantized.kernels import MIDDLE, TINY, Kernels
from pbig.models.runner import to_levels

_HEADROOM = 1.15  # Over the largest value among the samples.
_LOGIT_STEP = 0.012  # Bytes then reach from black to white, in steps of at most 1.7 levels.
# A bias is divided by its channel's scale, and must then fit in 32 bits.
_LEAST_SCALE, _LARGEST_BIAS = np.float32(1e-6), np.float32(1 << 30)
_COLOURS, _LANES = 12, 16  # The last layer's outputs, and as many as the fastest kernels need.


class QuantizedGenerator:
    def __init__(self, exact: modulated.Generator, samples: list[tuple[Tensor, Tensor]]) -> None:
        """`samples` are batches of noise and labels, which set the maps' ranges."""
        ranges = [[maps.abs().max() for maps in exact.stages(*batch)] for batch in samples]
        # What one level stands for, at each stage.
        steps = (torch.tensor(ranges).amax(0).clamp(min=TINY) * _HEADROOM / 255).tolist()
        graph, side = Graph(exact.inputs(*samples[0]).shape[1]), 4
        style = _style(graph, exact.mapping)
        maps = _stem(graph, exact.stem, style, 2 * steps[0], steps[1])  # A style has both signs.
        for block, before, after in zip(exact.blocks, steps[1:-1], steps[2:], strict=True):
            assert isinstance(block, modulated.UpBlock)
            maps, side = _block(graph, block, style, maps, side, before, after), 2 * side
        self._inputs = exact.inputs
        self._logits = graph.compiled(_logits(graph, exact.to_rgb, maps, steps[-1]))
        # Where the values of two rows of pixels lie in one row of logits.
        places = torch.arange(side * _LANES).view(side, _LANES)[:, :_COLOURS]
        self._order = places.flatten()[modulated.shuffling(side, places.device)].numpy()
        shades = modulated.shades((torch.arange(256) - MIDDLE) * _LOGIT_STEP)
        self._side, self._shades = side, to_levels(shades).numpy().tobytes()

    def __call__(self, noise: Tensor, labels: Tensor) -> Pixels:
        side, pictures = self._side, []
        for row in self._inputs(noise, labels).numpy():
            logits = self._logits(row[None]).reshape(side, -1).take(self._order, 1)
            pictures.append(logits.tobytes().translate(self._shades))
        return np.frombuffer(b"".join(pictures), np.uint8).reshape(-1, 2 * side, 2 * side, 3)


def _style(graph: Graph, mapping: nn.Sequential) -> str:
    row = graph.input
    for layer in mapping:
        if isinstance(layer, nn.Linear):
            row = graph.linear(row, layer.weight, layer.bias)
        elif isinstance(layer, nn.LayerNorm):
            row = graph.node("LayerNormalization", row, layer.weight, layer.bias, epsilon=layer.eps)
        else:
            row = graph.node("LeakyRelu", row, alpha=layer.negative_slope)
    return row


def _stem(graph: Graph, stem: nn.Linear, style: str, before: float, after: float) -> str:
    levels = graph.node("QuantizeLinear", style, np.float32(before), np.uint8(MIDDLE))
    pixel = graph.node("Reshape", levels, [1, 1, 1, -1])
    kernels = Kernels.rounded(stem.weight[:, :, None, None])
    affine = _fixed(kernels.steps * before / after, stem.bias / after)
    maps = graph.convolution(pixel, kernels, *affine, zero_before=MIDDLE)
    return graph.node("Reshape", maps, [1, 4, 4, -1])


def _block(
    graph: Graph,
    block: modulated.UpBlock,
    style: str,
    maps: str,
    side: int,
    before: float,
    after: float,
) -> str:
    kernels = Kernels.of(block.conv)
    # The modulation is affine, so its values at zero and at each unit vector give its weights.
    points = F.pad(torch.eye(block.style.in_features), (0, 0, 1, 0))
    modulation = (values.flatten(1) / after for values in block.modulation(points))
    scales, shifts = (graph.linear(style, (v[1:] - v[0]).T, v[0]) for v in modulation)
    scales = graph.node("Mul", scales, kernels.steps.view(kernels.phases, -1) * before)
    vanishing = graph.node("Less", graph.node("Abs", scales), _LEAST_SCALE)
    scales = graph.node("Where", vanishing, _LEAST_SCALE, scales)
    bias = graph.node("Clip", graph.node("Div", shifts, scales), -_LARGEST_BIAS, _LARGEST_BIAS)
    bias = graph.node("Cast", bias, to=TensorProto.INT32)
    scales, bias = (graph.node("Reshape", values, [-1]) for values in (scales, bias))
    maps = graph.convolution(maps, kernels, scales, bias)
    squares = graph.node("Reshape", maps, [side + 1, side + 1, 2, -1])
    rows = graph.node("Transpose", squares, perm=[0, 2, 1, 3])
    maps = graph.node("Reshape", rows, [1, 2 * side + 2, 2 * side + 2, -1])
    return graph.node("Slice", maps, [1, 1], [-1, -1], [1, 2])


def _logits(graph: Graph, to_rgb: nn.Conv2d, maps: str, before: float) -> str:
    assert to_rgb.bias is not None
    idle = _LANES - _COLOURS
    kernels = Kernels.rounded(F.pad(to_rgb.weight, (0, 0) * 3 + (0, idle)), padding=1)
    affine = _fixed(
        kernels.steps * before / _LOGIT_STEP, F.pad(to_rgb.bias, (0, idle)) / _LOGIT_STEP
    )
    return graph.convolution(maps, kernels, *affine, zero_after=MIDDLE)


def _fixed(scales: Tensor, shifts: Tensor) -> tuple[Tensor, Tensor]:
    """The scales and the bias of a layer that isn't modulated."""
    scales = scales.clamp(min=float(_LEAST_SCALE))
    return scales, (shifts / scales).clamp(-float(_LARGEST_BIAS), float(_LARGEST_BIAS)).int()
