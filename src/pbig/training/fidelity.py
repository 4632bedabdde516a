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
# Real pictures are copies if they are nearer than these shares of the spread or of their length.
_COPY_SPREAD, _COPY_LENGTH = 0.02, 1e-4
_LARGEST_SHARE = 10


@dataclass(frozen=True)
class Fidelity:
    """A model's figures in ResNet-18's last features at 64×64.

    They aren't Inception's, so this is no FID.
    """

    count: int
    frechet: float
    # These are None if the real pictures are all copies of one.
    spread: float | None  # The samples' distance from their mean, as a share of the real pictures'.
    gap: float | None  # Likewise, from each to its nearest neighbour. A few far modes keep spread.

    @property
    def collapsed(self) -> bool:
        if self.spread is None or self.gap is None:
            return False
        return self.spread < _COLLAPSED_SPREAD or self.gap < _COLLAPSED_GAP

    def __str__(self) -> str:
        text = (
            f"Fréchet distance {self.frechet:.1f}, over {self.count:,} pictures in ResNet-18's "
            "features (not FID). "
        )
        if self.spread is None or self.gap is None:
            return f"{text}Diversity wasn't measured, since the data's pictures are all alike."
        text += (
            f"The samples have {_share(self.spread)} the data's spread, and "
            f"{_share(self.gap)} its distance between neighbours."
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
    frechet, originals = frechet_distance(a, b), _originals(a)
    if originals.sum() < 2:
        return Fidelity(len(a), frechet, None, None)
    # Gaps shrink as a set grows, so the samples lose as many rows as the real pictures do.
    gap = _gap(b[originals]) / _gap(a[originals])
    return Fidelity(len(a), frechet, float(_spread(b) / _spread(a)), float(gap))


def frechet_distance(a: Tensor, b: Tensor) -> float:
    """Between Gaussians fitted to two sets of rows: |μa - μb|² + tr(A + B - 2 (AB)^½)."""
    first, second = ((x - x.mean(0)) / (len(x) - 1) ** 0.5 for x in (a, b))
    roots = [torch.linalg.qr(x, mode="r").R for x in (first, second)]
    overlap = torch.linalg.svdvals(roots[0] @ roots[1].T).sum()
    shift = (a.mean(0) - b.mean(0)).square().sum()
    return float(shift + first.square().sum() + second.square().sum() - 2 * overlap)


def _share(share: float) -> str:
    return f"{share:.0%} of" if share <= _LARGEST_SHARE else f"over {_LARGEST_SHARE} times"


def _originals(rows: Tensor) -> Tensor:
    """Which rows are no copy of an earlier one."""
    near = max(_COPY_SPREAD * _spread(rows), _COPY_LENGTH * rows.norm(dim=1).mean())
    return ~(torch.cdist(rows, rows) <= near).tril(-1).any(1)


def _spread(rows: Tensor) -> Tensor:
    return rows.var(0).sum().sqrt()


def _gap(rows: Tensor) -> Tensor:
    return torch.cdist(rows, rows).fill_diagonal_(torch.inf).amin(1).mean()
