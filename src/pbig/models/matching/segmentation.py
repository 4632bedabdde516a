"""Tells which pixels of a picture are a subject like those that a model draws.

Each sample proposes an outline, which counts as far as it parts the picture's colours. The result
is refined as in GrabCut (Rother et al., 2004), by refitting the colours of subject and background
in turn. Here colours are kernel densities, and a mean-field update replaces the graph cut.
"""

import torch
from torch import Tensor

from pbig.models.matching.filters import SIDE, blurred

_SIDE = SIDE // 2
_COLOUR_WIDTH, _LEAST_DENSITY = 0.12, 0.004
_REACH, _FAR = 12, 0.02  # A background changes from place to place, so far pixels count little.
_SAME_TONE, _OTHER_TONE = 0.15, 0.35
_LEAST_AREA = 20  # In pixels: a tiny region would explain its own colours too well.
_TEMPERATURE = 8  # Neighbouring pixels aren't independent evidence.
_CHOSEN, _SMOOTHNESS, _ROUNDS = 0.9, 1.5, 2


class Segmenter:
    def __init__(self, colours: Tensor, masks: Tensor, sure: Tensor) -> None:
        """Takes the samples' colours and masks, and a mask of where the subject always is."""
        self._sure, self._masks = sure.flatten(), masks.flatten(1).T
        colours = colours.flatten(2)
        main = colours[..., self._sure > 0.5].median(2, keepdim=True).values
        # A subject has its main tone and the rest, such as skin and hair. As one region, its
        # rest would go with whatever background is nearer to it in colour.
        other = ((colours - main).norm(dim=1).T - _SAME_TONE) / (_OTHER_TONE - _SAME_TONE)
        other = self._masks * other.clamp(0, 1) * (1 - self._sure[:, None])
        self._tones = (self._masks - other, other)
        places = torch.cartesian_prod(*[torch.arange(float(_SIDE))] * 2)
        self._near = _kernel(places, _REACH) + _FAR
        self._background_areas = self._near @ (1 - self._masks) + 1e-6

    def __call__(self, colours: Tensor) -> Tensor:
        """One picture's mask [1, 1, side, side], from its colours."""
        alike, sure = _kernel(colours.flatten(2)[0].T, _COLOUR_WIDTH), self._sure
        alike_nearby = alike * self._near

        def density(weights: Tensor) -> Tensor:
            return (alike_nearby @ weights) / (self._near @ weights + 1e-6) + _LEAST_DENSITY

        prior = self._outline(alike, alike_nearby)
        odds = (prior * (0.8 + 0.2 * sure)).logit(0.002)
        mask, subject, background = prior, sure + prior, (1 - prior) ** 8
        for _ in range(_ROUNDS):
            neighbours = 2 * blurred(mask.view(_SIDE, _SIDE), 1).flatten() - 1
            evidence = (density(subject) / density(background)).log()
            mask = (odds + evidence + _SMOOTHNESS * neighbours).sigmoid()
            subject, background = mask * (sure + prior), (1 - mask) * ((1 - prior) ** 4 + _FAR)
        return torch.maximum(mask, sure).view(1, 1, _SIDE, _SIDE)

    def _outline(self, alike: Tensor, alike_nearby: Tensor) -> Tensor:
        """The samples' masks, averaged by how likely each makes the picture's colours."""
        outside = 1 - self._masks
        likelihoods = outside * (alike_nearby @ outside) / self._background_areas
        for tone in self._tones:
            likelihoods += tone * (alike @ tone) / (tone.sum(0) + _LEAST_AREA)
        evidence = (likelihoods + _LEAST_DENSITY).log().sum(0) / _TEMPERATURE
        weights = (evidence - evidence.max()).clamp_min(-30).softmax(0)
        return self._masks.mean(1).lerp(self._masks @ weights, _CHOSEN)


def _kernel(points: Tensor, width: float) -> Tensor:
    return (torch.cdist(points, points).square() / (-2 * width**2)).clamp_min(-30).exp()
