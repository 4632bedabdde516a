"""Each part of the paper's method that a setting turns on."""

import numpy as np
import pytest
import torch

from pbig.errors import InvalidInputError
from pbig.search.questions import Observation
from pbig.search.space import Attribute, SearchSpace
from pbig.search.strategies.paper import ensemble
from pbig.search.strategies.paper.settings import PbigSettings
from pbig.search.strategies.paper.strategy import PbigStrategy
from tests.support.strategies import turn

SPACE = SearchSpace(
    prior="normal", noise_dim=16, attributes=[Attribute(name="hat", values=["no", "yes"])]
)
PAIRS = SPACE.sample(80, np.random.default_rng(0)).reshape(40, 2, -1)


def strategy(history, warm_start=None, space=SPACE, **settings):
    small = PbigSettings(hidden=(24,), learning_rate=3e-3, **settings)
    made = PbigStrategy(small, space, 0, warm_start)
    made.observe(history)
    return made


def settle(made, critic=None):
    estimate = None
    for number in range(15):
        estimate = made.propose(turn(number, estimate, critic=critic)).estimate
    return estimate


def wins(count, **fields):
    return [Observation.of(pair, 0, **fields) for pair in PAIRS[:count]]


def test_the_discriminator_pulls_the_estimate_whatever_its_scale():
    def critic(scale):
        return lambda latents: scale * np.eye(1, SPACE.dim, dtype=np.float32)

    pulled = strategy(wins(5), discriminator_weight=1)
    assert settle(pulled, critic(1))[0] > settle(pulled)[0] + 1
    np.testing.assert_allclose(settle(pulled, critic(1)), settle(pulled, critic(1024)))
    off = strategy(wins(5), discriminator_weight=0)
    np.testing.assert_array_equal(settle(off, lambda _: 1 / 0), settle(off))


def test_the_best_beats_later_winners_until_its_mark_lapses():
    best = PAIRS[0, 0]
    tracked = strategy(wins(10, best=best), best_patience=4)
    with_best = [pair for pair in tracked._replay._pairs if (pair[0] == best).all()]
    assert [pair[1].tolist() for pair in with_best] == [
        PAIRS[0, 1].tolist(),
        *PAIRS[1:4, 0].tolist(),
    ]
    assert set(tracked._replay._labels) == {(1, 0)}
    assert len(strategy(wins(10, best=best), best_patience=0)._replay) == 10
    practised = [*wins(1, best=PAIRS[39, 0]), *wins(20, best=best)]
    assert len(strategy(practised, best_patience=4)._replay) == 21 + 1 + 7


@pytest.mark.parametrize(("answers", "every", "rematch"), [(20, 10, 1), (21, 10, 0), (20, 0, 0)])
def test_a_rematch_is_between_earlier_winners(answers, every, rematch):
    with_hats = SPACE.given({"hat": "yes"})
    made = strategy(wins(answers), space=with_hats, rematch_every=every)
    candidates = made.propose(turn()).queries[0].latents
    winners = {winner.tobytes() for winner in PAIRS[:answers, 0]}
    assert len(winners & {candidate.tobytes() for candidate in candidates}) == 2 * rematch
    assert (candidates[:, -1] == 1).all()


@pytest.mark.parametrize(("answers", "random", "near"), [(1, 0, 0), (39, 0, 1), (39, 1, 0)])
def test_candidates_close_in_as_epsilon_decays(answers, random, near):
    made = strategy(wins(answers), epsilon_decay=0.9, random_queries=random)
    proposal = made.propose(turn(choices=9))
    gap = np.median(
        np.linalg.norm((proposal.queries[0].latents - proposal.estimate)[:, :16], axis=1)
    )
    assert (gap < 3) == near


def test_a_warm_start_is_copied_and_must_fit():
    start = ensemble.initialise(4, [SPACE.dim, 24], np.random.default_rng(9))
    before = [parameter.clone() for parameter in start]
    assert (settle(strategy(wins(1), start)) != settle(strategy(wins(1)))).any()
    torch.testing.assert_close(start, before)
    with pytest.raises(InvalidInputError, match="other members"):
        strategy([], start, members=3)
