"""The ideal-point strategy, with simulated people who see latents."""

import json

import numpy as np
import pytest

from pbig.errors import InvalidInputError
from pbig.evaluation.person import answer
from pbig.evaluation.protocol import PersonSpec
from pbig.search.questions import Observation
from pbig.search.seeds import Stream
from pbig.search.space import Attribute, SearchSpace
from pbig.search.strategies.ideal_point import SPEC
from pbig.search.strategies.ideal_point.settings import IdealPointSettings
from pbig.search.strategies.ideal_point.strategy import IdealPointStrategy
from pbig.search.strategy import StrategyInputs
from tests.support.strategies import turn

SETTINGS = IdealPointSettings()
PLAIN = SearchSpace(prior="normal", noise_dim=16)
HAIR = SearchSpace(
    prior="normal", noise_dim=16, attributes=[Attribute(name="hair", values=[*"abcd"])]
)


def create(space=PLAIN, seed=0, start=None):
    return IdealPointStrategy(StrategyInputs(SETTINGS, space, seed, start=start))


class Search:
    def __init__(self, space=PLAIN, seed=0, choices=2, start=None):
        self.space, self.choices, self.rng = space, choices, np.random.default_rng(seed)
        self.seed, self.strategy = seed, create(space, seed, start)
        self.proposals = [self.strategy.propose(turn(0, start, choices, seed=seed))]
        self.history = []

    def play(self, person, answers):
        for _ in range(answers):
            latents = self.proposals[-1].queries[0].shuffled(self.rng).latents
            self.history.append(Observation.of(latents, person(latents)))
            self.strategy.observe(self.history[-1:])
            asked = turn(len(self.history), self.estimate, self.choices, seed=self.seed)
            self.proposals.append(self.strategy.propose(asked))
        return self

    @property
    def estimate(self):
        return self.proposals[-1].estimate

    @property
    def progress(self):
        return self.proposals[-1].progress


class Person:
    def __init__(self, space=PLAIN, seed=0, **habits):
        self.rng = np.random.default_rng(100 + seed)
        self.target, self.habits = space.sample(1, self.rng)[0], PersonSpec(**habits)
        self.scale = np.full(space.dim, 0.3)
        self.scale[: space.noise_dim] = (2 * space.noise_dim) ** -0.5 / space.deviation

    def distance(self, latents):
        return np.linalg.norm((latents - self.target) * self.scale, axis=-1)

    def __call__(self, latents):
        return answer(self.habits, self.distance(latents), self.rng)


def final_distance(space, answers, choices=2, **habits):
    people = [Person(space, seed, **habits) for seed in range(3)]
    return np.mean(
        [
            person.distance(Search(space, seed, choices).play(person, answers).estimate)
            for seed, person in enumerate(people)
        ]
    )


@pytest.mark.parametrize(
    ("space", "choices", "answers"),
    [
        (HAIR, 2, 100),
        (HAIR, 5, 50),
        (SearchSpace(prior="uniform", noise_dim=16), 2, 100),
        (SearchSpace(prior="normal", noise_dim=2), 2, 40),
    ],
    ids=["pairs", "galleries", "uniform", "two dimensions"],
)
def test_answers_lead_to_the_target(space, choices, answers):
    assert final_distance(space, answers, choices) < 0.35


@pytest.mark.parametrize("verdict", ["equal", "neither"])
def test_it_learns_from_a_verdict(verdict):
    """Pairs are given, so that only the verdict can move the estimate."""
    axis = np.eye(16, dtype=np.float32)
    strategy, rng = create(), np.random.default_rng(0)
    for _ in range(30):
        rest = PLAIN.sample(1, rng) * (1 - axis[0]) / 2
        levels = [[3], [1]] if verdict == "equal" else [[-3], [-3.5]]
        pair = (rest + levels * axis[0]).astype(np.float32)
        strategy.observe([Observation.of(pair, verdict)])
    assert strategy.propose(turn()).estimate[0] > 0.5


def test_it_learns_how_careful_a_person_is():
    def people(**habits):
        return Search().play(Person(**habits), 100).strategy._posterior.people

    careful, careless = people(mistakes=0), people(mistakes=0.4)
    assert careless.lapse_rate[0].mean() > 2 * careful.lapse_rate[0].mean()
    assert people(tie=0.15).tie.mean() > 1.5 * careful.tie.mean()


def test_an_answer_of_no_weight_teaches_nothing():
    history = Search().play(Person(), 10).history
    ignored, fresh = (create() for _ in range(2))
    ignored.observe([Observation.of(o.latents, o.choice, 0.0) for o in history])
    np.testing.assert_array_equal(ignored.propose(turn()).estimate, fresh.propose(turn()).estimate)


def test_a_rebuilt_strategy_is_the_same_strategy():
    search, rebuilt = Search().play(Person(), 40), create()
    rebuilt.observe(search.history)
    proposal = rebuilt.propose(turn(40, search.proposals[-2].estimate))
    np.testing.assert_array_equal(
        proposal.queries[0].latents, search.proposals[-1].queries[0].latents
    )
    assert proposal.progress == search.progress


def test_a_long_history_is_rebuilt_with_fewer_moves_to_much_the_same_end():
    person = Person()
    search, rebuilt = Search().play(person, 150), create()
    rebuilt.observe(search.history)
    assert (
        person.distance(rebuilt.propose(turn()).estimate) < person.distance(search.estimate) + 0.1
    )


def test_its_memory_stops_growing():
    strategy, rng, sizes = create(), np.random.default_rng(0), []
    for _ in range(3):
        strategy.observe([Observation.of(PLAIN.sample(9, rng), 0) for _ in range(100)])
        sizes.append(strategy.nbytes)
    assert sizes[1] == sizes[2] < 1 << 20


def test_a_careful_person_is_told_when_to_stop():
    search = Search().play(Person(), 200)
    states = [proposal.progress.state for proposal in search.proposals]
    assert set(states[:25]) == {"searching"}
    assert states[-50:].count("settled") >= 45
    assert search.progress.value > 0.7


def cycle(*choices):
    answers = iter(choices * 1000)
    return lambda _: next(answers)


@pytest.mark.parametrize(
    ("dim", "answers", "choices"),
    [
        *[(16, 300, c) for c in (("neither",), ("equal",), (0,), (0, 1, "equal", "neither"))],
        *[(dim, 60, c) for dim in (2, 512) for c in (("neither",), ("equal",), (0,))],
    ],
)
def test_a_stubborn_person_gets_sound_new_images_and_no_claim(dim, answers, choices):
    space = SearchSpace(prior="normal", noise_dim=dim)
    search = Search(space).play(cycle(*choices), answers)
    shown = np.concatenate([[p.estimate, *p.queries[0].latents] for p in search.proposals])
    lengths = np.linalg.norm(shown, axis=1) / space.radius
    assert lengths.max() < (1.01 if space.is_shell else 2.1)
    assert lengths.min() > (0.69 if space.is_shell else 0)
    assert len({o.latents.tobytes() for o in search.history}) == answers
    assert all(len(np.unique(o.latents, axis=0)) == 2 for o in search.history)
    guesses = search.strategy._posterior.targets
    assert len(np.unique(guesses, axis=0)) > len(guesses) / 4
    assert "settled" not in {proposal.progress.state for proposal in search.proposals}
    assert np.mean([proposal.progress.value for proposal in search.proposals]) < 0.2


def test_contradictions_and_cycles_bring_no_claim():
    a, b, c = PLAIN.sample(3, np.random.default_rng(0))
    strategy = create()
    pairs = [(a, b), (b, c), (c, a)] * 40 + [(a, b), (b, a)] * 40
    strategy.observe([Observation.of(np.stack(pair), 0) for pair in pairs])
    proposal = strategy.propose(turn())
    assert np.isfinite(proposal.queries[0].latents).all()
    assert (proposal.progress.state, proposal.progress.value < 0.1) == ("stuck", True)


@pytest.mark.parametrize("seed", range(3))
def test_a_change_of_mind_lowers_the_claim_and_is_followed(seed):
    first, second = Person(seed=seed), Person(seed=seed + 10)
    search = Search(seed=seed).play(first, 100)
    before = search.progress.value
    search.play(second, 60)
    assert min(proposal.progress.value for proposal in search.proposals[100:]) < 0.6 * before
    assert second.distance(search.play(second, 180).estimate) < 0.5


def test_a_start_is_the_first_estimate_and_saves_answers():
    gains = []
    for seed in range(4):
        person = Person(seed=seed)
        start = PLAIN.around(person.target, 1, 0.6, 0, person.rng)[0]
        search = Search(seed=seed, start=start)
        np.testing.assert_allclose(search.estimate, start, atol=2e-3)
        cold = Search(seed=seed).play(person, 10)
        gains.append(
            person.distance(cold.estimate) - person.distance(search.play(person, 10).estimate)
        )
    assert np.mean(gains) > 0.15


def test_refinements_vary_what_the_answers_left_open():
    person = Person(neither=100)
    person.scale = person.scale * np.r_[np.full(4, 2), np.zeros(12)]
    space = HAIR.given({"hair": "b"})
    search = Search(space)
    # Only the first four dimensions are ever asked about.
    for _ in range(150):
        pair = space.sample(2, person.rng)
        pair[1, 4:] = pair[0, 4:]
        search.strategy.observe([Observation.of(pair, person(pair[:, :16]))])
    estimate = search.strategy.propose(turn(1)).estimate
    refinements = search.strategy.refine(turn(1, estimate, stream=Stream.REFINE))
    spread = refinements.alternatives.std(0)
    assert spread[4:16].mean() > 2 * spread[:4].mean()
    assert all(map(space.admits, refinements.alternatives))
    assert np.square(refinements.sliders[:, :4]).sum() < 0.05 * np.square(refinements.sliders).sum()


def test_a_misleading_start_is_left_behind():
    ends = []
    for seed in range(3):
        person = Person(seed=seed, neither=100)
        search = Search(seed=seed, choices=4, start=-person.target).play(person, 50)
        ends.append(person.distance(search.estimate))
    assert np.mean(ends) < 0.4


def test_settings_that_0_2_0_pinned_are_migrated_and_a_misspelt_one_is_refused():
    pinned = json.loads(
        """{"latent_share": 0.27, "attribute_scale": 0.3, "weight_spread": 0.5,
        "remainder_weight": 0.5, "mismatch": 0.3, "start_spread": 0.8, "noise_floor": 0.01,
        "noise_growth": 0.08, "neither": 0.95, "neither_spread": 0.1, "neither_blur": 0.06,
        "drift": 0.0005, "doubted_drift": 0.02, "refit_answers": 1000, "candidates": 48,
        "reach": [0.15, 0.6], "steepest_share": 0.35, "attribute_switch": 0.3, "check_every": 7,
        "descent_steps": 2, "shortest": 0.8, "caution": 0.3, "slider_reach": 0.6}"""
    )
    assert SPEC.parse(pinned) == IdealPointSettings(check_every=7, shortest=0.8)
    with pytest.raises(InvalidInputError, match="noise_floor"):
        SPEC.parse({"noise_floor": 0.02})
