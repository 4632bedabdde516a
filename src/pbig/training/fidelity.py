"""How like its data set a model's samples are, and whether they have collapsed to a few.

The likeness is the Fréchet distance between Gaussians fitted to features (Heusel et al., 2017).
"""

from collections.abc import Iterable
from dataclasses import dataclass

import torch
from torch import Tensor

from pbig.models.images import Pixels
from pbig.models.perception.features import PerceptualFeatures

_COLLAPSED_SPREAD, _COLLAPSED_GAP = 0.4, 0.25


@dataclass(frozen=True)
class Fidelity:
    """A model's figures in ResNet-18's last features at 64×64.

    They aren't Inception's, so this is no FID.
    """

    count: int
    frechet: float
    spread: float  # The samples' distance from their mean, as a share of the real pictures'.
    gap: float  # Likewise, from each to its nearest neighbour. A few far modes keep the spread.

    @property
    def collapsed(self) -> bool:
        return self.spread < _COLLAPSED_SPREAD or self.gap < _COLLAPSED_GAP

    def __str__(self) -> str:
        text = (
            f"Fréchet distance {self.frechet:.1f}, over {self.count:,} pictures in ResNet-18's "
            f"features (not FID). The samples have {self.spread:.0%} of the data's spread, and "
            f"{self.gap:.0%} of its distance between neighbours."
        )
        warning = " Warning: mode collapse. Train for longer, or on more pictures."
        return text + warning * self.collapsed


def measure_fidelity(
    real: Iterable[Pixels], drawn: Iterable[Pixels], perceive: PerceptualFeatures
) -> Fidelity:
    """Both come in batches, and are equally many."""
    a, b = (
        torch.cat([perceive(batch)["stage 4"].mean((2, 3)) for batch in side]).double().cpu()
        for side in (real, drawn)
    )
    spread, gap = (float((f(b) + 1e-9) / (f(a) + 1e-9)) for f in (_spread, _gap))
    return Fidelity(len(a), frechet_distance(a, b), spread, gap)


def frechet_distance(a: Tensor, b: Tensor) -> float:
    """Between Gaussians fitted to two sets of rows: |μa - μb|² + tr(A + B - 2 (AB)^½)."""
    first, second = ((x - x.mean(0)) / (len(x) - 1) ** 0.5 for x in (a, b))
    roots = [torch.linalg.qr(x, mode="r").R for x in (first, second)]
    overlap = torch.linalg.svdvals(roots[0] @ roots[1].T).sum()
    shift = (a.mean(0) - b.mean(0)).square().sum()
    return float(shift + first.square().sum() + second.square().sum() - 2 * overlap)


def _spread(rows: Tensor) -> Tensor:
    return rows.var(0).sum().sqrt()


def _gap(rows: Tensor) -> Tensor:
    return torch.cdist(rows, rows).fill_diagonal_(torch.inf).amin(1).mean()
