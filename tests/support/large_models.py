"""Model folders as 0.2.0 stored them, with no measurement, whose pictures take memory or time."""

import torch
from safetensors.torch import save_file

from pbig.models.folder import GENERATOR, GENERATOR_CODE, MANIFEST, read_folder
from pbig.models.manifest import Manifest
from pbig.models.weights import build, write_folder

_CLASS = """
import pathlib, time, numpy, torch

class Generator(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("pattern", torch.zeros(4, 192))

    def forward(self, noise):
        {doing}
        return (noise @ self.pattern).tanh().view(-1, 3, 8, 8)
"""


def stylegan2(path, channels, discriminator=None):
    """With random weights. Its side is 2 << len(channels)."""
    architecture = {
        "kind": "stylegan2",
        "style_dim": 8,
        "generator_channels": channels,
        "discriminator_channels": discriminator,
        "truncation": 1,
    }
    side = 2 << len(channels)
    manifest = Manifest(name=path.name, architecture=architecture, noise_dim=8, image_size=side)
    torch.manual_seed(0)
    write_folder(path, manifest, build(manifest, path), "")
    return read_folder(path)


def custom(path, doing):
    """A user's class that runs the line `doing` for each batch."""
    path.mkdir()
    architecture = {
        "kind": "custom",
        "generator": f"{GENERATOR_CODE}:Generator",
        "output_range": "-1,1",
    }
    manifest = Manifest(name=path.name, architecture=architecture, noise_dim=4, image_size=8)
    (path / MANIFEST).write_text(manifest.model_dump_json())
    (path / GENERATOR_CODE).write_text(_CLASS.format(doing=doing))
    pattern = torch.randn(4, 192, generator=torch.Generator().manual_seed(0))
    save_file({"network.pattern": pattern}, path / GENERATOR)
    return read_folder(path)


def offer_unchecked(catalog, folder):
    version = catalog.store(folder)
    catalog.name_release(folder.manifest.name).update(lambda release: release.offering(version))
    return version
