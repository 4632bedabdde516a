"""StyleGAN2 (Karras et al., 2020), with the parameter names of rosinality's checkpoints.

Departures: the generator takes a whitened W, and has no mapping network. Its noise inputs are the
stored ones. Out of training, the discriminator's minibatch statistic is a constant.
"""

from collections.abc import Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pbig.models.networks.foreign import over_white

TAPS = torch.tensor([1.0, 3, 3, 1]).outer(torch.tensor([1.0, 3, 3, 1])) / 64
_MAPPING_RATE = 0.01


def activate(x: Tensor) -> Tensor:
    """In place, since one map of a 1024 px picture takes 128 MiB."""
    return F.leaky_relu_(x.mul_(2**0.5), 0.2)


def _holding(**parameters: Tensor) -> nn.ParameterDict:
    return nn.ParameterDict(parameters)


def _unit_gain(weight: Tensor) -> Tensor:
    """Weights are stored at unit variance, and scaled by their fan-in when they are used."""
    scaled: Tensor = weight * weight[0].numel() ** -0.5
    return scaled


class _Smooth(nn.Module):
    """Low-passes each channel, or with no `padding` doubles its size."""

    taps: Tensor

    def __init__(self, channels: int, gain: int, padding: int | None = None) -> None:
        super().__init__()
        self._padding = padding
        self.register_buffer("taps", gain * TAPS.repeat(channels, 1, 1, 1), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        if self._padding is None:
            return F.conv_transpose2d(x, self.taps, stride=2, padding=1, groups=len(self.taps))
        return F.conv2d(x, self.taps, padding=self._padding, groups=len(self.taps))


class _Dense(nn.Module):
    def __init__(self, inputs: int, outputs: int, bias: float = 0, rate: float = 1) -> None:
        super().__init__()
        self._rate = rate
        self.weight = nn.Parameter(torch.randn(outputs, inputs) / rate)
        self.bias = nn.Parameter(torch.full((outputs,), float(bias)))

    def forward(self, x: Tensor) -> Tensor:
        return self._rate * F.linear(x, _unit_gain(self.weight), self.bias)


class Mapping(nn.Sequential):
    """The network from the prior to W.

    Its layers are numbered from 1, as in a checkpoint's `style`.
    """

    def __init__(self, dim: int, depth: int) -> None:
        layers = (_Dense(dim, dim, rate=_MAPPING_RATE) for _ in range(depth))
        super().__init__(nn.RMSNorm(dim, 1e-8, elementwise_affine=False), *layers)

    def forward(self, input: Tensor) -> Tensor:
        norm, *layers = self
        styles: Tensor = norm(input)
        for layer in layers:
            styles = activate(layer(styles))
        return styles


class _Modulated(nn.Module):
    """Scales the input and the output, which equals scaling the weights for each image."""

    def __init__(self, inputs: int, outputs: int, kernel: int, style_dim: int, up: bool) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(1, outputs, inputs, kernel, kernel))
        self.modulation = _Dense(style_dim, inputs, bias=1)
        self.smooth = _Smooth(outputs, 4, 1) if up else None

    def forward(self, x: Tensor, styles: Tensor) -> Tensor:
        weight, scales = _unit_gain(self.weight[0]), self.modulation(styles)
        x = x * scales[:, :, None, None]
        if weight.shape[-1] == 1:  # To colours, which isn't demodulated.
            return F.conv2d(x, weight)
        if self.smooth:
            x = self.smooth(F.conv_transpose2d(x, weight.transpose(0, 1), stride=2))
        else:
            x = F.conv2d(x, weight, padding=1)
        energies = F.linear(scales.square(), weight.square().sum((2, 3)))
        return x * (energies + 1e-8).rsqrt()[:, :, None, None]


class _Styled(nn.Module):
    def __init__(self, inputs: int, outputs: int, style_dim: int, up: bool = False) -> None:
        super().__init__()
        self.conv = _Modulated(inputs, outputs, 3, style_dim, up)
        self.noise = _holding(weight=torch.zeros(1))
        self.activate = _holding(bias=torch.zeros(outputs))

    def forward(self, x: Tensor, styles: Tensor, noise: Tensor) -> Tensor:
        noisy = self.conv(x, styles).add_(self.noise["weight"] * noise)
        return activate(noisy.add_(self.activate["bias"][:, None, None]))


class _ToColours(nn.Module):
    def __init__(self, inputs: int, colours: int, style_dim: int) -> None:
        super().__init__()
        self.conv = _Modulated(inputs, colours, 1, style_dim, up=False)
        self.bias = nn.Parameter(torch.zeros(1, colours, 1, 1))

    def forward(self, x: Tensor, styles: Tensor) -> Tensor:
        return self.bias.add(self.conv(x, styles))


class Synthesis(nn.Module):
    """The network from W to images."""

    def __init__(self, style_dim: int, channels: Sequence[int], colours: int = 3) -> None:
        super().__init__()
        self.input = _holding(input=torch.randn(1, channels[0], 4, 4))
        self.conv1 = _Styled(channels[0], channels[0], style_dim)
        self.to_rgb1 = _ToColours(channels[0], colours, style_dim)
        self.convs, self.to_rgbs, self.noises = nn.ModuleList(), nn.ModuleList(), nn.Module()
        for inputs, outputs in pairwise(channels):
            self.convs.append(_Styled(inputs, outputs, style_dim, up=True))
            self.convs.append(_Styled(outputs, outputs, style_dim))
            self.to_rgbs.append(_ToColours(outputs, colours, style_dim))
        for i in range(len(self.convs) + 1):
            side = 4 << (i + 1) // 2
            self.noises.register_buffer(f"noise_{i}", torch.randn(1, 1, side, side))
        self.enlarge = _Smooth(colours, 4)

    def draw(self, styles: Tensor) -> Tensor:
        noise, start = self.noises.buffers(), self.input["input"].expand(len(styles), -1, -1, -1)
        # Every later map keeps this layout, in which convolutions needn't reorder it.
        x = self.conv1(start.contiguous(memory_format=torch.channels_last), styles, next(noise))
        images: Tensor = self.to_rgb1(x, styles)
        for i, to_colours in enumerate(self.to_rgbs):
            for layer in (self.convs[2 * i], self.convs[2 * i + 1]):
                x = layer(x, styles, next(noise))
            images = self.enlarge(images) + to_colours(x, styles)
        return images


class Generator(Synthesis):
    def __init__(
        self, noise_dim: int, style_dim: int, channels: Sequence[int], colours: int = 3
    ) -> None:
        super().__init__(style_dim, channels, colours)
        # Its bias is W's mean. Its columns are W's principal axes, at their truncated deviations.
        self.unwhiten = nn.Linear(noise_dim, style_dim)

    def forward(self, noise: Tensor, labels: Tensor) -> Tensor:
        with torch.autocast("cuda", enabled=False):  # Its activations overflow half precision.
            return over_white(self.draw(self.unwhiten(noise)))


class _Convolution(nn.Module):
    def __init__(self, inputs: int, outputs: int, kernel: int, stride: int) -> None:
        super().__init__()
        self.weight, self._stride = (
            nn.Parameter(torch.randn(outputs, inputs, kernel, kernel)),
            stride,
        )

    def forward(self, x: Tensor) -> Tensor:
        padding = self.weight.shape[-1] // 2 if self._stride == 1 else 0
        return F.conv2d(x, _unit_gain(self.weight), None, self._stride, padding)


class _Activation(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.bias = nn.Parameter(torch.zeros(channels))

    def forward(self, x: Tensor) -> Tensor:
        return activate(x + self.bias[:, None, None])


def _layer(inputs: int, outputs: int, kernel: int) -> nn.Module:
    return nn.Sequential(_Convolution(inputs, outputs, kernel, 1), _Activation(outputs))


class _Halving(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.conv1 = _layer(inputs, inputs, 3)
        self.conv2 = nn.Sequential(
            _Smooth(inputs, 1, 2), _Convolution(inputs, outputs, 3, 2), _Activation(outputs)
        )
        self.skip = nn.Sequential(_Smooth(inputs, 1, 1), _Convolution(inputs, outputs, 1, 2))

    def forward(self, x: Tensor) -> Tensor:
        halved: Tensor = (self.conv2(self.conv1(x)) + self.skip(x)) / 2**0.5
        return halved


class Discriminator(nn.Module):
    spread: Tensor

    def __init__(self, channels: Sequence[int], colours: int = 3) -> None:
        super().__init__()
        blocks = (_Halving(inputs, outputs) for inputs, outputs in pairwise(reversed(channels)))
        self.convs = nn.Sequential(_layer(colours, channels[-1], 1), *blocks)
        top = channels[0]
        self.final_conv = _layer(top + 1, top, 3)
        self.final_linear = nn.ModuleList([_Dense(16 * top, top), _Dense(top, 1)])
        self.register_buffer("spread", torch.zeros(()))

    def spread_of(self, maps: Tensor) -> Tensor:
        return (maps.var(0, correction=0) + 1e-8).sqrt().mean()

    def forward(self, images: Tensor, labels: Tensor, code: Tensor) -> Tensor:
        maps = self.convs(images.contiguous(memory_format=torch.channels_last))
        spread = self.spread_of(maps) if self.training else self.spread
        maps = self.final_conv(torch.cat([maps, spread.expand(len(maps), 1, 4, 4)], 1))
        hidden, last = self.final_linear
        logits: Tensor = last(activate(hidden(maps.flatten(1))))
        return logits.flatten()
