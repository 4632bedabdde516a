"""The parts of a model's pictures that a search can ask about, such as a face's hair."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator, Field, TypeAdapter, ValidationError

from pbig.errors import InvalidInputError
from pbig.schema import Spec
from pbig.search.learned import LearnedArtifact

MOST_PARTS = 8
PARTS_TENSOR = "parts"  # An embedding's file holds its parts in this tensor, as JSON.

_Share = Annotated[float, Field(ge=0, le=1)]
_Corners = tuple[_Share, _Share, _Share, _Share]


def _has_area(box: _Corners) -> _Corners:
    if box[0] >= box[2] or box[1] >= box[3]:
        raise ValueError("a box is [x0, y0, x1, y1], with x0 < x1 and y0 < y1")
    return box


# x0, y0, x1 and y1, in shares of the picture's side from its top left.
Box = Annotated[_Corners, AfterValidator(_has_area)]
WHOLE: Box = (0, 0, 1, 1)


def _readable(name: str) -> str:
    if name != name.strip() or not name.isprintable():
        raise ValueError("a name is one line of text, with no space at either end")
    return name


class Part(Spec):
    """A region of every picture. Its name completes "Look only at the …"."""

    name: Annotated[str, Field(min_length=1, max_length=40), AfterValidator(_readable)]
    boxes: tuple[Box, ...] = Field(min_length=1, max_length=16)

    def coverage(self, side: int) -> NDArray[np.float32]:
        """The share of each cell of a square grid, row by row, that lies inside the boxes.

        Boxes may overlap, so their edges first cut the picture into tiles that are in or out.
        """
        boxes, cells = np.array(self.boxes), np.linspace(0, 1, side + 1)[:, None]
        spanned, overlaps = [], []
        for axis in (1, 0):
            edges = np.unique(boxes[:, axis::2])
            low, high = edges[:-1], edges[1:]
            spanned.append((boxes[:, [axis]] <= low) & (high <= boxes[:, [axis + 2]]))
            overlaps.append(side * (high.clip(None, cells[1:]) - low.clip(cells[:-1])).clip(0))
        inside = spanned[0].T @ spanned[1]  # [tile rows, tile columns]
        return np.asarray(overlaps[0] @ inside @ overlaps[1].T, np.float32).ravel()


def _distinct(parts: tuple[Part, ...]) -> tuple[Part, ...]:
    if len({part.name for part in parts}) < len(parts):
        raise ValueError("two parts have the same name")
    return parts


Parts = Annotated[tuple[Part, ...], Field(max_length=MOST_PARTS), AfterValidator(_distinct)]
PARTS: TypeAdapter[Parts] = TypeAdapter(Parts)


def find_part(parts: Sequence[Part], name: object) -> Part:
    for part in parts:
        if part.name == name:
            return part
    names = ", ".join(part.name for part in parts) or "none"
    raise InvalidInputError(f"unknown part {name!r:.80}; this search has: {names}")


@lru_cache(32)
def parts_of(artifact: LearnedArtifact | None) -> Parts:
    """The parts that an embedding was learned with. Any other artifact has none."""
    from safetensors import SafetensorError  # The orchestrator has only the types above.
    from safetensors.numpy import load

    if artifact is None or artifact.kind != "embedding":
        return ()
    try:
        stored = load(artifact.file).get(PARTS_TENSOR)
        return () if stored is None else PARTS.validate_json(stored.tobytes())
    except (SafetensorError, ValidationError) as error:
        raise InvalidInputError(f"this file is no embedding: {error}") from error
