"""Where a model draws its subject, and how to frame any picture in the same way.

The backdrop is the usual colour of the samples' borders. Framing is template matching by
normalised cross-correlation (Lewis, 1995), over a grid of zooms and shifts that gets finer.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from pbig.models.matching.filters import SIDE, blurred, colours, edges, halved, resized
from pbig.models.matching.segmentation import Segmenter

# A pixel is the backdrop up to the first difference from it, and the subject from the second.
_BACKDROP, _SUBJECT = 0.08, 0.22
_PLAIN_SHARE = 0.6  # Of the samples' borders
_USUAL = 0.8  # The share of samples that have their subject in the core
# The search for a framing: steps either way, and their size in log zoom and in half sides.
_FRAMINGS = ((2, 0.07, 0.055), (1, 0.035, 0.027), (1, 0.017, 0.014))
_FRAMING_COST, _NEAREST = (2.5, 5.0, 5.0), 8


class Subject:
    """The subject of a model without a plain backdrop: the whole picture, and its middle most.

    `inside` [1, 1, side, side] weighs the places where structure is the subject's own.
    """

    draws_lighting = True  # Whole scenes come with their shadows, and cut-outs are evenly lit.

    def __init__(self) -> None:
        bell = (-torch.linspace(-1, 1, SIDE).square()).exp()
        self.inside = (1 + bell.outer(bell)[None, None]) / 2

    def drawn(self, images: Tensor) -> Tensor:
        """How much of each pixel of the model's own pictures is subject: [n, 1, side, side]."""
        return self.inside.expand(len(images), -1, -1, -1)

    def find(self, picture: Tensor) -> tuple[Tensor, Tensor]:
        """Any picture, framed as the model would, and its subject's mask at half the size."""
        return resized(picture), halved(self.inside)


class SubjectOnBackdrop(Subject):
    draws_lighting = False

    def __init__(self, samples: Tensor, backdrop: Tensor, core: Tensor) -> None:
        """`core` is the mask of where most samples have their subject."""
        self._backdrop, self._core = backdrop, core
        self.inside = blurred(_shrunk(core, 1), 1)
        self._places = (self.inside.flatten() > 0.5).nonzero()[:, 0]
        self._layouts = torch.cat([self._layout(edges(part)) for part in samples.split(32)])
        self._segment = Segmenter(colours(samples), halved(self.drawn(samples)), _middle(core))

    def drawn(self, images: Tensor) -> Tensor:
        return torch.maximum(_unlike(images, self._backdrop), self._core)

    def find(self, picture: Tensor) -> tuple[Tensor, Tensor]:
        large = resized(picture, 2 * SIDE)  # At the small size, a shift's blur would hide lines.
        framed = halved(_reframed(blurred(large), self._framing(halved(large))[None]))
        return framed, self._segment(colours(framed))

    def _layout(self, structure: Tensor) -> Tensor:
        values = structure.flatten(2)[..., self._places]
        return F.normalize((values - values.mean(2, keepdim=True)).flatten(1))

    def _framing(self, picture: Tensor) -> Tensor:
        """The zoom and shift at which the picture's edges correlate best with some samples'."""
        structure, best = edges(picture), torch.zeros(3)
        for count, zoom, shift in _FRAMINGS:
            steps = torch.arange(-count, count + 1.0)
            tried = best + torch.cartesian_prod(steps, steps, steps) * torch.tensor(
                [zoom, shift, shift]
            )
            likeness = self._layout(_reframed(structure, tried)) @ self._layouts.T
            nearest = likeness.topk(min(_NEAREST, len(self._layouts))).values.mean(1)
            best = tried[(nearest - tried.square() @ torch.tensor(_FRAMING_COST)).argmax()]
        return best


def learn_subject(samples: Tensor) -> Subject:
    rows, columns = samples[:, :, [0, -1]], samples.mT[:, :, [0, -1]]
    borders = torch.cat([rows, columns], 2)
    backdrop = borders.transpose(0, 1).flatten(1).median(1).values[:, None, None]
    if 1 - _unlike(borders, backdrop).mean() < _PLAIN_SHARE:
        return Subject()
    share = blurred(_unlike(samples, backdrop).mean(0, keepdim=True), 1)
    # Closing its holes keeps the whites of eyes from counting as a white backdrop.
    core = _shrunk(_grown((share > _USUAL * share.max()).float(), 3), 3)
    if _middle(core).max() <= 0.5:  # The samples have too small a place in common to go by.
        return Subject()
    return SubjectOnBackdrop(samples, backdrop, core)


def _middle(core: Tensor) -> Tensor:
    """The part of the core that is subject in any framed picture, at half the size."""
    return halved(blurred(_shrunk(core, 4), 1.5))


def _unlike(images: Tensor, backdrop: Tensor) -> Tensor:
    difference = (images - backdrop).abs().amax(1, keepdim=True)
    return ((difference - _BACKDROP) / (_SUBJECT - _BACKDROP)).clamp(0, 1)


def _grown(mask: Tensor, pixels: int) -> Tensor:
    return F.max_pool2d(F.pad(mask, (pixels,) * 4), 2 * pixels + 1, 1)


def _shrunk(mask: Tensor, pixels: int) -> Tensor:
    return -_grown(-mask, pixels)


def _reframed(picture: Tensor, framings: Tensor) -> Tensor:
    """One picture in each framing [n, 3]: the log of a zoom, and shifts across and down."""
    zooms = framings[:, 0, None, None].exp() * torch.eye(2)
    pictures = picture.expand(len(framings), -1, -1, -1)
    grid = F.affine_grid(torch.cat([zooms, framings[:, 1:, None]], 2), list(pictures.shape), False)
    return F.grid_sample(pictures, grid, padding_mode="border", align_corners=False)
