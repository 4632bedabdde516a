"""A model's own samples and what is learned from them, kept for as long as the model is loaded."""

import time
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from pbig.models.folder_model import FolderModel
from pbig.models.matching.appearance import Appearance, appearance
from pbig.models.matching.attributes import AttributeClassifier
from pbig.models.matching.filters import halved, resized
from pbig.models.matching.subject import learn_subject
from pbig.search.space import Latents

_COUNT, _BATCH = 384, 4
_LUMA = (0.299, 0.587, 0.114)


class Samples:
    def __init__(
        self, model: FolderModel, latents: Latents, images: Tensor, seconds: float
    ) -> None:
        self.latents, self.seconds = latents, seconds  # What each took to draw.
        # A full set's pictures aren't needed again.
        self.images = images if len(images) < _COUNT else None
        self.subject = learn_subject(images)
        parts = zip(*(self.appearance(part) for part in images.split(32)), strict=True)
        self.appearances = Appearance(*(torch.cat(part) for part in parts))
        self._grey = bool(self.appearances.colours[:, 1:].abs().max() < 0.02)
        self._classifier = None
        if model.space.attributes:
            self._classifier = AttributeClassifier(images, latents, model.space, self.subject)

    def appearance(self, drawn: Tensor) -> Appearance:
        """How pictures that the model drew look."""
        return appearance(drawn, halved(self.subject.drawn(drawn)))

    def read(self, picture: Tensor) -> tuple[Appearance, Tensor]:
        """How the subject of any picture looks, and its attributes' scores [dim]."""
        if self._grey:
            luma = (picture * torch.tensor(_LUMA)[:, None, None]).sum(1, keepdim=True)
            picture = luma.expand_as(picture)
        picture, mask = self.subject.find(picture)
        scores = torch.zeros(self.latents.shape[1])
        if self._classifier:
            scores = self._classifier(picture, mask)
        return appearance(picture, mask), scores


_KEPT: WeakKeyDictionary[FolderModel, Samples] = WeakKeyDictionary()


@torch.no_grad()
def samples_of(model: FolderModel, deadline: float) -> Samples:
    """Draws one batch, and more until `deadline`, by `time.monotonic`. Later calls add the rest."""
    parts = []
    if kept := _KEPT.get(model):
        if kept.images is None:
            return kept
        parts.append(kept.images)
    latents = model.space.project(model.space.sample(_COUNT, np.random.default_rng(0)))
    began, size = time.monotonic(), min(_BATCH, model.batches.pictures)
    first = done = len(kept.latents) if kept else 0
    while True:
        parts.append(draw(model, torch.from_numpy(latents[done : done + size])))
        done, now = done + len(parts[-1]), time.monotonic()
        seconds = (now - began) / (done - first)
        if done == _COUNT or now + size * seconds > deadline:
            break
    _KEPT[model] = samples = Samples(model, latents[:done], torch.cat(parts), seconds)
    return samples


def draw(model: FolderModel, latents: Tensor) -> Tensor:
    """Pictures in colour, at the size that they are compared at. Gradients pass to the noise."""
    drawn = []
    for part in latents.split(model.batches.pictures):
        labels = torch.from_numpy(model.space.labels(part.numpy(force=True)))
        images = model.draw(part[:, : model.space.width], labels)
        drawn.append(resized(images.clamp(-1, 1).contiguous()).cpu())
    return torch.cat(drawn).expand(-1, 3, -1, -1)
