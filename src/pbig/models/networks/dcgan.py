"""DCGANs (Radford, Metz and Chintala, 2016) of any layers, with one label or none."""

from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pbig.models.manifest import DcganArchitecture
from pbig.models.networks.foreign import over_white
from pbig.models.networks.layers import (
    Activation,
    BatchNorm,
    Convolution,
    Layer,
    Reshape,
    Upsample,
)

RELU, LEAKY = Activation(function="ReLU"), Activation(function="LeakyReLU", slope=0.2)
TANH, SIGMOID = Activation(function="Tanh"), Activation(function="Sigmoid")


class Generator(nn.Module):
    def __init__(self, noise_dim: int, classes: int, architecture: DcganArchitecture) -> None:
        super().__init__()
        embedded = architecture.label_embedding
        self._classes, self._joins = classes, architecture.label_joins
        self.label = nn.Embedding(classes, embedded) if embedded else None
        inputs = noise_dim + (0 if self._joins == "times" else embedded or classes)
        layers = architecture.generator_layers or _example_generator(
            inputs, architecture.generator_channels
        )
        self.main = nn.Sequential(*map(module_for, layers))

    def forward(self, noise: Tensor, labels: Tensor) -> Tensor:
        if self._classes:
            label = (
                self.label(labels[:, 0]) if self.label else F.one_hot(labels[:, 0], self._classes)
            )
            noise = join(noise, label, self._joins)
        images: Tensor = self.main(noise[:, :, None, None])
        return over_white(images)


class Discriminator(nn.Module):
    """Gives the logit, with no sigmoid."""

    def __init__(self, classes: int, side: int, architecture: DcganArchitecture) -> None:
        super().__init__()
        self._classes, self._takes = classes, architecture.discriminator_labels
        if self._takes == "embedding":
            self.label = nn.Embedding(classes, side**2)
        layers = architecture.discriminator_layers or _example_discriminator(
            architecture.discriminator_channels or ()
        )
        self.main = nn.Sequential(*map(module_for, layers))

    def forward(self, images: Tensor, labels: Tensor, code: Tensor) -> Tensor:
        size = images.shape[2:]
        if self._takes == "embedding":
            images = torch.cat([images, self.label(labels).unflatten(2, size)], 1)
        elif self._takes == "planes":
            planes = F.one_hot(labels[:, 0], self._classes)[:, :, None, None]
            images = torch.cat([images, planes.expand(-1, -1, *size)], 1)
        logits: Tensor = self.main(images).flatten()
        return logits


def join(noise: Tensor, label: Tensor, how: str) -> Tensor:
    parts = [label, noise] if how == "before" else [noise, label]
    return noise * label if how == "times" else torch.cat(parts, 1)


def module_for(layer: Layer) -> nn.Module:
    match layer:
        case Convolution():
            sizes = layer.inputs, layer.outputs, layer.kernel, layer.stride, layer.padding
            if layer.transposed:
                return nn.ConvTranspose2d(*sizes, layer.output_padding, bias=layer.bias)
            return nn.Conv2d(
                *sizes, bias=layer.bias, padding_mode="reflect" if layer.reflects else "zeros"
            )
        case BatchNorm():
            return nn.BatchNorm2d(layer.channels, layer.eps)
        case Upsample():
            return nn.Upsample(scale_factor=2, mode=layer.mode)
        case Reshape():
            return nn.Sequential(nn.Flatten(), nn.Unflatten(1, (-1, layer.side, layer.side)))
        case Activation(function="LeakyReLU"):
            return nn.LeakyReLU(layer.slope)
        case Activation(function="Sigmoid"):
            return _StretchedSigmoid()
        case Activation():
            activation: nn.Module = getattr(nn, layer.function)()
            return activation


class _StretchedSigmoid(nn.Module):
    def forward(self, logits: Tensor) -> Tensor:
        return (logits / 2).tanh()


def _example_generator(inputs: int, channels: tuple[int, ...]) -> list[Layer]:
    layers: list[Layer] = [
        Convolution(transposed=True, inputs=inputs, outputs=channels[0], kernel=4)
    ]
    for inputs, outputs in pairwise(channels):
        layers += [BatchNorm(channels=inputs), RELU, _strided(inputs, outputs, transposed=True)]
    return [*layers, TANH]


def _example_discriminator(channels: tuple[int, ...]) -> list[Layer]:
    layers: list[Layer] = []
    for inputs, outputs in pairwise(reversed(channels)):
        norm = [BatchNorm(channels=outputs)] if layers else []
        layers += [_strided(inputs, outputs, transposed=False), *norm, LEAKY]
    return [*layers, Convolution(inputs=channels[0], outputs=1, kernel=4)]


def _strided(inputs: int, outputs: int, transposed: bool) -> Convolution:
    return Convolution(
        transposed=transposed, inputs=inputs, outputs=outputs, kernel=4, stride=2, padding=1
    )
