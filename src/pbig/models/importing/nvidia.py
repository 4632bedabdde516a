"""A generator from one of NVIDIA's StyleGAN pickles, loaded by the user's copy of its code."""

import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from pbig.errors import InvalidInputError
from pbig.models.importing import stylegan2, trusted
from pbig.models.importing.options import ALWAYS, Imported, Options
from pbig.models.networks.foreign import over_white
from pbig.models.outputs import running
from pbig.models.state_dicts import StateDict

_PARTS = {
    "weight": "conv.weight",
    "affine.weight": "conv.modulation.weight",
    "affine.bias": "conv.modulation.bias",
    "noise_strength": "noise.weight",
    "bias": "activate.bias",
}


def is_nvidias(network: Any) -> bool:
    return all(hasattr(network, name) for name in ("mapping", "synthesis", "z_dim", "c_dim"))


@torch.no_grad()
def import_nvidia(network: Any, scratch: Path, options: Options) -> Imported:
    """A StyleGAN2 moves into our own network, if that draws the same. Any other becomes ONNX."""
    options.allow_only("NVIDIA's pickle", *ALWAYS, "truncation", "noise_dim")
    if network.c_dim:
        raise InvalidInputError("it is class-conditional, and only unconditional pickles are taken")
    network = network.eval().float()
    with suppress(InvalidInputError, KeyError, IndexError, ValueError):
        imported = stylegan2.convert(_renamed(network.state_dict()), None, options)
        ours: Any = imported.networks.generator
        noise = torch.randn(
            1, imported.manifest.noise_dim, generator=torch.Generator().manual_seed(0)
        )
        with running():
            theirs = over_white(_InWhitenedW(network, ours.unwhiten)(noise))
        if (ours(noise, None) - theirs).abs().max() < 0.01:
            return replace(imported, origin=f"{imported.origin}, converted from NVIDIA's format")
    with running():
        whitening = stylegan2.unwhitening(
            lambda noise: network.mapping(noise, None)[:, 0], network.z_dim, options, None
        )
    fixed = Options(prior="normal", range="-1,1", noise_dim=whitening.in_features)
    origin = "A StyleGAN in NVIDIA's format, searched in whitened W"
    return trusted.to_onnx(_InWhitenedW(network, whitening, True), scratch, fixed, origin)


class _InWhitenedW(nn.Module):
    def __init__(self, network: Any, unwhiten: nn.Linear, clamped: bool = False) -> None:
        super().__init__()
        self.synthesis, self.unwhiten = network.synthesis, unwhiten
        self._layers, self._clamped = network.num_ws, clamped

    def forward(self, noise: Tensor) -> Tensor:
        styles = self.unwhiten(noise)[:, None].repeat(1, self._layers, 1)
        images: Tensor = self.synthesis(styles, noise_mode="const", force_fp32=True)
        return images.clamp(-1, 1) if self._clamped else images


def _renamed(state: StateDict) -> StateDict:
    """NVIDIA's weights in rosinality's layout."""
    ours = {"input.input": state["synthesis.b4.const"][None], "latent_avg": state["mapping.w_avg"]}
    for name, tensor in state.items():
        if found := re.fullmatch(r"mapping\.fc(\d+)\.(\w+)", name):
            ours[f"style.{int(found[1]) + 1}.{found[2]}"] = tensor
        elif found := re.fullmatch(r"synthesis\.b(\d+)\.(conv0|conv1|torgb)\.(.+)", name):
            level, layer, part = int(found[1]).bit_length() - 3, found[2], found[3]
            index = 2 * level - (layer == "conv0")
            if layer == "torgb":
                prefix = f"to_rgbs.{level - 1}" if level else "to_rgb1"
            else:
                prefix = f"convs.{index - 1}" if index else "conv1"
            if part == "noise_const":
                ours[f"noises.noise_{index}"] = tensor[None, None]
            elif (layer, part) == ("torgb", "bias"):
                ours[f"{prefix}.bias"] = tensor[None, :, None, None]
            elif part in _PARTS:
                grown = part in ("weight", "noise_strength")
                ours[f"{prefix}.{_PARTS[part]}"] = tensor[None] if grown else tensor
    return ours
