"""The strategy's written-out gradients, beside autograd's of the formulas in its docs."""

import math

import numpy as np
import pytest
import torch

from pbig.search.embedding import Embedding
from pbig.search.parts import Part
from pbig.search.questions import CLOSEST, ClosestPart, Observation
from pbig.search.space import Attribute, SearchSpace
from pbig.search.strategies.ideal_point.geometry import Geometry
from pbig.search.strategies.ideal_point.history import History
from pbig.search.strategies.ideal_point.particles import Prior
from pbig.search.strategies.ideal_point.posterior import Posterior
from pbig.search.strategies.ideal_point.settings import IdealPointSettings

TOP = Part(name="top", boxes=((0, 0, 1, 0.5),))
SETTINGS = IdealPointSettings(drift=0.05, noise=0.3, neither=0.8)
NOISE, SIZES = 5, [4, 3]


def prior_and_embedding(kind):
    space = SearchSpace(
        prior=kind, noise_dim=NOISE, attributes=[Attribute(name="a", values=[*"xy"])]
    )
    draw = torch.Generator().manual_seed(0)
    layers = [
        (0.3 * torch.randn(rows, columns, generator=draw), 0.1 * torch.randn(rows, generator=draw))
        for rows, columns in [(8, 7), (8, 8), (9, 8)]
    ]
    embedding = Embedding(layers, SIZES, torch.tensor([0.7, 0.3]), (TOP,))
    return Prior(SETTINGS, space, Geometry(SETTINGS, space, embedding)), embedding


def squared_distances(geometry, embedding, pictures, targets, leanings, part):
    """[pictures, targets]"""

    def perceive(latents):
        *features, remainders = embedding(latents).split([*SIZES, 2], 1)
        return [*features, latents * torch.tensor(geometry._scale)], [
            *remainders.T,
            0 * latents[:, 0],
        ]

    weights = (SETTINGS.weight_spread * leanings[:, :3]).exp()
    weights = weights / (weights @ torch.tensor(geometry._shares))[:, None]
    b = SETTINGS.remainder_weight * (0.6 * leanings[:, 3]).exp()
    aspects = zip(
        geometry.masks[part][-3:], weights.T, *perceive(pictures), *perceive(targets), strict=True
    )
    return sum(
        share
        * w
        * ((f[:, None] - g).square().sum(2) + b * (r[:, None] ** 2 + s**2) + SETTINGS.floor)
        for share, w, f, r, g, s in aspects
    )


def chance(told, separation, distances, traits, verdicts, trust):
    part = told.question.asked_part is not None
    noise = math.log(SETTINGS.noise) + 0.7 * traits[0] + part * (math.log(1.1) + 0.6 * traits[1])
    lapse = (-2.5 + 0.9 * traits[2] + part * 1.2 * traits[3]).sigmoid()
    slope = ((2 * noise).exp() + (trust * SETTINGS.noise_growth) ** 2 * separation) ** -0.5
    chances = dict(enumerate((-slope * distances).softmax(0)))
    tie, spread = 0.06 * (0.7 * traits[4]).exp(), distances.amax(0) - distances.amin(0)
    past = distances.amin(0) - math.log(SETTINGS.neither) - 0.2 * traits[5]
    first = {
        "equal": ((tie - spread) * slope).sigmoid() - ((-tie - spread) * slope).sigmoid(),
        "neither": (past / 0.05).sigmoid(),
    }
    for verdict in verdicts:
        chances = {key: p * (1 - first[verdict]) for key, p in chances.items()}
        chances[verdict] = first[verdict]
    heeded = told.weight * (1 - lapse)
    return heeded * chances[told.choice] + (1 - heeded) / len(chances)


@pytest.mark.parametrize("kind", ["normal", "uniform"])
@pytest.mark.parametrize("verdicts", [(), ("equal",), ("neither",), ("equal", "neither")])
def test_the_log_likelihood_and_its_gradient(kind, verdicts):
    (prior, embedding), rng = prior_and_embedding(kind), np.random.default_rng(0)
    posterior, observations = Posterior(prior, rng), []
    for i, choice in enumerate([0, *verdicts, 1, 2]):
        question = ClosestPart(part=TOP) if i % 2 else CLOSEST
        latents = prior.space.sample(3 + i % 3, rng)
        observations.append(Observation.of(latents, choice, 1 - i / 10, None, question))
        posterior.weigh(observations[-1], rng)
    position, labels, _ = prior.draw(20, rng)
    _, found, gradient = posterior._evaluate(History(posterior._answers), position, labels)

    point = torch.tensor(position, requires_grad=True)
    noise, leanings, traits = point.split([NOISE, 4, 6], 1)
    noise = noise if kind == "normal" else (noise / 2**0.5).erf()
    targets, gains = torch.cat([noise, torch.tensor(labels)], 1), []
    for told, kept in zip(observations, posterior._answers[::-1], strict=True):
        pictures, part = torch.tensor(told.latents), told.question.asked_part
        squares = squared_distances(prior.geometry, embedding, pictures, targets, leanings, part)
        p = chance(
            told, kept.separation, squares.log() / 2, traits.T, verdicts, prior.geometry.trust
        )
        gains.append(p / math.exp(kept.log_predicted))
    # The present target began with the first answer, or by a change of mind with a later one.
    ways = [math.prod(gains[i:]) * (SETTINGS.drift if i else 1) for i in range(len(gains))]
    (expected := sum(ways).log()).sum().backward()
    np.testing.assert_allclose(found, expected.detach(), atol=1e-4)
    np.testing.assert_allclose(gradient(), point.grad, atol=1e-4)
    assert gradient().dtype == np.float32


def test_the_gradient_that_the_estimate_descends():
    (prior, embedding), rng = prior_and_embedding("normal"), np.random.default_rng(0)
    geometry, latents, target = prior.geometry, *(prior.space.sample(n, rng) for n in (3, 1))
    leanings = rng.standard_normal((1, 4), np.float32)
    usual, _ = geometry.preferences(target, 0 * leanings)
    preference = geometry.with_leanings(usual, leanings[0])[0] * geometry.masks[None]
    found, gradient = geometry.squared_distances(latents, preference)
    point, others = torch.tensor(latents, requires_grad=True), map(torch.tensor, (target, leanings))
    (expected := squared_distances(geometry, embedding, point, *others, None)).sum().backward()
    np.testing.assert_allclose(found, expected.detach()[:, 0], atol=1e-5)
    np.testing.assert_allclose(gradient(), point.grad, atol=1e-5)
