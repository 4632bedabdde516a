"""The paper's judge: VGG (Simonyan and Zisserman, 2015)."""

from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from pbig.errors import InvalidInputError
from pbig.models.pretrained import IMAGENET, hub_weights
from pbig.models.state_dicts import read_state_dict

_CONVOLUTIONS = {"vgg16": (2, 2, 3, 3, 3), "vgg19": (2, 2, 4, 4, 4)}


class Vgg:
    """Reads weights in torchvision's layout, which timm shares."""

    def __init__(
        self, name: str, weights: Path | None, device: torch.device, dtype: torch.dtype
    ) -> None:
        path = weights or hub_weights(f"timm/{name}.tv_in1k", "PBIG_JUDGE_WEIGHTS")
        state = read_state_dict(path, "features.0.weight")
        self._mean, self._deviation = IMAGENET.to(device)
        self._dtype = dtype
        self._stages: list[list[tuple[Tensor, Tensor]]] = []
        index = 0
        for count in _CONVOLUTIONS[name]:
            layers = [f"features.{index + 2 * i}" for i in range(count)]
            if missing := [layer for layer in layers if f"{layer}.weight" not in state]:
                raise InvalidInputError(f"{path} isn't a {name}: it has no {missing[0]}.weight")
            self._stages.append(
                [
                    (
                        state[f"{layer}.weight"].to(
                            device, dtype, memory_format=torch.channels_last
                        ),
                        state[f"{layer}.bias"].to(device, dtype),
                    )
                    for layer in layers
                ]
            )
            index += 2 * count + 1

    def __call__(self, images: Tensor) -> tuple[list[Tensor], list[Tensor]]:
        """The last activations of stages 3 and 5 for content, and of 2 and 3 for style."""
        x, outputs = ((images - self._mean) / self._deviation).to(self._dtype), []
        for number, stage in enumerate(self._stages):
            x = F.max_pool2d(x, 2) if number else x
            for weight, bias in stage:
                x = F.conv2d(x, weight, bias, padding=1).relu_()
            outputs.append(x)
        return [outputs[2], outputs[4]], [outputs[1], outputs[2]]
