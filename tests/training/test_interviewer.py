"""An interview's sums, and the training of its policy, on a toy whose best policy is known."""

import numpy as np
import pytest

import pbig
from pbig.errors import InvalidInputError
from pbig.evaluation.witness import UNSURE, Witness
from pbig.search.interview import INFORMATION_GAIN, Interview, Interviewer
from pbig.search.space import Attribute, SearchSpace
from pbig.search.strategies.ideal_point.hamiltonian import HamiltonianSampler
from pbig.search.strategies.ideal_point.settings import IdealPointSettings
from pbig.search.strategies.ideal_point.strategy import prior_for
from pbig.training.interview.cases import Cases
from pbig.training.interview.dialogues import PicturePhase, Simulator
from pbig.training.interview.policy import train
from pbig.training.interview.recipe import InterviewRecipe
from pbig.training.interview.rewards import REWARDS
from pbig.training.interview.run import compare, simulate

SIZES = {"hat": 2, "hair": 4, "mole": 4, "serial": 24, "constant": 1, "class": 33}
SPACE = SearchSpace(
    prior="normal",
    noise_dim=2,
    attributes=[Attribute(name=n, values=map(str, range(size))) for n, size in SIZES.items()],
)
HAT, HAIR, MOLE, SERIAL = range(4)


def toy(hat_hides_hair=False):
    """Only the hat and the hair show."""

    def separation(variants):
        labels = np.stack([SPACE.labels(latents) for latents in variants])
        varies = labels.std(0) > 0
        return 100.0 * (
            varies[:, HAT] | varies[:, HAIR] & ~(hat_hides_hair & (labels[0, :, HAT] == 1))
        )

    return Interview(SPACE, 0.1, separation)


def saying(interview, **said):
    named = np.zeros(interview.columns.shape[1], np.float32)
    for name, value in said.items():
        named[np.flatnonzero(interview.columns[list(SIZES).index(name)])[value]] = 1
    return named


def test_beliefs_and_information_are_those_of_bayes_rule():
    interview = toy()
    assert [attribute.name for attribute in interview.attributes] == list(SIZES)[:4]
    beliefs = interview.beliefs(saying(interview, hair=2))
    assert beliefs[:6] == pytest.approx([0.5, 0.5, 0.1 / 3, 0.1 / 3, 0.9, 0.1 / 3])
    joint = np.where(np.eye(4), 0.9, 0.1 / 3) / 4
    mutual = (joint * np.log(joint * 16)).sum()
    features = interview.features(saying(interview))
    assert features[HAIR] == pytest.approx([1, 4, mutual, mutual], rel=1e-3)
    assert features[MOLE] == pytest.approx([1, 4, mutual, 0], abs=1e-4)


def test_an_answer_about_one_attribute_can_hide_another():
    interview, policy = toy(hat_hides_hair=True), Interviewer(bias=-0.3, visible_information=1)
    asked = np.arange(4) == HAT
    assert interview.choose(policy, saying(interview, hat=0), asked) == HAIR
    assert interview.choose(policy, saying(interview, hat=1), asked) == 4


def test_a_fifth_of_a_witnesss_answers_are_wrong_or_unsure():
    rng, interview = np.random.default_rng(0), toy()
    cases = Cases.of(interview, SPACE.sample(20_000, rng), Witness(), rng)
    right = cases.said == SPACE.labels(cases.targets)[:, :4]
    assert right.mean(0) == pytest.approx([0.8] * 4, abs=0.01)
    assert (cases.said == UNSURE).mean(0) == pytest.approx([0.1] * 4, abs=0.01)
    head_starts = cases.head_start(np.tile(np.arange(4) == HAT, (20_000, 1)))
    assert np.unique(head_starts.round(2)) == pytest.approx(np.log([0.2, 1, 1.8]), abs=0.01)


def test_switching_attributes_comes_to_their_exact_posterior():
    space = SPACE.given({"mole": "3"})
    prior, rng = prior_for(IdealPointSettings(), space, None), np.random.default_rng(0)
    evidence = toy().evidence(saying(toy(), hair=1, mole=0))

    def evaluate(position, labels):
        return prior.at(position, labels)[0], labels @ evidence, None

    exact, particles = (prior.draw(1500, rng, evidence=e) for e in (evidence, None))
    reached = particles.labels @ evidence
    for _ in range(80):
        particles, reached = HamiltonianSampler(prior).switch(particles, reached, evaluate, rng)
    for found in (exact, particles):
        expected = [0.5, 0.5, 0.1 / 3, 0.9, 0.1 / 3, 0.1 / 3, 0, 0, 0, 1]
        assert found.labels.mean(0)[:10] == pytest.approx(expected, abs=0.035)
    assert (particles.preferences == prior.at(*particles[:2])[0].preferences).all()


def simulator():
    """A nat saves 16 s. So the hat and the hair are worth their seconds, and the others aren't."""
    return Simulator(toy(), Witness(), PicturePhase(4, np.linspace(10, 20, 101)))


@pytest.mark.parametrize(
    ("reward", "best"),
    [
        ("success", [HAT, HAIR]),
        ("discriminator", [HAT, HAIR]),
        # It pays for any right value, and only 24 values take longer than that is worth.
        ("hand-designed", [HAT, HAIR, MOLE]),
    ],
)
def test_each_reward_trains_the_policy_that_is_best_under_it(reward, best):
    world = simulator()
    policy = train([world], REWARDS[reward], InterviewRecipe(steps=200, batch_size=512))
    asked = world.follow(policy, 50, np.random.default_rng(0)).asked
    assert (asked == np.isin(range(4), best)).all()


def test_policies_are_compared_by_their_seconds():
    policies = {
        "none": Interviewer(),
        "all": INFORMATION_GAIN,
        "hair": Interviewer(bias=-0.5, visible_information=1),
    }
    seconds = compare([simulator()], policies, 0)
    hat, hair = (0.8 * np.log(0.9 * k) + 0.1 * np.log(0.1 * k / (k - 1)) for k in (2, 4))
    expected = {"none": 60, "all": 60 + 14.5 - 16 * (hat + hair), "hair": 60 + 2.5 - 16 * hair}
    assert seconds == pytest.approx(expected, abs=0.4)


def test_the_picture_phase_recovers_what_a_nat_saves():
    head_starts = np.random.default_rng(0).normal(size=50)
    fitted = PicturePhase.fit(head_starts, 12 - 3 * head_starts)
    assert [fitted.screens_per_nat, *fitted.unaided] == pytest.approx([3, *[12] * 50])
    assert PicturePhase.fit(np.zeros(3), np.ones(3)).screens_per_nat == 0


def test_an_interrupted_run_goes_on_to_the_same_searches(faces, tmp_path):
    model, reached = pbig.Model.load(faces.folder.path, device="cpu"), []
    recipe = InterviewRecipe(searches=22, screens=3)
    first = simulate(model, recipe, tmp_path, lambda *_: None)
    again = simulate(model, recipe, tmp_path, lambda _, doing: reached.append(doing))
    assert reached == ["simulating search 21", "simulating search 22"]
    assert (again.pictures.unaided == first.pictures.unaided).all()


def test_a_model_with_no_attributes_has_nothing_to_train(tmp_path):
    model = pbig.Model.from_callable(lambda z: z.tanh()[:, :3, None, None].repeat(1, 1, 8, 8), 4)
    with pytest.raises(InvalidInputError, match="needs an attribute"):
        simulate(model, InterviewRecipe(), tmp_path, lambda *_: None)
