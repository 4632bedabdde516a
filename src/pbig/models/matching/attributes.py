"""Reads a model's attributes from a picture, with a classifier fitted to the model's own samples.

It is ridge regression on the labels (Rifkin et al., 2003), over thin lines and local histograms
of colour. The samples are bent, blurred and relit at random, so that what it learns carries over
to photos (domain randomisation; Tobin et al., 2017).
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from pbig.models.matching.filters import SIDE, blurred, colours, halved, lines, resized
from pbig.models.matching.subject import Subject
from pbig.search.space import Latents, SearchSpace

_COPIES, _PALETTE, _RIDGE = 3, 24, 1.2
_UNEXPLAINED = 0.3  # The most of an attribute's variance that lines may leave, to be used alone


class AttributeClassifier:
    def __init__(
        self, samples: Tensor, latents: Latents, space: SearchSpace, subject: Subject
    ) -> None:
        generator = torch.Generator().manual_seed(0)
        self._inside = halved(subject.inside)
        seen = []
        for part in samples.split(32) * _COPIES:
            pictures, masks = _disturbed(part, subject, generator)
            seen.append((lines(pictures), colours(pictures), halved(masks)))
        structure, colour, masks = (torch.cat(parts) for parts in zip(*seen, strict=True))
        picks = torch.multinomial(masks.flatten() + 1e-6, 4000, True, generator=generator)
        self._palette, self._spread = _k_means(colour.movedim(1, -1).reshape(-1, 3)[picks])
        parts = zip(structure.split(32), colour.split(32), masks.split(32), strict=True)
        features = torch.cat([self._features(*part) for part in parts])
        self._mean = features.mean(0)
        targets = torch.from_numpy(latents - latents.mean(0)).repeat(_COPIES, 1)
        targets[:, : space.width] = 0
        self._weights = _fit(features - self._mean, structure[0].numel(), targets, space)

    def __call__(self, picture: Tensor, mask: Tensor) -> Tensor:
        """Scores [dim] in a latent's layout. A clear value leads its rivals by about 1."""
        features = self._features(lines(picture), colours(picture), mask)
        return (features[0] - self._mean) @ self._weights

    def _features(self, structure: Tensor, colour: Tensor, masks: Tensor) -> Tensor:
        palette = self._palette / self._spread
        nearness = F.conv2d(colour, palette[..., None, None], (palette * self._palette).sum(1) / -2)
        shares = (nearness - nearness.amax(1, keepdim=True)).clamp_min(-30).softmax(1)
        histograms = (F.avg_pool2d(shares * masks, 4) + 0.01).sqrt()
        return torch.cat([(structure * self._inside).flatten(1), histograms.flatten(1)], 1)


def _fit(features: Tensor, lined: int, targets: Tensor, space: SearchSpace) -> Tensor:
    """Weights [features, dim]. The first `lined` features are lines, and the rest colours.

    Lines are the less changed by lighting, so an attribute that they tell is read from them alone.
    """
    kinds = [features[:, :lined], features[:, lined:]]
    scaled = [kind / (kind.square().sum(1).mean() + 1e-6) for kind in kinds]
    kernel = kinds[0] @ scaled[0].T + _RIDGE * torch.eye(len(features))
    inverse = torch.cholesky_inverse(torch.linalg.cholesky(kernel))
    alone = inverse @ targets
    left_out_errors = alone / inverse.diagonal()[:, None]
    together = torch.linalg.solve(kernel + kinds[1] @ scaled[1].T, targets)
    weights: Tensor = torch.cat([kind.T @ together for kind in scaled])
    for _, block in space.blocks():
        unexplained = left_out_errors[:, block].square().sum()
        if unexplained < _UNEXPLAINED * targets[:, block].square().sum():
            weights[:lined, block], weights[lined:, block] = scaled[0].T @ alone[:, block], 0
    return weights


def _k_means(points: Tensor) -> tuple[Tensor, Tensor]:
    """The centres, and the mean squared distance to the nearest of them."""
    centres = points[:_PALETTE]
    for _ in range(8):
        members = F.one_hot(torch.cdist(points, centres).argmin(1), _PALETTE).float()
        centres = (members.T @ points + centres) / (members.sum(0)[:, None] + 1)
    return centres, torch.cdist(points, centres).amin(1).square().mean() + 1e-4


def _disturbed(
    images: Tensor, subject: Subject, generator: torch.Generator
) -> tuple[Tensor, Tensor]:
    """Pictures as they might be in photos, from untouched to much changed, and their masks."""

    def field(cells: int, channels: int = 1) -> Tensor:
        noise = torch.randn(len(images), channels, cells, cells, generator=generator)
        return resized(noise) if 1 < cells < SIDE else noise

    amount = torch.rand(len(images), 1, 1, 1, generator=generator)
    grid = F.affine_grid(torch.eye(2, 3)[None], [1, 1, SIDE, SIDE], False)
    grid = grid + (0.07 * amount * field(6, 2)).movedim(1, -1)
    images, masks = F.grid_sample(
        torch.cat([images, subject.drawn(images)], 1),
        grid,
        padding_mode="border",
        align_corners=False,
    ).split(3, 1)
    images = (0.3 * field(3, 3) + 0.4 * field(1)).lerp(images, masks)
    images = images.lerp(blurred(images, 2), amount * (2 * field(4)).sigmoid())
    images = images.lerp(images.mean(1, keepdim=True), 0.4 * amount * field(1).abs())
    shading = 0.25 * field(4) + 0.12 * field(12) + 0.018 * field(SIDE)
    light = 0.04 * field(1, 3) - 0.12 * field(1).abs()
    missed = amount * (3 * field(3)).sigmoid() * (1 - subject.inside)
    return (images + 1) * (amount * (shading + light)).exp() - 1, masks * (1 - missed)
