"""The networks that `pbig train` fits: a small conditional GAN, sized for CPU inference.

The generator is a DCGAN whose blocks are scaled and shifted by the noise and labels
(self-modulation). The discriminator takes the labels and the code by projection.

Self-modulation is from Chen et al. (2019), and projection from Miyato and Koyama (2018).
"""

from collections import deque
from collections.abc import Iterator, Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pbig.models.manifest import Conditioning

SOURCE_SIDE = 32
_STYLE_DIM = 128
_SLOPE = 0.2


def one_hot(labels: Tensor, sizes: Sequence[int]) -> Tensor:
    """Labels [n, attributes] as concatenated one-hot rows [n, sum(sizes)]."""
    blocks = [F.one_hot(labels[:, i], size) for i, size in enumerate(sizes)]
    return torch.cat([labels[:, :0], *blocks], dim=1).float()


class UpBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.conv = nn.ConvTranspose2d(inputs, outputs, 4, 2, 1, bias=False)
        self.norm = nn.BatchNorm2d(outputs, affine=False)
        self.style = nn.Linear(_STYLE_DIM, 2 * outputs)
        nn.init.zeros_(self.style.weight)
        nn.init.zeros_(self.style.bias)

    def forward(self, x: Tensor, style: Tensor) -> Tensor:
        scale, shift = self.modulation(style)
        out: Tensor = self.norm(self.conv(x)) if self.training else self.conv(x)
        return out.mul_(scale).add_(shift).relu_()

    def modulation(self, style: Tensor) -> tuple[Tensor, Tensor]:
        """Out of training the norm is folded into it, which spares a pass over the map."""
        scale, shift = self.style(style)[:, :, None, None].chunk(2, dim=1)
        norm, scale = self.norm, 1 + scale
        if not self.training:
            assert norm.running_var is not None
            assert norm.running_mean is not None
            scale = scale * (norm.running_var + norm.eps).rsqrt()[:, None, None]
            shift = shift - scale * norm.running_mean[:, None, None]
        return scale, shift


class Generator(nn.Module):
    """Noise [n, noise_dim] and labels [n, attributes] to images of side 4·2^len(channels)."""

    def __init__(self, noise_dim: int, label_sizes: Sequence[int], channels: Sequence[int]) -> None:
        super().__init__()
        self.label_sizes = tuple(label_sizes)
        self.mapping = nn.Sequential(
            nn.Linear(noise_dim + sum(label_sizes), 2 * _STYLE_DIM),
            nn.LeakyReLU(_SLOPE),
            nn.Linear(2 * _STYLE_DIM, _STYLE_DIM),
            nn.LayerNorm(_STYLE_DIM),
            nn.LeakyReLU(_SLOPE),
        )
        self.stem = nn.Linear(_STYLE_DIM, 16 * channels[0])
        self.blocks = nn.ModuleList(UpBlock(a, b) for a, b in pairwise(channels))
        # The last doubling is a pixel shuffle: a CPU runs full-size feature maps slowly.
        self.to_rgb = nn.Conv2d(channels[-1], 12, 3, padding=1)

    def forward(self, noise: Tensor, labels: Tensor) -> Tensor:
        logits = self.to_rgb(deque(self.stages(noise, labels), maxlen=1).pop())
        return pixel_shuffle(shades(logits)).permute(0, 3, 1, 2)

    def inputs(self, noise: Tensor, labels: Tensor) -> Tensor:
        # A bare one-hot would be drowned out by the noise, whose norm is √noise_dim.
        return torch.cat([noise, 3 * one_hot(labels, self.label_sizes)], dim=1)

    def stages(self, noise: Tensor, labels: Tensor) -> Iterator[Tensor]:
        """The style, and then the maps at each size."""
        yield (style := self.mapping(self.inputs(noise, labels)))
        yield (x := self.stem(style).relu().unflatten(1, (4, 4, -1)).permute(0, 3, 1, 2))
        for block in self.blocks:
            yield (x := block(x, style))


def shades(logits: Tensor) -> Tensor:
    """Overshooting tanh's range lets flat white be reached without saturating it.

    It is written as a sigmoid, which a CPU computes several times faster. `logits` are overwritten.
    """
    return logits.mul_(2).sigmoid_().mul(2.2).sub_(1.1)


def pixel_shuffle(maps: Tensor) -> Tensor:
    """Maps [n, 12, side, side] as [n, 2·side, 2·side, 3].

    As one lookup along each row, it takes a CPU a fifth as long as `F.pixel_shuffle`.
    """
    side = maps.shape[-1]
    rows = maps.permute(0, 2, 3, 1).reshape(-1, 12 * side)
    return rows.index_select(1, shuffling(side, maps.device)).view(-1, 2 * side, 2 * side, 3)


def shuffling(side: int, device: torch.device) -> Tensor:
    """Where the values of two rows of pixels lie in one row of maps [side, 12]."""
    return torch.arange(12 * side, device=device).view(side, 3, 2, 2).permute(2, 0, 3, 1).flatten()


def _down_blocks(channels: Sequence[int]) -> list[nn.Module]:
    return [
        nn.Sequential(nn.Conv2d(a, b, 4, 2, 1), nn.LeakyReLU(_SLOPE, inplace=True))
        for a, b in pairwise([3, *reversed(channels)])
    ]


class Discriminator(nn.Module):
    def __init__(self, label_sizes: Sequence[int], code_dim: int, channels: Sequence[int]) -> None:
        super().__init__()
        self.label_sizes = tuple(label_sizes)
        self.trunk = nn.Sequential(*_down_blocks(channels), nn.Flatten())
        self.head = nn.Linear(16 * channels[0], 1 + sum(label_sizes) + code_dim)

    def forward(self, images: Tensor, labels: Tensor, code: Tensor) -> Tensor:
        return self.score(self.head(self.trunk(images)), labels, code)

    def score(self, seen: Tensor, labels: Tensor, code: Tensor) -> Tensor:
        """`seen` is the head's output, so one look can be scored against several conditions."""
        condition = [one_hot(labels, self.label_sizes), code / max(code.shape[1], 1) ** 0.5]
        return seen[:, 0] + (seen[:, 1:] * torch.cat(condition, 1)).sum(1)


class Encoder(nn.Module):
    """Images and their conditions to the mean and log variance of the noise. For training only."""

    def __init__(self, noise_dim: int, label_sizes: Sequence[int], code_dim: int) -> None:
        super().__init__()
        self.label_sizes = tuple(label_sizes)
        self.trunk = nn.Sequential(
            *_down_blocks((128, 64, 32, 16)), nn.Flatten(), nn.BatchNorm1d(16 * 128)
        )
        self.head = nn.Sequential(
            nn.Linear(16 * 128 + sum(label_sizes) + code_dim, 256),
            nn.LeakyReLU(_SLOPE),
            nn.Linear(256, 2 * noise_dim),
        )

    def forward(self, images: Tensor, labels: Tensor, code: Tensor) -> tuple[Tensor, Tensor]:
        features = self.trunk(F.adaptive_avg_pool2d(images, 64))
        hidden = torch.cat([features, 3 * one_hot(labels, self.label_sizes), code], dim=1)
        mean, log_variance = self.head(hidden).chunk(2, dim=1)
        return mean, log_variance


def conditioner(conditioning: Conditioning) -> nn.Module:
    """A sentence's embedding, or a picture of `SOURCE_SIDE`, to a code like the prior's noise."""
    layers: list[nn.Module]
    if conditioning.vector_dim:
        inputs = conditioning.vector_dim
        layers = [nn.BatchNorm1d(inputs, affine=False), nn.Dropout(0.4), nn.Linear(inputs, 256)]
    else:
        layers = [*_down_blocks((128, 64, 32)), nn.Flatten(), nn.Linear(16 * 128, 256)]
    return nn.Sequential(
        *layers,
        nn.LeakyReLU(_SLOPE),
        nn.Linear(256, conditioning.code_dim),
        nn.BatchNorm1d(conditioning.code_dim, affine=False),
    )
