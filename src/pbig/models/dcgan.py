"""DCGANs in the layout of PyTorch's example, at any depth and width."""

from collections.abc import Sequence
from itertools import pairwise

from torch import Tensor, nn


class Generator(nn.Module):
    """`channels` runs from the 4×4 map to the image's own."""

    def __init__(self, noise_dim: int, channels: Sequence[int]) -> None:
        super().__init__()
        layers: list[nn.Module] = [nn.ConvTranspose2d(noise_dim, channels[0], 4, bias=False)]
        for inputs, outputs in pairwise(channels):
            up = nn.ConvTranspose2d(inputs, outputs, 4, 2, 1, bias=False)
            layers += [nn.BatchNorm2d(inputs), nn.ReLU(inplace=True), up]
        self.main = nn.Sequential(*layers, nn.Tanh())

    def forward(self, noise: Tensor, labels: Tensor) -> Tensor:
        images: Tensor = self.main(noise[:, :, None, None])
        return images


class Discriminator(nn.Module):
    """`channels` runs from the 4×4 map to the image's own. Gives the logit, with no sigmoid."""

    def __init__(self, channels: Sequence[int]) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for inputs, outputs in pairwise(reversed(channels)):
            norm = [nn.BatchNorm2d(outputs)] if layers else []
            layers += [nn.Conv2d(inputs, outputs, 4, 2, 1, bias=False), *norm, nn.LeakyReLU(0.2)]
        self.main = nn.Sequential(*layers, nn.Conv2d(channels[0], 1, 4, bias=False))

    def forward(self, images: Tensor, labels: Tensor) -> Tensor:
        logits: Tensor = self.main(images).flatten()
        return logits
