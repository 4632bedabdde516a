"""Reduces a region's features to a few numbers that keep the distances between pictures.

This is randomised principal component analysis (Halko, Martinsson and Tropp, 2011).
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from pbig.models.perception.features import Maps, Term
from pbig.search.parts import WHOLE, Box, Part

_LEAST_SPREAD = 1e-4


class Components:
    """Some terms' principal components inside some boxes, fitted to the `samples`.

    Two random pictures have a squared distance of 1, which the terms divide by their shares.
    """

    def __init__(
        self, samples: Maps, terms: Sequence[Term], size: int, boxes: Sequence[Box] = (WHOLE,)
    ) -> None:
        self._terms, region = terms, Part(name="region", boxes=tuple(boxes))
        self._covered = {
            layer: torch.from_numpy(region.coverage(maps.shape[-1])).to(maps.device)
            for layer, maps in samples.items()
        }
        features = self._features(samples)
        spreads = [float(2 * term.var(0).sum()) ** 0.5 for term in features]
        # A term that never varies, such as the colour of grey pictures, has no share.
        shares = [t.share * (s > _LEAST_SPREAD) for t, s in zip(terms, spreads, strict=True)]
        self.varies = any(shares)
        self._scales = [
            share and (share / sum(shares)) ** 0.5 / spread
            for share, spread in zip(shares, spreads, strict=True)
        ]
        joined = self._joined(features)
        self._mean = joined.mean(0)
        with torch.random.fork_rng([]):
            torch.manual_seed(0)
            axes = torch.svd_lowrank((joined - self._mean).cpu(), size + 16, niter=2)[2]
        self._axes = axes[:, :size].to(joined.device)

    def __call__(self, maps: Maps) -> tuple[Tensor, Tensor]:
        """The components [n, size], and the squared length of what they leave out [n]."""
        centred = self._joined(self._features(maps)).sub_(self._mean)
        components = centred @ self._axes
        return components, (centred.square().sum(1) - components.square().sum(1)).clamp_min(0)

    def _features(self, maps: Maps) -> list[Tensor]:
        features = []
        for layer, _, averaged in self._terms:
            places, covered = maps[layer].permute(0, 2, 3, 1).flatten(1, 2), self._covered[layer]
            if averaged:
                features.append(covered / covered.sum() @ places)
            else:
                inside = covered > 0
                features.append((places[:, inside] * covered[inside, None].sqrt()).flatten(1))
        return features

    def _joined(self, features: Sequence[Tensor]) -> Tensor:
        return torch.cat([x * scale for x, scale in zip(features, self._scales, strict=True)], 1)
