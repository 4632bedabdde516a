"""Chooses what to show, and what to ask about it.

A query is built greedily for the most mutual information between its answer and the target
(Lindley, 1956). Since the person is noisy, that favours pictures that are plainly different.
"""

from collections import Counter
from collections.abc import Mapping
from itertools import combinations

import numpy as np

from pbig.search.parts import Part
from pbig.search.questions import CLOSEST, ClosestPart
from pbig.search.space import Latents
from pbig.search.strategies.ideal_point.arrays import Floats, Indices, sigmoid
from pbig.search.strategies.ideal_point.geometry import log_distances
from pbig.search.strategies.ideal_point.posterior import Posterior
from pbig.search.strategy import ScoredQuery, Turn

_SURE = 0.98  # No answer is taken to be more certain than this, whatever the pair.
_LEAST_LOGIT = -30
_VARIANTS = 5


def most_informative(
    posterior: Posterior, estimate: Latents, answerable: Mapping[Part | None, float], turn: Turn
) -> ScoredQuery:
    """Builds a query for each region in `answerable`, which has the chance of an answer about it.

    Each starts from its best pair. A gallery grows from that, and then chooses its first two
    pictures again.
    """
    geometry, people, regions = posterior.prior.geometry, posterior.people, list(answerable)
    latents, pairs = _candidates(posterior, estimate, turn.rng)
    rows = geometry.design_rows(latents)
    masks = np.array([geometry.masks[region] for region in regions])
    # With each particle's own person, queries would be spent on learning what the person weighs.
    preferences = posterior.prior.as_one_person(posterior.particles)
    # [regions, candidates, particles]
    distances, _ = log_distances(masks[:, None] * rows, preferences)
    kinds, each = [int(region is not None) for region in regions], np.arange(len(regions))
    variance = people.variance[kinds] + posterior.says_equal * np.square(people.tie) / 4
    separation = geometry.separation(rows[pairs.T], masks)
    slopes = people.slopes(variance[:, None], separation.T[:, :, None])
    # A lapse costs an answer twice: it says nothing, and it casts doubt on the others.
    heeded = np.square(1 - people.lapse_rate.mean(1))[kinds] * list(answerable.values())

    first, second = (distances.take(side, 1) for side in pairs.T)
    information = pair_information((second - first) * slopes)
    best = information.argmax(1)
    chosen = pairs[best]
    if turn.choices > 2:
        gallery = Gallery((distances.min(1, keepdims=True) - distances) * slopes[each, best, None])
        for _ in range(turn.choices):
            chosen = chosen[:, 1 - turn.choices :]
            information = gallery.information(chosen)
            best = information.argmax(1)
            chosen = np.concatenate([chosen, best[:, None]], 1)

    worth = information[each, best] * heeded
    part = regions[index := int(worth.argmax())]
    question = ClosestPart(part=part) if part else CLOSEST
    return ScoredQuery(latents[chosen[index]], float(worth[index]), question)


def probe(posterior: Posterior, estimate: Latents, turn: Turn) -> ScoredQuery:
    """The estimate among random pictures. It wins unless the person has changed their mind."""
    space, shortest = posterior.prior.space, posterior.prior.settings.shortest
    others = space.sample(turn.choices - 1, turn.rng)
    others[:, : space.noise_dim] *= shortest
    return ScoredQuery(np.concatenate([estimate[None], space.project(others, shortest)]))


def pair_information(leads: Floats) -> Floats:
    """Each particle's log odds for the first picture [..., particles], to nats [...]."""

    def entropy(chances: Floats) -> Floats:
        others = 1 - chances
        return -(chances * np.log(chances) + others * np.log(others))

    chances = sigmoid(leads) * (2 * _SURE - 1) + (1 - _SURE)
    each = np.full(leads.shape[-1], 1 / leads.shape[-1], np.float32)
    return entropy(chances @ each) - entropy(chances) @ each


class Gallery:
    """Scores galleries of candidates, given their logits [regions, candidates, particles]."""

    def __init__(self, logits: Floats) -> None:
        logits = np.maximum(logits, _LEAST_LOGIT)
        self._strengths = np.exp(logits)
        self._weighted = self._strengths * logits

    def information(self, shown: Indices) -> Floats:
        """The nats in a choice among the candidates `shown` [regions, pictures] and one more.

        The result is [regions, candidates], and is -1 for those that are shown already.
        """
        added, count = self._strengths, self._strengths.shape[2]
        at = np.arange(len(shown))[:, None], shown
        strengths, weighted = added[at], self._weighted[at].sum(1, keepdims=True)
        total = added + strengths.sum(1, keepdims=True)
        share = 1 / total
        sums = share @ np.concatenate([weighted, strengths], 1).swapaxes(1, 2)
        chances = np.concatenate([sums[..., 1:], _dot(share, added)[..., None]], 2) / count
        # A particle's own entropy is the logarithm of its total, less its expected logit.
        own = (
            np.log(total) @ np.ones(count, np.float32) - sums[..., 0] - _dot(share, self._weighted)
        )
        information: Floats = -_dot(chances, np.log(chances)) - own / count
        information[at] = -1
        return information


def _dot(a: Floats, b: Floats) -> Floats:
    products: Floats = np.einsum("...i,...i", a, b)
    return products


def _candidates(
    posterior: Posterior, estimate: Latents, rng: np.random.Generator
) -> tuple[Latents, Indices]:
    """Latents to choose from, and the indices of some pairs of them [pairs, 2].

    A pair is a particle and its mirror image about the mean, or the estimate with two likely sets
    of attributes. What its pictures share cancels in the answer, and so does the embedding's error
    about that.
    """
    settings, space, targets = posterior.prior.settings, posterior.prior.space, posterior.targets
    count, (least, most), noise = settings.candidates, settings.reach, slice(space.noise_dim)
    mirrored = targets[rng.permutation(len(targets))[np.arange(2 * count) % len(targets)]]
    mean, reach = targets[:, noise].mean(0), least * (most / least) ** rng.random((count, 1))
    moves = posterior.prior.geometry.trust * reach * (mirrored[:count, noise] - mean)
    mirrored[:, noise] = mean + np.concatenate([moves, -moves])

    common = Counter(map(tuple, targets[:, space.width :].tolist())).most_common(_VARIANTS)
    variants = estimate[None].repeat(len(common), 0)
    variants[:, space.width :] = [attributes for attributes, _ in common]
    latents = np.concatenate([space.project(mirrored, settings.shortest), variants])
    pairs = [(i, count + i) for i in range(count)]
    pairs += combinations(range(len(mirrored), len(latents)), 2)
    return latents, np.array(pairs)
