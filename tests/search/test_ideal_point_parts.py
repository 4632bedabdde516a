"""The fast mathematics of the ideal-point strategy, each part beside a naive version."""

import numpy as np
import pytest
import torch

from pbig.models.catalog import BUNDLED
from pbig.search.embedding import decode_embedding
from pbig.search.learned import LearnedArtifact
from pbig.search.questions import CLOSEST, Chosen
from pbig.search.strategies.ideal_point.belief import Belief
from pbig.search.strategies.ideal_point.geometry import Geometry
from pbig.search.strategies.ideal_point.response_model import answer_likelihoods, information
from pbig.search.strategies.ideal_point.settings import IdealPointSettings


@pytest.fixture
def geometry(faces):
    file = (BUNDLED / "faces" / "embedding.safetensors").read_bytes()
    settings = IdealPointSettings(mismatch=0.001, remainder_weight=0)
    return Geometry(
        settings, faces.space, decode_embedding(LearnedArtifact("embedding", faces.version, file))
    )


def test_a_taste_gives_a_squared_distance_to_its_target(geometry, faces):
    rng = np.random.default_rng(0)
    targets = faces.space.sample(200, rng)
    squares = geometry.preferences(targets, rng) @ geometry.design_rows(torch.from_numpy(targets)).T
    assert squares.diagonal().abs().max() < 1e-3
    assert squares.min() > -1e-3
    assert 0.6 < squares.mean() < 1.05


def test_slopes_are_the_gradients_of_that_distance(geometry, faces):
    rng = np.random.default_rng(0)
    latent = torch.from_numpy(faces.space.sample(1, rng))
    preferences = geometry.preferences(faces.space.sample(3, rng), rng) + 0.01
    naive = torch.autograd.functional.jacobian(
        lambda x: preferences @ geometry.design_rows(x)[0], latent
    )
    torch.testing.assert_close(
        geometry.slopes(latent[0], preferences), naive[:, 0], atol=1e-5, rtol=1e-3
    )


@pytest.mark.parametrize("size", [2, 4, 9])
def test_a_gaussian_observation_gives_the_kalman_update(size):
    torch.manual_seed(0)
    belief = Belief(torch.randn(12), torch.randn(12, 12).tril() / 4)
    rows, seen = torch.randn(size, 12) / 4, torch.randn(size) / 2
    predictive = belief.predictive(rows)
    updated = belief.posterior(predictive, (-(predictive.values - seen).square().sum(1) / 2).exp())
    covariance = belief.root @ belief.root.T
    gain = covariance @ rows.T @ (rows @ covariance @ rows.T + torch.eye(size)).inverse()
    torch.testing.assert_close(updated.mean, belief.mean + gain @ seen, atol=0.02, rtol=0)
    expected = covariance - gain @ rows @ covariance
    torch.testing.assert_close(updated.root @ updated.root.T, expected, atol=0.02, rtol=0)


@pytest.mark.parametrize("pictures", [2, 3, 9])
def test_the_chances_of_all_answers_sum_to_one(pictures):
    margins = 0.1 * torch.randn(50, pictures, generator=torch.manual_seed(0))
    answers = [*map(Chosen, range(pictures)), *CLOSEST.verdicts]
    total = sum(answer_likelihoods(margins, choice, 0.03, 0.05) for choice in answers)
    torch.testing.assert_close(total, torch.ones_like(total))


@pytest.mark.parametrize(("lead", "doubt"), [(0, 0.03), (0, 0.06), (0.05, 0.04), (0.15, 0.05)])
def test_information_is_near_the_mutual_information(lead, doubt):
    differences = lead + doubt * torch.randn(100_000, generator=torch.manual_seed(0))
    low, high = (torch.special.ndtr((edge - differences) / 0.04) for edge in (-0.04, 0.04))
    bins = torch.stack([low, high - low, 1 - high], 1)
    exact = torch.special.entr(bins.mean(0)).sum() - torch.special.entr(bins).sum(1).mean()
    fast = information(*torch.tensor([[lead], [doubt**2], [0.04]]), 0.04, 1e-6)
    assert float(fast) == pytest.approx(float(exact), rel=0.1, abs=0.025)
