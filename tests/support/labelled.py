"""A tiny model with random weights, whose one attribute has any values and shows plainly."""

import torch

from pbig.models.folder import read_folder
from pbig.models.manifest import Manifest
from pbig.models.weights import build, write_folder


def labelled(path, name, values):
    manifest = Manifest(
        name=path.name,
        architecture={"kind": "dcgan", "generator_channels": [8, 8, 3]},
        noise_dim=2,
        image_size=16,
        attributes=[{"name": name, "values": values}],
    )
    torch.manual_seed(0)
    write_folder(path, manifest, build(manifest, path), "")
    return read_folder(path)
