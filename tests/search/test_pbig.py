import numpy as np
import pytest

from pbig.search.questions import Observation
from pbig.search.space import Attribute, SearchSpace
from pbig.search.strategies.paper.settings import PbigSettings
from pbig.search.strategies.paper.strategy import PbigStrategy
from tests.support.strategies import turn

SPACE = SearchSpace(
    prior="normal", noise_dim=16, attributes=[Attribute(name="hair", values=[*"abcd"])]
)
SMALL = PbigSettings(hidden=(48, 48), learning_rate=1e-3)


def search(answer, count, seed=0, choices=2, settings=SMALL):
    """The last estimate and the history, for a person who sees latents."""
    strategy, rng = PbigStrategy(settings, SPACE, seed), np.random.default_rng(seed)
    proposal, history = strategy.propose(turn(0, None, choices, seed=seed)), []
    for number in range(1, count + 1):
        latents = proposal.queries[0].shuffled(rng).latents
        history.append(Observation.of(latents, answer(latents)))
        strategy.observe(history[-1:])
        proposal = strategy.propose(turn(number, proposal.estimate, choices, seed=seed))
    return proposal.estimate, history


def person(seed):
    target = SPACE.sample(1, np.random.default_rng(100 + seed))[0]
    weights = np.r_[np.ones(16), np.full(4, 4.0)]
    return target, lambda latents: int(
        np.linalg.norm((latents - target) * weights, axis=1).argmin()
    )


def cosine(a, b):
    return a[:16] @ b[:16] / np.linalg.norm(a[:16]) / np.linalg.norm(b[:16])


@pytest.mark.parametrize("choices", [2, 6])
def test_answers_lead_to_the_target_and_its_open_attribute(choices):
    cosines, found = [], 0
    for seed in range(4):
        target, answer = person(seed)
        estimate, _ = search(answer, 80, seed, choices)
        cosines.append(cosine(estimate, target))
        found += (estimate[16:] == target[16:]).all()
    assert np.mean(cosines) > 0.5
    assert found >= 3


def test_a_rebuilt_strategy_knows_what_the_history_taught():
    target, answer = person(0)
    _, history = search(answer, 80)
    rebuilt = PbigStrategy(SMALL, SPACE, 0)
    rebuilt.observe(history)
    estimate = SPACE.project(-target[None])[0]
    for number in range(30):
        estimate = rebuilt.propose(turn(number, estimate)).estimate
    assert cosine(estimate, target) > 0.4


@pytest.mark.parametrize("choice", [0, "equal", "neither"])
def test_a_stubborn_person_gets_sound_new_images(choice):
    estimate, history = search(lambda _: choice, 40)
    assert np.linalg.norm(estimate[:16]) == pytest.approx(4, rel=1e-2)
    assert len({observation.latents.tobytes() for observation in history}) == 40


def test_proposing_changes_nothing():
    strategy = PbigStrategy(SMALL, SPACE, 0)
    strategy.observe(search(person(0)[1], 5)[1])
    first, second = (strategy.propose(turn(7)) for _ in range(2))
    np.testing.assert_array_equal(first.estimate, second.estimate)
    assert [q.score for q in first.queries] == [q.score for q in second.queries]
