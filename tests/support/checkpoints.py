"""Checkpoints in other people's layouts, with weights that follow from their names alone."""

import json
import zlib

import numpy as np
import torch

from tests.support.processes import CHECKOUT


def filled(shapes):
    state = {}
    for name, shape in shapes.items():
        values = np.random.default_rng(zlib.crc32(name.encode())).uniform(-1, 1, shape)
        if name.endswith("running_var"):
            values = 1 + values / 2
        elif name.endswith(".kernel"):
            values = np.outer([1, 3, 3, 1], [1, 3, 3, 1]) / (
                64 if "conv2.0" in name or "skip" in name else 16
            )
        elif name.startswith("style."):
            values *= 100
        elif len(shape) > 1 and any(
            part in name for part in ("_net", "img_code", "joint", "logits")
        ):
            values *= 3 / np.prod(shape[1:]) ** 0.5
        state[name] = torch.tensor(values, dtype=torch.float32)
    return state


def reference(name):
    """The state dicts, and what the authors' own code gave with them for `inputs`."""
    recorded = json.loads((CHECKOUT / "tests/data" / f"{name}.json").read_bytes())
    return filled(recorded["generator"]), filled(recorded["discriminator"]), recorded


def inputs(size):
    return torch.linspace(0, 40, size).sin()[None]


def glimpse(images):
    """A few pixels from all over a picture."""
    return images.flatten()[:: images.numel() // 23].tolist()
