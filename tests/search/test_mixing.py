from itertools import permutations

import numpy as np
import pytest

from pbig.search.mixing import combine, consensus, interpolate
from pbig.search.space import Attribute, SearchSpace

GLASSES = (Attribute(name="glasses", values=("no", "yes")),)
NORMAL = SearchSpace(prior="normal", noise_dim=64, attributes=GLASSES)
RNG = np.random.default_rng


@pytest.mark.parametrize("other", ["random", "same", "opposite"])
def test_an_arc_keeps_its_length_and_turns_evenly(other):
    start, end = NORMAL.project(NORMAL.sample(2, RNG(0)))
    end[:64] = {"random": end, "same": start, "opposite": -start}[other][:64]
    path = interpolate(NORMAL, start, end, 7)
    np.testing.assert_allclose(path[[0, -1]], [start, end], atol=5e-3)
    np.testing.assert_allclose(np.linalg.norm(path[:, :64], axis=1), 8, atol=0.01)
    assert np.ptp(np.linalg.norm(np.diff(path[:, :64], axis=0), axis=1)) < 0.01
    assert (np.sort(path[:, 64:]) == [0, 1]).all()


def test_a_uniform_prior_takes_the_straight_way():
    space = SearchSpace(prior="uniform", noise_dim=2)
    path = interpolate(space, np.float32([-1, 1]), np.float32([1, 0]), 3)
    assert path[1].tolist() == [0, 0.5]


def test_arithmetic_carries_an_attribute_over():
    latents = np.concatenate(
        [NORMAL.given({"glasses": g}).sample(1, RNG(i)) for i, g in enumerate(["yes", "no", "no"])]
    )
    total = combine(NORMAL.given({"glasses": "no"}), latents, [1, -1, 1])
    assert (total[64:].tolist(), np.linalg.norm(total[:64])) == ([0, 1], pytest.approx(8, abs=0.01))


def test_a_consensus_cancels_errors_and_keeps_a_shared_code():
    space = NORMAL.model_copy(update={"code_dim": 4}).coded(np.float32([3, 3, 3, 3]))
    target = space.project(space.sample(1, RNG(0)))[0]
    results = space.around(target, 8, 0.7, 0, RNG(1))
    blend = consensus(space, results)
    assert np.linalg.norm(blend - target) < np.linalg.norm(results - target, axis=1).min() / 1.5
    assert space.code_of(blend).tolist() == [3] * 4


def test_a_consensus_leaves_out_a_minority_with_other_attributes():
    most, odd = (NORMAL.given({"glasses": g}).sample(n, RNG(n)) for g, n in (("yes", 2), ("no", 1)))
    assert (consensus(NORMAL, np.concatenate([odd, most])) == consensus(NORMAL, most)).all()


def test_a_consensus_is_the_same_in_any_order_even_when_attributes_tie():
    latents = np.concatenate(
        [NORMAL.given({"glasses": g}).sample(2, RNG(i)) for i, g in enumerate(["yes", "no"])]
    )
    blends = {consensus(NORMAL, latents[list(p)]).tobytes() for p in permutations(range(4))}
    assert len(blends) == 1
