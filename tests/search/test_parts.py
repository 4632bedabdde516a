"""The fast maths of the `pbig` strategy, against values worked out the slow way."""

import math
from itertools import combinations
from statistics import pvariance

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from pbig.search.questions import Observation
from pbig.search.strategies.paper import ensemble
from pbig.search.strategies.paper.disagreement import most_disputed
from pbig.search.strategies.paper.replay import Replay, labelled_pairs


@pytest.mark.parametrize(
    ("labels", "loss"),
    [((1, 0), -math.log(0.75)), ((0, 1), math.log(4)), ((0.5, 0.5), 0.836988), ((0, 0), 0)],
)
def test_the_loss_is_equation_5(labels, loss):
    rewards = torch.tensor([5 + math.log(3), 5])  # The first wins three times in four.
    assert ensemble.preference_loss(rewards, torch.tensor(labels)) == pytest.approx(loss, abs=1e-5)


def test_the_batched_ensemble_matches_separate_networks():
    parameters = ensemble.initialise(3, [5, 7, 6], np.random.default_rng(0))
    features = torch.randn(4, 5, generator=torch.Generator().manual_seed(0))
    together = ensemble.rewards(parameters, features)
    for member in range(3):
        w1, b1, w2, b2, w3, b3 = (parameter[member] for parameter in parameters)
        leaky = torch.nn.LeakyReLU(0.2)
        alone = leaky(leaky(features @ w1 + b1) @ w2 + b2) @ w3 + b3
        torch.testing.assert_close(together[member], alone[:, 0])
    assert not torch.allclose(together[0], together[1])


@pytest.mark.parametrize(
    ("choice", "expected"),
    [
        (1, [([1, 0], (1, 0)), ([1, 2], (1, 0))]),
        ("equal", [([0, 1], (0.5, 0.5)), ([0, 2], (0.5, 0.5)), ([1, 2], (0.5, 0.5))]),
        ("neither", []),
    ],
)
def test_an_answer_becomes_labelled_pairs(choice, expected):
    pairs = labelled_pairs(Observation.of(np.arange(3, dtype=np.float32)[:, None], choice))
    assert [(pair[:, 0].tolist(), labels) for pair, labels in pairs] == expected


def test_replay_draws_by_age_and_weight():
    replay = Replay(decay=0.5)
    for step, weight in enumerate([1, 1, 0.25, 0], start=5000):
        replay.add(np.full((2, 1), step - 5000, np.float32), (1, 0), weight, step)
    pairs, _ = replay.sample((8000,), np.random.default_rng(0))
    shares = np.bincount(pairs[:, 0, 0].astype(int), minlength=4) / 8000
    np.testing.assert_allclose(shares, [0.25, 0.5, 0.25, 0], atol=0.02)


@given(st.integers(0, 999), st.integers(2, 9))
def test_the_query_holds_the_pair_of_greatest_disagreement(seed, choices):
    rewards = np.random.default_rng(seed).standard_normal((4, 12))

    def spread(pair):
        return pvariance([1 / (1 + math.exp(row[pair[1]] - row[pair[0]])) for row in rewards])

    queries = list(most_disputed(rewards, choices, 3))
    pairs = sorted(combinations(range(12), 2), key=spread, reverse=True)[:3]
    assert [tuple(sorted(chosen[:2])) for chosen, _ in queries] == pairs
    assert [score for _, score in queries] == pytest.approx(list(map(spread, pairs)))
    assert {len(set(chosen)) for chosen, _ in queries} == {choices}


def test_a_query_has_distinct_images_when_the_members_agree():
    ((chosen, _),) = most_disputed(np.zeros((4, 9), np.float32), 9, 1)
    assert sorted(chosen) == list(range(9))
