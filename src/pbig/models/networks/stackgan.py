"""StackGAN++ (Zhang et al., 2018), with the parameter names of its authors' checkpoints.

Departures: only the last stage draws a picture, and a caption's code is the mean of its
conditioning augmentation, where the original samples.
"""

from collections import OrderedDict

import torch
from torch import Tensor, nn

from pbig.models.manifest import StackGanArchitecture


def _normed(inputs: int, outputs: int, kernel: int = 3) -> list[nn.Module]:
    """A kernel of 4 halves the size."""
    convolution = nn.Conv2d(inputs, outputs, kernel, kernel - 2, 1, bias=False)
    return [convolution, nn.BatchNorm2d(outputs)]


def _gated(inputs: int, outputs: int) -> list[nn.Module]:
    return [*_normed(inputs, 2 * outputs), nn.GLU(1)]


def _doubling(channels: int) -> nn.Module:
    return nn.Sequential(nn.Upsample(scale_factor=2), *_gated(channels, channels // 2))


def _joined(code: Tensor, maps: Tensor) -> Tensor:
    return torch.cat([code[:, :, None, None].expand(-1, -1, *maps.shape[2:]), maps], 1)


class _Residual(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.block = nn.Sequential(*_gated(channels, channels), *_normed(channels, channels))

    def forward(self, maps: Tensor) -> Tensor:
        return maps.add(self.block(maps))


class Generator(nn.Module):
    def __init__(self, noise_dim: int, code_dim: int, architecture: StackGanArchitecture) -> None:
        super().__init__()
        self._split, self._stages = [noise_dim - code_dim, code_dim], architecture.stages
        width = architecture.width
        stem = nn.Linear(noise_dim, 512 * width, bias=False), nn.BatchNorm1d(512 * width), nn.GLU(1)
        first: dict[str, nn.Module] = {"fc": nn.Sequential(*stem, nn.Unflatten(1, (-1, 4, 4)))}
        first |= {f"upsample{i + 1}": _doubling(16 * width >> i) for i in range(4)}
        self.h_net1 = nn.Sequential(OrderedDict(first))
        for stage in range(2, self._stages + 1):
            layers: dict[str, nn.Module] = {
                "jointConv": nn.Sequential(*_gated(width + (code_dim or noise_dim), width)),
                "residual": nn.Sequential(
                    *(_Residual(width) for _ in range(architecture.residual_blocks))
                ),
                "upsample": _doubling(width),
            }
            self.add_module(f"h_net{stage}", nn.Sequential(OrderedDict(layers)))
            width //= 2
        to_image = nn.Sequential(nn.Conv2d(width, 3, 3, padding=1, bias=False), nn.Tanh())
        self.add_module(f"img_net{self._stages}", nn.Sequential(OrderedDict(img=to_image)))

    def forward(self, noise: Tensor, labels: Tensor) -> Tensor:
        free, code = noise.split(self._split, 1)
        maps = self.h_net1(torch.cat([code, free], 1))
        for stage in range(2, self._stages + 1):
            maps = self.get_submodule(f"h_net{stage}")(
                _joined(code if self._split[1] else free, maps)
            )
        images: Tensor = self.get_submodule(f"img_net{self._stages}")(maps)
        return images


class Conditioner(nn.Module):
    def __init__(self, vector_dim: int, code_dim: int) -> None:
        super().__init__()
        self.fc = nn.Linear(vector_dim, 4 * code_dim)

    def forward(self, vectors: Tensor) -> Tensor:
        return nn.functional.glu(self.fc(vectors)).chunk(2, 1)[0]


def _leaky(inputs: int, outputs: int, kernel: int = 3) -> nn.Sequential:
    return nn.Sequential(*_normed(inputs, outputs, kernel), nn.LeakyReLU(0.2))


class Discriminator(nn.Module):
    """The last stage's discriminator. With a code, it adds the conditional and the plain logit."""

    def __init__(self, code_dim: int, architecture: StackGanArchitecture) -> None:
        super().__init__()
        width, extra = architecture.discriminator_width, architecture.stages - 1
        assert width
        first = nn.Sequential(nn.Conv2d(3, width, 4, 2, 1, bias=False), nn.LeakyReLU(0.2))
        for i in range(3):
            first.extend(_leaky(width << i, 2 * width << i, 4))
        trunk, top = {"img_code_s16": first}, 8 * width
        for i in range(extra):
            trunk[f"img_code_s{32 << i}"] = _leaky(top << i, 2 * top << i, 4)
        for i in range(extra):
            trunk[f"img_code_s{16 << extra}_{i + 1}"] = _leaky(
                top << extra - i, top << extra - i - 1
            )
        self._trunk = list(trunk)
        for name, layers in trunk.items():
            self.add_module(name, layers)
        self.logits = nn.Sequential(nn.Conv2d(top, 1, 4))
        if code_dim:
            self.jointConv = _leaky(top + code_dim, top)
            self.uncond_logits = nn.Sequential(nn.Conv2d(top, 1, 4))

    def forward(self, images: Tensor, labels: Tensor, code: Tensor) -> Tensor:
        for name in self._trunk:
            images = self.get_submodule(name)(images)
        if code.shape[1]:
            logits = self.logits(self.jointConv(_joined(code, images))) + self.uncond_logits(images)
        else:
            logits = self.logits(images)
        return torch.flatten(logits)
