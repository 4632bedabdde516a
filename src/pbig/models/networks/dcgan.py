"""DCGANs in the layout of PyTorch's example, at any depth and width, with one label or none.

The architecture is that of Radford, Metz and Chintala (2016).
"""

from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pbig.models.manifest import DcganArchitecture


class Generator(nn.Module):
    def __init__(self, noise_dim: int, classes: int, architecture: DcganArchitecture) -> None:
        super().__init__()
        channels, embedded = architecture.generator_channels, architecture.label_embedding
        self._classes, self._joins = classes, architecture.label_joins
        self.label = nn.Embedding(classes, embedded) if embedded else None
        inputs = noise_dim + (0 if self._joins == "times" else embedded or classes)
        layers: list[nn.Module] = [nn.ConvTranspose2d(inputs, channels[0], 4, bias=False)]
        for inputs, outputs in pairwise(channels):
            up = nn.ConvTranspose2d(inputs, outputs, 4, 2, 1, bias=False)
            layers += [nn.BatchNorm2d(inputs), nn.ReLU(inplace=True), up]
        self.main = nn.Sequential(*layers, nn.Tanh())

    def forward(self, noise: Tensor, labels: Tensor) -> Tensor:
        if self._classes:
            label = (
                self.label(labels[:, 0]) if self.label else F.one_hot(labels[:, 0], self._classes)
            )
            parts = [label, noise] if self._joins == "before" else [noise, label]
            noise = noise * label if self._joins == "times" else torch.cat(parts, 1)
        images: Tensor = self.main(noise[:, :, None, None])
        return images


class Discriminator(nn.Module):
    """Gives the logit, with no sigmoid."""

    def __init__(self, classes: int, architecture: DcganArchitecture) -> None:
        super().__init__()
        channels, self._takes = (
            architecture.discriminator_channels,
            architecture.discriminator_labels,
        )
        assert channels
        self._classes = classes
        if self._takes == "embedding":
            self.label = nn.Embedding(classes, 4 ** (len(channels) + 1))
        layers: list[nn.Module] = []
        for inputs, outputs in pairwise(reversed(channels)):
            norm = [nn.BatchNorm2d(outputs)] if layers else []
            layers += [nn.Conv2d(inputs, outputs, 4, 2, 1, bias=False), *norm, nn.LeakyReLU(0.2)]
        self.main = nn.Sequential(*layers, nn.Conv2d(channels[0], 1, 4, bias=False))

    def forward(self, images: Tensor, labels: Tensor, code: Tensor) -> Tensor:
        size = images.shape[2:]
        if self._takes == "embedding":
            images = torch.cat([images, self.label(labels).unflatten(2, size)], 1)
        elif self._takes == "planes":
            planes = F.one_hot(labels[:, 0], self._classes)[:, :, None, None]
            images = torch.cat([images, planes.expand(-1, -1, *size)], 1)
        logits: Tensor = self.main(images).flatten()
        return logits
