"""Draws a model's samples for as long as there is time, and keeps a few features of each."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

import torch
from torch import Tensor

from pbig.errors import InvalidInputError
from pbig.models.model import Model
from pbig.models.perception.components import Components
from pbig.models.perception.features import ASPECTS, PART_TERMS, Maps, PerceptualFeatures
from pbig.models.perception.segmentation import find_parts
from pbig.runtime.progress import Report
from pbig.search.parts import Parts
from pbig.search.space import Latents

FEWEST_SAMPLES = 64
_MOST_PICTURES, _MOST_PIXELS = 32, 32 * 128**2  # In one batch
_LONGEST_BATCH = 0.01  # As a share of the time
_TRIAL = 0.1  # After this share of the time, the pace says how many samples there will be.
_BASIS_SAMPLES, _CHUNK = 2048, 128
# How many principal components are kept.
_SIZES, _PART_SIZE = {"colour": 20, "shape": 32, "content": 36, "texture": 16}, 28
# The parts' share of the whole picture's distance, so that a person can care most about one.
_PARTS_SHARE = 0.25


@dataclass(frozen=True)
class Seen:
    """The samples' features in each aspect: those of the whole picture, then one for each part."""

    latents: Tensor  # [n, dim]
    features: Tensor  # [n, features]
    left_out: Tensor  # [n, aspects]: the squared length of what the features leave out
    sizes: list[int]
    parts: Parts

    @property
    def shares(self) -> Tensor:
        whole = [sum(term.share for term in terms) for terms in ASPECTS.values()]
        parts = [_PARTS_SHARE / len(self.parts)] * len(self.parts)
        shares = [(1 - _PARTS_SHARE) * share for share in whole] + parts
        return torch.tensor(shares, device=self.features.device)

    @property
    def members(self) -> Tensor:
        """Which aspect each feature belongs to: [features, aspects]."""
        members = torch.eye(len(self.sizes)).repeat_interleave(torch.tensor(self.sizes), 0)
        return members.to(self.features.device)

    def rows(self, rows: slice) -> "Seen":
        tensors = self.latents[rows], self.features[rows], self.left_out[rows]
        return Seen(*tensors, self.sizes, self.parts)


def look(
    model: Model, perceive: PerceptualFeatures, latents: Latents, seconds: float, report: Report
) -> tuple[Seen, Seen]:
    """The samples to fit, and the last few, which not even the components are fitted to."""
    batches = _draw(model, perceive, latents, seconds, report)
    first = _gather(batches, _BASIS_SAMPLES)
    count = _count(first) - _held_out(_count(first))
    basis = {layer: maps[:count] for layer, maps in first.items()}
    aspects = [Components(basis, terms, _SIZES[name]) for name, terms in ASPECTS.items()]
    if not any(aspect.varies for aspect in aspects):
        raise InvalidInputError("all of this model's pictures look the same")
    parts = model.parts or find_parts(basis)
    aspects += [Components(basis, PART_TERMS, _PART_SIZE, part.boxes) for part in parts]

    features, left_out = [], []
    for chunk in chain([first], iter(lambda: _gather(batches, _CHUNK), {})):
        kept, rest = zip(*(aspect(chunk) for aspect in aspects), strict=True)
        features.append(torch.cat(kept, 1))
        left_out.append(torch.stack(rest, 1))
    count, sizes = sum(map(len, features)), [x.shape[1] for x in kept]
    drawn = torch.from_numpy(latents[:count]).to(features[0].device)
    seen = Seen(drawn, torch.cat(features), torch.cat(left_out), sizes, parts)
    return seen.rows(slice(-_held_out(count))), seen.rows(slice(-_held_out(count), None))


def _held_out(count: int) -> int:
    return max(round(0.04 * count), min(count // 5, 64))


def _draw(
    model: Model, perceive: PerceptualFeatures, latents: Latents, seconds: float, report: Report
) -> Iterator[Maps]:
    """Batches begin with one picture, and double for as long as they stay small and quick."""
    began, done, size = time.monotonic(), 0, 1
    while done < len(latents) and (spent := time.monotonic() - began) < seconds:
        # The first picture also warms the model up, so it says little about the pace.
        if done > 2 and spent > _TRIAL * seconds and 2 * done * seconds < FEWEST_SAMPLES * spent:
            break
        report(max(done / len(latents), spent / seconds), f"looking at sample {done + 1:,}")
        pixels = model.generate(latents[done : done + size])
        maps, done = perceive(pixels), done + len(pixels)
        is_quick = 2 * (time.monotonic() - began - spent) < _LONGEST_BATCH * seconds
        if is_quick and 2 * size <= min(_MOST_PICTURES, _MOST_PIXELS // pixels.shape[1] ** 2):
            size *= 2
        yield maps
    if done < FEWEST_SAMPLES:
        raise InvalidInputError(
            f"at {(time.monotonic() - began) / done:.2g} s a picture, the time budget doesn't give "
            f"the {FEWEST_SAMPLES} samples that an embedding needs"
        )


def _gather(batches: Iterable[Maps], count: int) -> Maps:
    """The next batches as one, until it has `count` pictures. It is empty when none are left."""
    taken = []
    for batch in batches:
        taken.append(batch)
        if (count := count - _count(batch)) <= 0:
            break
    return {layer: torch.cat([b[layer] for b in taken]) for layer in next(iter(taken), {})}


def _count(maps: Maps) -> int:
    return len(next(iter(maps.values())))
