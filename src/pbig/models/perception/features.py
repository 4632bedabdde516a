"""The aspects in which pictures can look alike, as plain features of their pixels.

No simulated person's network takes part, so a benchmark's judge stays a stranger to the search.
"""

from dataclasses import dataclass
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from pbig.models.images import Pixels
from pbig.models.pretrained import IMAGENET, hub_weights
from pbig.models.state_dicts import load_strictly, read_state_dict

_SIDE = 64


@dataclass(frozen=True)
class Aspect:
    size: int  # How many principal components are kept.
    share: float  # How much it is expected to matter to a person.


ASPECTS = {
    "lightness": Aspect(16, 0.06),
    "colour": Aspect(16, 0.06),
    "contrast": Aspect(16, 0.10),
    "colour contrast": Aspect(12, 0.12),
    "shape": Aspect(64, 0.34),
    "texture": Aspect(16, 0.12),
    "content": Aspect(20, 0.20),
}


class PerceptualFeatures:
    """`weights` replaces the model hub's copy of ResNet-18."""

    def __init__(self, weights: Path | None, device: torch.device) -> None:
        from torchvision.models import resnet18  # It takes seconds to import.

        path = weights or hub_weights("timm/resnet18.tv_in1k", "PBIG_EMBEDDING_WEIGHTS")
        net = resnet18().eval()
        load_strictly(net, read_state_dict(path, "conv1.weight"), f"{path} isn't a ResNet-18")
        net.to(device, memory_format=torch.channels_last)
        self._early = torch.nn.Sequential(net.conv1, net.bn1, net.relu, net.maxpool, net.layer1)
        self._late = torch.nn.Sequential(net.layer2, net.layer3, net.layer4)
        self._device = device

    @torch.no_grad()
    def __call__(self, pixels: Pixels) -> list[Tensor]:
        """One [n, features] matrix for each of `ASPECTS`."""
        images = torch.tensor(pixels, device=self._device).permute(0, 3, 1, 2) / 255
        images = F.interpolate(images, _SIDE, mode="bilinear", antialias=True)
        lightness = images.mean(1, keepdim=True)
        colour = images - lightness
        mean, deviation = IMAGENET.to(self._device)
        early = self._early((images - mean) / deviation)
        aspects = [
            F.adaptive_avg_pool2d(lightness, 8),
            F.adaptive_avg_pool2d(colour, 8),
            _contrast(lightness),
            _contrast(colour),
            F.adaptive_avg_pool2d(early, 8),
            early.square().mean((2, 3)).sqrt(),
            self._late(early).mean((2, 3)),
        ]
        return [aspect.flatten(1) for aspect in aspects]


def _contrast(images: Tensor) -> Tensor:
    """How sharply each area changes, down and across, at two scales."""
    energies = [
        F.adaptive_avg_pool2d(F.avg_pool2d(images, k).diff(dim=axis).square().sum(1, True), 4) / k
        for k in (1, 2)
        for axis in (2, 3)
    ]
    return torch.cat(energies, 1).sqrt()
