"""The fast mathematics of the ideal-point strategy, each piece beside a naive version."""

import numpy as np
import pytest
import torch

from pbig.models.catalog import BUNDLED
from pbig.search.embedding import decode_embedding, no_embedding
from pbig.search.learned import LearnedArtifact
from pbig.search.questions import Observation
from pbig.search.space import Attribute, SearchSpace
from pbig.search.strategies.ideal_point.acquisition import Gallery, pair_information
from pbig.search.strategies.ideal_point.geometry import Geometry
from pbig.search.strategies.ideal_point.history import History
from pbig.search.strategies.ideal_point.particles import Prior
from pbig.search.strategies.ideal_point.posterior import Posterior
from pbig.search.strategies.ideal_point.settings import IdealPointSettings

SMALL = SearchSpace(prior="normal", noise_dim=2, attributes=[Attribute(name="a", values=[*"xyz"])])


def prior_of(space, **settings):
    settings = IdealPointSettings(**settings)
    return Prior(settings, space, Geometry(settings, space, no_embedding(space.dim)))


def test_the_dot_product_is_the_squared_distance_in_each_region(faces):
    file = (BUNDLED / "faces" / "embedding.safetensors").read_bytes()
    embedding = decode_embedding(LearnedArtifact("embedding", faces.version, file))
    settings = IdealPointSettings(latent_share=1e-9, part_focus=1, remainder_weight=0.5)
    geometry = Geometry(settings, faces.space, embedding)
    latents = faces.space.sample(6, np.random.default_rng(0))
    outputs = embedding(torch.from_numpy(latents))
    *aspects, remainders = outputs.split([*embedding.sizes, len(embedding.sizes)], 1)
    busy = 0.5 * remainders.square()
    naive = torch.stack([torch.cdist(x, x).square() for x in aspects], -1)
    naive += busy[:, None] + busy + settings.floor
    preferences, _ = geometry.preferences(latents, np.zeros((6, geometry.leanings), np.float32))

    def fast(region):
        return torch.tensor(geometry.design_rows(latents) * geometry.masks[region] @ preferences.T)

    torch.testing.assert_close(fast(None), naive @ embedding.shares)
    for index, part in enumerate(embedding.parts, -len(embedding.parts)):
        torch.testing.assert_close(fast(part), naive[..., index])


@pytest.mark.parametrize("pictures", [2, 3, 9])
@pytest.mark.parametrize("verdicts", [(), ("equal",), ("equal", "neither")])
def test_the_chances_of_all_answers_sum_to_one(pictures, verdicts):
    prior, rng = prior_of(SMALL), np.random.default_rng(0)
    particles, latents = prior.draw(50, rng), SMALL.sample(pictures, rng)
    # An earlier, wider query makes the others carry copies.
    told = [Observation.of(latents, choice) for choice in (*range(pictures), *verdicts)]
    history = History([*map(prior.answered, [*told, Observation.of(SMALL.sample(9, rng), 0)])])
    chances, _ = history.likelihoods(particles.preferences, prior.people(particles.position))
    np.testing.assert_allclose(chances[:-1].sum(0), 1, 1e-5)


@pytest.mark.parametrize("space", [SMALL, SMALL.model_copy(update={"prior": "uniform"})])
def test_the_particles_agree_with_importance_sampling(space):
    prior, rng = prior_of(space, particles=4096, drift=0), np.random.default_rng(0)
    posterior, many = Posterior(prior, rng), prior.draw(200_000, rng)
    weights, target = np.ones(200_000), space.sample(1, rng)
    for _ in range(8):
        latents = space.sample(3, rng)
        told = Observation.of(latents, np.linalg.norm(latents - target, axis=1).argmin())
        posterior.weigh(told, rng)
        posterior.move(rng)
        history = History([prior.answered(told)])
        weights *= history.likelihoods(many.preferences, prior.people(many.position))[0][0]
    targets = prior.targets(many.position, many.labels)
    mean = np.average(targets, 0, weights)
    np.testing.assert_allclose(posterior.targets.mean(0), mean, atol=0.05)
    deviation = np.average((targets - mean) ** 2, 0, weights) ** 0.5
    np.testing.assert_allclose(posterior.targets.std(0), deviation, atol=0.05)
    assert len(np.unique(posterior.targets, axis=0)) > 2500


def test_the_posterior_holds_two_guesses():
    """The answers say that the target is far out along one axis, and not on which side."""
    space, rng = SearchSpace(prior="normal", noise_dim=2), np.random.default_rng(0)
    posterior = Posterior(prior_of(space, particles=1024, neither=0.6), rng)
    for height in np.linspace(-2, 2, 12):
        posterior.weigh(Observation.of(np.float32([[0, height], [0, -height / 2]]), "neither"), rng)
        posterior.move(rng)
    across = posterior.targets[:, 0]
    assert min((across < -0.7).mean(), (across > 0.7).mean()) > 2 * (abs(across) < 0.7).mean()


def mutual_information(logits):
    chances = logits.softmax(0)
    entropy = torch.special.entr
    return float(entropy(chances.mean(1)).sum() - entropy(chances).sum(0).mean())


def test_information_is_the_mutual_information():
    logits = torch.randn(7, 200, generator=torch.manual_seed(0))
    naive = [mutual_information(logits[[0, 1, 2, last]]) for last in range(3, 7)]
    fast = Gallery(logits[None].numpy()).information(np.array([[0, 1, 2]]))[0]
    assert fast.tolist() == pytest.approx([-1, -1, -1, *naive], abs=1e-5)
    pair = float(pair_information((logits[0] - logits[1]).numpy()))
    assert pair == pytest.approx(mutual_information(logits[:2]), rel=0.15)
