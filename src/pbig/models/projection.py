"""Finds a latent whose picture is like a given one."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from pbig.models.images import Pixels
from pbig.models.model import Model
from pbig.search.space import Latents, SearchSpace

_SAMPLES, _STEPS, _RATE = 64, 48, 0.15


def project(model: Model, pixels: Pixels, space: SearchSpace) -> Latents:
    """Descends from the nearest of some samples, within the typical set.

    Open attributes have no gradient, so each value is tried after each third of the descent.
    """
    wanted = torch.tensor(pixels).permute(2, 0, 1)[None] / 127.5 - 1

    def unlikeness(noise: Tensor, latents: Latents) -> Tensor:
        errors = model.draw(noise, torch.from_numpy(space.labels(latents))).cpu() - wanted
        # Coarse scales count as much as fine ones, since the details will never quite match.
        scales = [F.adaptive_avg_pool2d(errors, side).abs().mean((1, 2, 3)) for side in (8, 16, 32)]
        return torch.stack(scales).sum(0)

    @torch.no_grad()
    def nearest(latents: Latents) -> Latents:
        scores = unlikeness(torch.tensor(latents[:, : space.noise_dim]), latents)
        return latents[[int(scores.argmin())]]

    latent = nearest(space.project(space.sample(_SAMPLES, np.random.default_rng(0))))
    noise = torch.tensor(latent[:, : space.noise_dim], requires_grad=True)
    optimizer = torch.optim.Adam([noise], _RATE * space.deviation)
    for step in range(1, _STEPS + 1):
        optimizer.zero_grad()
        unlikeness(noise, latent).sum().backward()
        optimizer.step()
        latent[:, : space.noise_dim] = noise.detach().numpy()
        latent = space.project(latent)
        noise.data = torch.tensor(latent[:, : space.noise_dim])
        if step % (_STEPS // 3) == 0:
            for attribute in space.open_attributes:
                latent = nearest(space.variants(latent[0], attribute))
    found: Latents = latent[0]
    return found
