"""Finds the parts of a model's pictures: the regions whose cells vary together.

Cells are compared by linear centred kernel alignment (Kornblith et al., 2019), and joined by
average linkage. A region is connected, except that a cell may join its mirror image, as ears do.
"""

from itertools import combinations, groupby

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray

from pbig.models.perception.features import PART_TERMS, Maps
from pbig.search.parts import Box, Part, Parts

_SIDE, _PARTS, _SAMPLES = 4, 4, 512
_ROWS, _COLUMNS = ("top", "", "bottom"), ("left", "", "right")

_Cells = list[tuple[int, int]]  # Rows and columns


def find_parts(samples: Maps) -> Parts:
    alignment = _alignment(samples)
    regions = [[(row, column)] for row in range(_SIDE) for column in range(_SIDE)]

    def affinity(pair: tuple[_Cells, _Cells]) -> float:
        """Dividing by the joint size keeps one region from taking most of the picture."""
        first, second = pair
        mean = np.mean([alignment[a + b] for a in first for b in second])
        return float(mean / (len(first) + len(second)) ** 0.5)

    while len(regions) > _PARTS:
        first, second = max((p for p in combinations(regions, 2) if _touch(*p)), key=affinity)
        regions.remove(second)
        first += second
    parts: dict[str, Part] = {}
    for region in regions:
        name = _name(region)
        name += f" ({len(parts) + 1})" * (name in parts)
        parts[name] = Part(name=name, boxes=_boxes(region))
    return tuple(parts.values())


def _alignment(samples: Maps) -> NDArray[np.float32]:
    """How alike two cells find the same pairs of pictures: [row, column, row, column]."""
    kernels = []
    for layer, share, averaged in PART_TERMS:
        if not averaged:
            cells = F.adaptive_avg_pool2d(samples[layer][:_SAMPLES], _SIDE).flatten(2)
            cells = (cells - cells.mean(0)).permute(2, 0, 1)
            kernels.append(share * cells @ cells.mT / cells.square().sum().clamp_min(1e-12))
    kernel = torch.stack(kernels).sum(0)
    kernel.diagonal(dim1=1, dim2=2).zero_()
    unit = F.normalize(kernel.flatten(1))
    return (unit @ unit.T).view([_SIDE] * 4).numpy(force=True)


def _touch(first: _Cells, second: _Cells) -> bool:
    return any(
        abs(y - v) + abs(x - u) == 1 or (y, x) == (v, _SIDE - 1 - u)
        for y, x in first
        for v, u in second
    )


def _name(region: _Cells) -> str:
    """Says where the region lies, such as "top left", "middle" or "sides"."""
    row, column = (np.mean(region, 0) + 0.5) / _SIDE
    down, across = _ROWS[int(row * len(_ROWS))], _COLUMNS[int(column * len(_COLUMNS))]
    if not across and sum(x in (0, _SIDE - 1) for _, x in region) > 0.7 * len(region):
        across = "sides"
    return f"{down} {across}".strip() or "middle"


def _boxes(region: _Cells) -> tuple[Box, ...]:
    """One box for each run of cells down a column."""
    boxes = []
    for column in range(_SIDE):
        for inside, run in groupby(range(_SIDE), lambda row: (row, column) in region):  # noqa: B023
            if inside:
                rows = list(run)
                boxes.append(
                    (column / _SIDE, rows[0] / _SIDE, (column + 1) / _SIDE, (rows[-1] + 1) / _SIDE)
                )
    return tuple(boxes)
