"""A judge that costs little on a CPU: MobileNetV2 (Sandler et al., 2018).

Its maps are taken at the same resolutions as VGG's, after a block's depthwise convolution.
"""

from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from pbig.errors import InvalidInputError
from pbig.models.pretrained import IMAGENET, hub_weights
from pbig.models.state_dicts import StateDict, read_state_dict

# The blocks and the stride of each stage after the first, as far as the judge looks.
_STAGES = ((2, 2), (3, 2), (4, 2), (3, 1))
_EPSILON = 1e-5


class _Convolution:
    """A convolution with its batch norm folded in."""

    def __init__(self, state: StateDict, name: str, norm: str, stride: int = 1) -> None:
        gain = state[f"{norm}.weight"] / (state[f"{norm}.running_var"] + _EPSILON).sqrt()
        weight = state[f"{name}.weight"] * gain[:, None, None, None]
        self._weight, self._stride = weight.contiguous(memory_format=torch.channels_last), stride
        self._bias = state[f"{norm}.bias"] - gain * state[f"{norm}.running_mean"]

    def __call__(self, x: Tensor) -> Tensor:
        _, inputs, side, _ = self._weight.shape
        return F.conv2d(
            x, self._weight, self._bias, self._stride, side // 2, 1, len(x[0]) // inputs
        )


class MobileNet:
    """Reads weights in timm's layout."""

    def __init__(self, weights: Path | None, device: torch.device) -> None:
        path = weights or hub_weights("timm/mobilenetv2_100.ra_in1k", "PBIG_JUDGE_WEIGHTS")
        stored = read_state_dict(path, "conv_stem.weight")
        state = {name: tensor.to(device, torch.float32) for name, tensor in stored.items()}
        self._mean, self._deviation = IMAGENET.to(device)

        def block(name: str, strides: dict[str, int]) -> list[_Convolution]:
            return [
                _Convolution(state, f"{name}.conv_{kind}", f"{name}.bn{number}", stride)
                for number, (kind, stride) in enumerate(strides.items(), 1)
            ]

        try:
            stem = _Convolution(state, "conv_stem", "bn1", 2)
            self._stages = [[[stem, *block("blocks.0.0", {"dw": 1, "pw": 1})]]] + [
                [
                    block(f"blocks.{stage}.{i}", {"pw": 1, "dw": 1 if i else stride, "pwl": 1})
                    for i in range(count)
                ]
                for stage, (count, stride) in enumerate(_STAGES, 1)
            ]
        except KeyError as error:
            raise InvalidInputError(f"{path} isn't a MobileNetV2: it has no {error}") from None

    def __call__(self, images: Tensor) -> tuple[list[Tensor], list[Tensor]]:
        """Maps at a 4th and a 16th of the side for content, and at a half and a 4th for style."""
        x, outputs = (images - self._mean) / self._deviation, []
        for stage in self._stages:
            for number, (expand, depthwise, project) in enumerate(stage):
                wide = depthwise(expand(x).clamp_(0, 6)).clamp_(0, 6)
                x = x + project(wide) if number else project(wide)
            outputs.append(wide)
        return [outputs[1], outputs[4]], [outputs[0], outputs[1]]
