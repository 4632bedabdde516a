"""Chooses what to show: pictures that mirror each other about the estimate.

What the two have in common cancels in the answer, and with it much of the embedding's error.
"""

import numpy as np
import torch
from torch import Tensor

from pbig.search.ideal_point.care import Care, information
from pbig.search.ideal_point.outlook import Outlook, stride
from pbig.search.settings import IdealPointSettings
from pbig.search.space import Latents
from pbig.search.tensors import to_tensor

_SLIDER_SAMPLES = 128
_CLOSING_ANSWERS, _USUAL_TIE = 25, 0.04


class Queries:
    def __init__(
        self, settings: IdealPointSettings, outlook: Outlook, rng: np.random.Generator
    ) -> None:
        self._settings, self._outlook, self._rng = settings, outlook, rng
        self._space = outlook.space

    def mirrored(self, estimate: Latents, choices: int, care: Care, answers: int) -> Latents:
        """The most informative pair, and for a gallery further pairs that ask other things."""
        outlook = self._outlook
        # A gallery needs less reach to get past "equal", and nearer pictures compare more truly.
        # It stays wide at first, and for a person who sees little difference.
        closing = (2 / choices) ** (0.5 * min(answers / _CLOSING_ANSWERS, 1))
        pairs = self._pairs(estimate, choices, min(closing * max(care.tie / _USUAL_TIE, 1), 1))
        rows = outlook.geometry.describe(to_tensor(pairs).flatten(0, 1))
        rows = rows.unflatten(0, (-1, 2))
        margins, slopes = outlook.margins(rows)
        lead, noise = margins[:, 0] - margins[:, 1], outlook.geometry.noise(rows)
        doubts = (slopes[:, 0] - slopes[:, 1]) @ outlook.belief.root
        favour = torch.ones_like(lead)

        # Among many pictures, some two nearly always differ by more than the band for "equal".
        tie, levels = care.tie * (2 / choices) ** 2, margins.mean(1)
        chosen: list[int] = []
        for _ in range(-(-choices // 2)):
            doubt = doubts.square().sum(1)
            worth = favour * information(lead, doubt, care.noise * noise, tie, care.slips)
            worth[chosen] = -1
            best = int(worth.argmax())
            if not chosen:  # A picture that is plainly nearer or farther than the rest asks little.
                favour = favour * (-4 * (levels - levels[best]).square() / doubt[best]).exp()
            chosen.append(best)
            asked = torch.nn.functional.normalize(doubts[best], dim=0)
            doubts = doubts - (doubts @ asked).outer(asked)
        return pairs[chosen].reshape(-1, self._space.dim)[:choices]

    def check(self, estimate: Latents, choices: int) -> Latents:
        """The estimate among random pictures. If the search has learned anything, it wins."""
        space = self._space
        others = space.sample(choices - 1, self._rng)
        others[:, : space.noise_dim] *= self._settings.shortest
        return np.concatenate([estimate[None], self._outlook.project(others)])

    def afar(self, choices: int) -> Latents:
        """For a person to whom nothing looks close: the likeliest samples of the whole prior."""
        outlook = self._outlook
        samples = self._space.project(self._space.sample(2 * self._settings.candidates, self._rng))
        rows = outlook.geometry.describe(to_tensor(samples))
        tastes = outlook.belief.mean + 2 * outlook.belief.deviations(choices, self._rng)
        chosen: list[int] = []
        for row in tastes @ rows.T:
            row[chosen] = torch.inf
            chosen.append(int(row.argmin()))
        return samples[chosen]

    def uncertain_directions(self, estimate: Latents, count: int) -> Latents:
        """The principal moves from the estimate among those that the belief allows."""
        deviations = self._outlook.belief.deviations(_SLIDER_SAMPLES, self._rng)
        axes = torch.linalg.svd(self._moves(estimate, deviations), full_matrices=False).Vh
        count = min(count, self._space.noise_dim)
        return (self._settings.slider_reach * stride(axes[:count], self._space)).numpy(force=True)

    def _pairs(self, estimate: Latents, choices: int, scale: float) -> Latents:
        """[candidates, 2, dim]: toward a target that the belief allows, and away from it."""
        settings, space, outlook = self._settings, self._space, self._outlook
        count = settings.candidates * (1 if choices == 2 else 2)
        deviations = outlook.belief.deviations(count, self._rng)
        least, most = settings.reach
        reach = least * (most / least) ** self._rng.random((count, 1)) * scale
        moves = reach.astype(np.float32) * self._moves(estimate, deviations).numpy(force=True)
        pairs = np.stack([estimate + moves, estimate - moves], 1)
        if space.attributes:
            tastes = outlook.belief.mean + torch.stack([deviations, -deviations], 1)
            wanted = outlook.geometry.targets(tastes).numpy(force=True)
            for _, block in space.blocks():
                asked = self._rng.random(len(pairs)) < settings.attribute_switch
                pairs[asked, :, block] = wanted[asked, :, block]
        return outlook.project(pairs.reshape(-1, space.dim)).reshape(pairs.shape)

    def _moves(self, estimate: Latents, deviations: Tensor) -> Tensor:
        """A blend of where each deviation puts the target, and of its steepest way there."""
        geometry, space = self._outlook.geometry, self._space
        steepest = stride(-geometry.slopes(to_tensor(estimate), deviations), space)
        straight = stride(geometry.targets(deviations), space)
        return stride(straight.lerp(steepest, self._settings.steepest_share), space)
