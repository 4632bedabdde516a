"""Chooses what to show, and what to ask about it.

A query is built greedily for the most mutual information between its answer and the target
(Lindley, 1956). Since the person is noisy, that favours pictures that are plainly different.
"""

from collections import Counter
from collections.abc import Mapping
from itertools import combinations

import numpy as np
import torch
from torch import Tensor

from pbig.search.parts import Part
from pbig.search.questions import CLOSEST, ClosestPart
from pbig.search.space import Latents
from pbig.search.strategies.ideal_point.geometry import log_distances
from pbig.search.strategies.ideal_point.posterior import Posterior
from pbig.search.strategy import ScoredQuery, Turn
from pbig.search.tensors import to_tensor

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
    rows = geometry.design_rows(to_tensor(latents))
    masks = torch.stack([geometry.masks[region] for region in regions])
    # With each particle's own person, queries would be spent on learning what the person weighs.
    preferences = posterior.prior.as_one_person(posterior.particles)
    # [regions, candidates, particles]
    distances = log_distances(masks[:, None] * rows, preferences)
    kinds, each = [int(region is not None) for region in regions], torch.arange(len(regions))
    variance = people.variance[kinds] + posterior.says_equal * people.tie.square() / 4
    slopes = people.slopes(variance[:, None], geometry.separation(rows[pairs], masks).T[:, :, None])

    first, second = (distances.index_select(1, side) for side in pairs.T)
    worth, best = pair_information((second - first) * slopes).max(1)
    chosen = pairs[best]
    if turn.choices > 2:
        logits = (distances.amin(1, keepdim=True) - distances) * slopes[each, best, None]
        logits = logits.clamp_min(_LEAST_LOGIT)
        for _ in range(turn.choices):
            chosen = chosen[:, 1 - turn.choices :]
            information = gallery_information(logits[each[:, None], chosen], logits)
            worth, best = information.scatter(1, chosen, -1).max(1)
            chosen = torch.cat([chosen, best[:, None]], 1)

    # A lapse costs an answer twice: it says nothing, and it casts doubt on the others.
    heeded = (1 - people.lapse_rate.mean(1))[kinds].square()
    worth = worth * heeded * torch.tensor(list(answerable.values()))
    part = regions[index := int(worth.argmax())]
    question = ClosestPart(part=part) if part else CLOSEST
    return ScoredQuery(latents[chosen[index].tolist()], float(worth[index]), question)


def probe(posterior: Posterior, estimate: Latents, turn: Turn) -> ScoredQuery:
    """The estimate among random pictures. It wins unless the person has changed their mind."""
    space, shortest = posterior.prior.space, posterior.prior.settings.shortest
    others = space.sample(turn.choices - 1, turn.rng)
    others[:, : space.noise_dim] *= shortest
    return ScoredQuery(np.concatenate([estimate[None], space.project(others, shortest)]))


def pair_information(leads: Tensor) -> Tensor:
    """Each particle's log odds for the first picture [..., particles], to nats [...]."""

    def entropy(chances: Tensor) -> Tensor:
        return -(chances * chances.log() + (1 - chances) * (1 - chances).log())

    chances = leads.sigmoid() * (2 * _SURE - 1) + (1 - _SURE)
    return entropy(chances.mean(-1)) - entropy(chances).mean(-1)


def gallery_information(shown: Tensor, candidates: Tensor) -> Tensor:
    """The nats in a choice among the `shown` pictures and one more, for each candidate.

    Both hold logits [regions, pictures, particles]. The result is [regions, candidates].
    """
    strengths, added = shown.exp(), candidates.exp()
    total = strengths.sum(1, keepdim=True) + added
    share = total.reciprocal()
    chances = torch.cat([share @ strengths.mT, (share * added).sum(2, keepdim=True)], 2)
    expected_logit = share * (strengths * shown).sum(1, keepdim=True).addcmul(added, candidates)
    entropy: Tensor = torch.special.entr(chances / share.shape[2]).sum(2)
    return entropy - (total.log() - expected_logit).mean(2)


def _candidates(
    posterior: Posterior, estimate: Latents, rng: np.random.Generator
) -> tuple[Latents, Tensor]:
    """Latents to choose from, and the indices of some pairs of them [pairs, 2].

    A pair is a particle and its mirror image about the mean, or the estimate with two likely sets
    of attributes. What its pictures share cancels in the answer, and so does the embedding's error
    about that.
    """
    settings, space, targets = posterior.prior.settings, posterior.prior.space, posterior.targets
    count, (least, most), noise = settings.candidates, settings.reach, slice(space.noise_dim)
    mirrored = np.resize(rng.permutation(targets), (2 * count, space.dim))
    mean, reach = targets[:, noise].mean(0), least * (most / least) ** rng.random((count, 1))
    moves = posterior.prior.geometry.trust * reach * (mirrored[:count, noise] - mean)
    mirrored[:, noise] = mean + np.concatenate([moves, -moves])

    common = Counter(map(tuple, targets[:, space.width :].tolist())).most_common(_VARIANTS)
    variants = estimate[None].repeat(len(common), 0)
    variants[:, space.width :] = [attributes for attributes, _ in common]
    latents = np.concatenate([space.project(mirrored, settings.shortest), variants])
    pairs = [(i, count + i) for i in range(count)]
    pairs += combinations(range(len(mirrored), len(latents)), 2)
    return latents, torch.tensor(pairs)
