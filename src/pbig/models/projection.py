"""Finds a latent whose picture is like a given one.

This is GAN inversion by gradient descent on the latent (Creswell and Bharath, 2016).
"""

import time

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from pbig.models.folder_model import FolderModel
from pbig.models.images import Pixels
from pbig.models.runner import to_images
from pbig.search.space import Latents, SearchSpace

_SAMPLES, _STEPS, _RATE = 64, 48, 0.15
_PROBES, _PROBE_REACH = 4, 0.3
# A large model on a CPU gets fewer steps, and answers before the caller's deadline.
_SECONDS = 10


def project(model: FolderModel, pixels: Pixels, space: SearchSpace) -> Latents:
    """Descends from the nearest of some samples, within the typical set.

    Open attributes have no gradient, so each value is tried after each third of the descent.
    """
    wanted, rng = to_images(pixels[None]), np.random.default_rng(0)
    began = time.monotonic()

    def unlikeness(latents: Tensor) -> Tensor:
        labels = torch.from_numpy(space.labels(latents.numpy(force=True)))
        errors = model.draw(latents[:, : space.width], labels).cpu() - wanted
        # Coarse scales count as much as fine ones, since the details will never quite match.
        scales = [F.adaptive_avg_pool2d(errors, side).abs().mean((1, 2, 3)) for side in (8, 16, 32)]
        return torch.stack(scales).sum(0)

    @torch.no_grad()
    def nearest(latents: Latents) -> Latents:
        scores = []
        for part in torch.tensor(latents).split(4):
            scores.append(unlikeness(part))
            if time.monotonic() - began > _SECONDS / 3 and len(latents) == _SAMPLES:
                break
        return latents[[int(torch.cat(scores).argmin())]]

    def slope(point: Tensor) -> Tensor:
        """Without gradients, it is estimated from mirrored probes."""
        if model.differentiable:
            return torch.autograd.grad(unlikeness(point).sum(), point)[0]
        moves = torch.from_numpy(rng.standard_normal((_PROBES, space.noise_dim), np.float32))
        moves = F.pad(_PROBE_REACH * space.deviation * moves, (0, space.dim - space.noise_dim))
        ahead, behind = unlikeness(point.detach() + torch.cat([moves, -moves])).chunk(2)
        return (ahead - behind)[None] @ moves

    latent = nearest(space.project(space.sample(_SAMPLES, rng)))
    point = torch.tensor(latent, requires_grad=True)
    optimizer = torch.optim.Adam([point], _RATE * space.deviation)
    for step in range(1, _STEPS + 1):
        if time.monotonic() - began > _SECONDS:
            break
        point.grad = slope(point)
        optimizer.step()
        latent = space.project(point.numpy(force=True))
        if step % (_STEPS // 3) == 0:
            for attribute in space.open_attributes:
                latent = nearest(space.variants(latent[0], attribute))
        point.data = torch.tensor(latent)
    found: Latents = latent[0]
    return found
