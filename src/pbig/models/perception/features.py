"""What shows in a picture, as maps of features: plain ones of its pixels, and ResNet-18's.

The layers and their shares follow how well each predicts real people's answers, which
`benchmarks/human_answers.py` measures. No simulated person's network takes part, so a benchmark's
judge stays a stranger to the search.
"""

from pathlib import Path
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from pbig.models.images import Pixels
from pbig.models.pretrained import IMAGENET, hub_weights
from pbig.models.state_dicts import load_strictly, read_state_dict

_SIDE, _FINEST = 64, 8

# For each layer, [pictures, channels, side, side].
Maps = dict[str, Tensor]


class Term(NamedTuple):
    """One term of a squared distance: a layer compared place by place, or by its average."""

    layer: str
    share: float
    averaged: bool = False


# The terms of the whole picture's distance, grouped into aspects that people may weigh differently.
# The real answers are about shape and material, so they leave the shares of colour to judgement.
ASPECTS = {
    "colour": (
        Term("lightness", 0.04),
        Term("colour", 0.08),
        Term("contrast", 0.04),
        Term("colour contrast", 0.06),
    ),
    "shape": (Term("stage 1", 0.08), Term("stage 2", 0.18)),
    "content": (Term("stage 3", 0.28), Term("stage 4", 0.08)),
    "texture": (Term("stage 2", 0.04, averaged=True), Term("stage 3", 0.12, averaged=True)),
}
# Stage 4 sees the whole picture from every place, so it has no say about a part.
PART_TERMS = tuple(term for terms in ASPECTS.values() for term in terms if term.layer != "stage 4")


class PerceptualFeatures:
    """`weights` replaces the model hub's copy of ResNet-18."""

    def __init__(self, weights: Path | None, device: torch.device) -> None:
        from torchvision.models import resnet18  # It takes seconds to import.

        path = weights or hub_weights("timm/resnet18.tv_in1k", "PBIG_EMBEDDING_WEIGHTS")
        net = resnet18().eval()
        load_strictly(net, read_state_dict(path, "conv1.weight"), f"{path} isn't a ResNet-18")
        net.to(device, memory_format=torch.channels_last)
        self._stem = torch.nn.Sequential(net.conv1, net.bn1, net.relu, net.maxpool)
        self._stages = (net.layer1, net.layer2, net.layer3, net.layer4)
        self._device = device

    @torch.no_grad()
    def __call__(self, pixels: Pixels) -> Maps:
        images = torch.tensor(pixels, device=self._device).permute(0, 3, 1, 2) / 255
        images = F.interpolate(images, _SIDE, mode="bilinear", antialias=True)
        lightness = images.mean(1, keepdim=True)
        colour = images - lightness
        maps = {
            "lightness": F.adaptive_avg_pool2d(lightness, 2 * _FINEST),
            "colour": F.adaptive_avg_pool2d(colour, 2 * _FINEST),
            "contrast": _contrast(lightness),
            "colour contrast": _contrast(colour),
        }
        mean, deviation = IMAGENET.to(self._device)
        x = self._stem((images - mean) / deviation)
        for number, stage in enumerate(self._stages, 1):
            x = stage(x)
            maps[f"stage {number}"] = F.adaptive_avg_pool2d(x, min(x.shape[-1], _FINEST))
        return maps


def _contrast(images: Tensor) -> Tensor:
    """How sharply each area changes, down and across, at two scales."""
    energies = [
        F.adaptive_avg_pool2d(F.avg_pool2d(images, k).diff(dim=axis).square().sum(1, True), _FINEST)
        / k
        for k in (1, 2)
        for axis in (2, 3)
    ]
    return torch.cat(energies, 1).sqrt()
