"""Chooses what to show, and what to ask about it.

A query is built greedily for the most mutual information between its answer and the target
(Lindley, 1956). Since the person is noisy, that favours pictures that are plainly different.
"""

from collections.abc import Mapping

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


def most_informative(
    posterior: Posterior, answerable: Mapping[Part | None, float], turn: Turn
) -> ScoredQuery:
    """Builds a query for each region in `answerable`, which has the chance of an answer about it.

    Each starts from its best mirrored pair. A gallery grows from that, and then chooses its first
    two pictures again.
    """
    geometry, people, regions = posterior.prior.geometry, posterior.people, list(answerable)
    latents = _mirrored(posterior, turn.rng)
    pairs, each = len(latents) // 2, torch.arange(len(regions))
    rows = geometry.design_rows(to_tensor(latents))
    masks = torch.stack([geometry.masks[region] for region in regions])
    # With each particle's own person, queries would be spent on learning what the person weighs.
    preferences = posterior.prior.as_one_person(posterior.particles)
    distances = log_distances(
        masks[:, None] * rows, preferences
    )  # [regions, candidates, particles]
    kinds = [int(region is not None) for region in regions]
    variance = people.variance[kinds] + posterior.says_equal * people.tie.square() / 4
    separation = geometry.separation(torch.stack(rows.chunk(2), 1), masks).T
    slopes = people.slopes(variance[:, None], separation[:, :, None])

    worth, best = pair_information((distances[:, pairs:] - distances[:, :pairs]) * slopes).max(1)
    chosen = torch.stack([best, best + pairs], 1)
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


def _mirrored(posterior: Posterior, rng: np.random.Generator) -> Latents:
    """Exaggerated particles, and then their mirror images about the mean.

    What such a pair has in common cancels in the answer, and with it much of the embedding's error.
    """
    settings, space, targets = posterior.prior.settings, posterior.prior.space, posterior.targets
    count, (least, most) = settings.candidates, settings.reach
    latents = np.resize(rng.permutation(targets), (2 * count, space.dim))
    mean = targets[:, : space.noise_dim].mean(0)
    reach = least * (most / least) ** rng.random((count, 1))
    moves = reach * (latents[:count, : space.noise_dim] - mean)
    latents[:, : space.noise_dim] = mean + np.concatenate([moves, -moves])
    return space.project(latents, settings.shortest)
