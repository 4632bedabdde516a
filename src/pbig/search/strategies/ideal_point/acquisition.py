"""Chooses what to show: pictures that mirror each other about the estimate.

What the two have in common cancels in the answer, and with it much of the embedding's error.
Among such pairs, the one shown has the greatest expected information gain (Lindley, 1956).
"""

import numpy as np
import torch
from torch import Tensor

from pbig.search.space import Latents
from pbig.search.strategies.ideal_point.expected_distance import ExpectedDistance, stride
from pbig.search.strategies.ideal_point.response_model import ResponseModel, information
from pbig.search.strategies.ideal_point.settings import IdealPointSettings
from pbig.search.tensors import to_tensor

_SLIDER_SAMPLES = 128
_CLOSING_ANSWERS, _USUAL_TIE = 25, 0.04


class Acquisition:
    def __init__(
        self, settings: IdealPointSettings, distance: ExpectedDistance, rng: np.random.Generator
    ) -> None:
        self._settings, self._distance, self._rng = settings, distance, rng
        self._space = distance.space

    def mirrored(
        self, estimate: Latents, choices: int, responses: ResponseModel, answers: int
    ) -> Latents:
        """The most informative pair, and for a gallery further pairs that ask other things."""
        distance = self._distance
        # A gallery needs less reach to get past "equal", and nearer pictures compare more truly.
        # It stays wide at first, and for a person who sees little difference.
        closing = (2 / choices) ** (0.5 * min(answers / _CLOSING_ANSWERS, 1))
        pairs = self._pairs(estimate, choices, min(closing * max(responses.tie / _USUAL_TIE, 1), 1))
        rows = distance.geometry.design_rows(to_tensor(pairs).flatten(0, 1))
        rows = rows.unflatten(0, (-1, 2))
        margins, slopes = distance.margins(rows)
        lead, noise = margins[:, 0] - margins[:, 1], distance.geometry.noise(rows)
        doubts = (slopes[:, 0] - slopes[:, 1]) @ distance.belief.root
        favour = torch.ones_like(lead)

        # Among many pictures, some two nearly always differ by more than the band for "equal".
        tie, levels = responses.tie * (2 / choices) ** 2, margins.mean(1)
        chosen: list[int] = []
        for _ in range(-(-choices // 2)):
            doubt = doubts.square().sum(1)
            worth = favour * information(
                lead, doubt, responses.noise * noise, tie, responses.lapse_rate
            )
            worth[chosen] = -1
            best = int(worth.argmax())
            if not chosen:  # A picture that is plainly nearer or farther than the rest asks little.
                favour = favour * (-4 * (levels - levels[best]).square() / doubt[best]).exp()
            chosen.append(best)
            asked = torch.nn.functional.normalize(doubts[best], dim=0)
            doubts = doubts - (doubts @ asked).outer(asked)
        return pairs[chosen].reshape(-1, self._space.dim)[:choices]

    def probe(self, estimate: Latents, choices: int) -> Latents:
        """The estimate among random pictures. If the search has learned anything, it wins."""
        space = self._space
        others = space.sample(choices - 1, self._rng)
        others[:, : space.noise_dim] *= self._settings.shortest
        return np.concatenate([estimate[None], self._distance.project(others)])

    def explore(self, choices: int) -> Latents:
        """Thompson samples (1933) of the whole prior, for a person to whom nothing looks close."""
        distance = self._distance
        samples = self._space.project(self._space.sample(2 * self._settings.candidates, self._rng))
        rows = distance.geometry.design_rows(to_tensor(samples))
        preferences = distance.belief.mean + 2 * distance.belief.deviations(choices, self._rng)
        chosen: list[int] = []
        for row in preferences @ rows.T:
            row[chosen] = torch.inf
            chosen.append(int(row.argmin()))
        return samples[chosen]

    def uncertain_directions(self, estimate: Latents, count: int) -> Latents:
        """The principal moves from the estimate among those that the belief allows."""
        deviations = self._distance.belief.deviations(_SLIDER_SAMPLES, self._rng)
        axes = torch.linalg.svd(self._moves(estimate, deviations), full_matrices=False).Vh
        count = min(count, self._space.noise_dim)
        return (self._settings.slider_reach * stride(axes[:count], self._space)).numpy(force=True)

    def _pairs(self, estimate: Latents, choices: int, scale: float) -> Latents:
        """[candidates, 2, dim]: toward a target that the belief allows, and away from it."""
        settings, space, distance = self._settings, self._space, self._distance
        count = settings.candidates * (1 if choices == 2 else 2)
        deviations = distance.belief.deviations(count, self._rng)
        least, most = settings.reach
        reach = least * (most / least) ** self._rng.random((count, 1)) * scale
        moves = reach.astype(np.float32) * self._moves(estimate, deviations).numpy(force=True)
        pairs = np.stack([estimate + moves, estimate - moves], 1)
        if space.attributes:
            preferences = distance.belief.mean + torch.stack([deviations, -deviations], 1)
            wanted = distance.geometry.targets(preferences).numpy(force=True)
            for _, block in space.blocks():
                asked = self._rng.random(len(pairs)) < settings.attribute_switch
                pairs[asked, :, block] = wanted[asked, :, block]
        return distance.project(pairs.reshape(-1, space.dim)).reshape(pairs.shape)

    def _moves(self, estimate: Latents, deviations: Tensor) -> Tensor:
        """A blend of where each deviation puts the target, and of its steepest way there."""
        geometry, space = self._distance.geometry, self._space
        steepest = stride(-geometry.slopes(to_tensor(estimate), deviations), space)
        straight = stride(geometry.targets(deviations), space)
        return stride(straight.lerp(steepest, self._settings.steepest_share), space)
