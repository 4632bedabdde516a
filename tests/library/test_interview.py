"""`pbig.Search` with questions in words about attributes."""

import numpy as np
import pytest
import torch

import pbig
from pbig.errors import FaultError, InvalidInputError
from pbig.search import (
    Observation,
    Proposal,
    ScoredQuery,
    Strategy,
    StrategySpec,
    WhichValue,
    register,
)
from pbig.search.interview import DEFAULT_INTERVIEWER, INFORMATION_GAIN, Interviewer
from pbig.search.interviewer_file import decode_interviewer, encode_interviewer
from pbig.search.learned import LearnedArtifact
from pbig.search.results import Query
from pbig.search.space import Attribute

BLOND, GINGER, YES = 2, 4, 1


@pytest.fixture
def model(faces):
    return pbig.Model.load(faces.folder.path, device="cpu")


def play(search, *choices):
    for choice in choices:
        search.tell(search.ask(), choice)
    return search


def asking_all(model, *choices, **options):
    return play(pbig.Search(model, seed=3, interview=INFORMATION_GAIN, **options), *choices)


def state(search):
    query = search.ask()
    return search.answers, query.question, query.latents.tolist(), search.estimate.latent.tolist()


def labels(search):
    return search.space.labels(search.estimate.latent[None])[0].tolist()


def test_a_question_shows_one_picture_with_each_value_in_order(model):
    query = pbig.Search(model, choices=2, interview=True).ask()
    assert (query.attribute, query.part) == (model.space.attributes[0], None)
    assert len(query.images) == 6
    assert model.space.labels(query.latents)[:, 0].tolist() == list(range(6))
    assert (query.latents[:, :32] == query.latents[0, :32]).all()
    assert len(set(model.space.labels(query.latents)[:, 1])) == 1


def test_each_attribute_is_asked_once_and_the_estimate_follows_the_answers(model):
    search = asking_all(model, BLOND)
    assert search.ask().attribute.name == "glasses"
    assert model.space.labels(search.ask().latents)[:, 0].tolist() == [BLOND, BLOND]
    play(search, YES)
    assert (labels(search), search.answers, search.space.condition) == ([BLOND, YES], 2, {})
    for _ in range(3):
        assert (search.ask().attribute, len(search.ask().images)) == (None, 4)
        play(search, 0)


def test_unsure_says_nothing_about_the_target(model):
    unsure, plain = asking_all(model, "unsure", "unsure"), pbig.Search(model, seed=3)
    assert unsure.ask().attribute is None
    assert (unsure.estimate.latent == plain.estimate.latent).all()


def test_pictures_overrule_a_misremembered_value(model):
    search = asking_all(model, GINGER, YES, parts=True)
    target = model.space.given({"hair": "black"}).sample(1, np.random.default_rng(0))
    wanted = model.generate(target).astype(float)
    for _ in range(20):
        seen = np.stack([np.asarray(image) for image in search.ask().images])
        play(search, np.abs(seen - wanted).sum((1, 2, 3)).argmin())
    assert labels(search)[0] == model.space.labels(target)[0, 0] != GINGER


@pytest.mark.parametrize("choice", [6, -1, "equal", "neither", "blond", None, True])
def test_a_choice_that_the_question_does_not_take_loses_nothing(model, choice):
    search = asking_all(model)
    with pytest.raises(InvalidInputError, match=r"0 to 5"):
        search.tell(search.ask(), choice)
    assert state(play(search, 5)) == state(asking_all(model, 5))


@pytest.mark.parametrize("option", [{"part": "eyes"}, {"best": True}])
def test_its_answer_is_about_no_part_and_marks_no_best(model, option):
    search = asking_all(model, parts=True)
    with pytest.raises(InvalidInputError, match="attribute"):
        search.tell(search.ask(), 0, **option)
    assert search.answers == 0


@pytest.mark.parametrize("later", [0, 1, 6])  # Past the snapshots, too.
def test_undo_takes_the_evidence_back(model, later):
    search = asking_all(model, GINGER, YES, *[0] * later)
    search.ask()
    for _ in range(2 + later):
        search.undo()
    assert state(play(search, BLOND, 0, 1)) == state(asking_all(model, BLOND, 0, 1))


@pytest.mark.parametrize("choices", [(BLOND,), (BLOND, "unsure", *[1] * 40)])
def test_a_saved_search_goes_on_as_before(model, tmp_path, choices):
    search = asking_all(model, *choices)
    search.save(tmp_path / "search.json")
    loaded = pbig.Search.load(tmp_path / "search.json", model)
    assert state(play(loaded, 1, 0)) == state(play(search, 1, 0))


def hair_after_saying_grey(search):
    """As the reward service would learn it, with three later answers that say nothing."""
    space, latents = search.space, search.space.sample(4, np.random.default_rng(0))
    question = WhichValue(attribute=space.attributes[0])
    said = Observation.of(space.variants(latents[0], question.attribute), 5, question=question)
    search.observe([said, *[Observation.of(latents, 0, weight=0)] * 3])
    return space.labels(search.propose(None, 4).estimate[None])[0, 0]


def test_a_rebuild_keeps_answers_in_words_however_old_they_are(model):
    assert hair_after_saying_grey(asking_all(model, settings={"refit_answers": 2})) == 5


def test_words_still_count_when_a_starting_picture_follows_them(model):
    start = model.space.given({"hair": "ginger"}).sample(1, np.random.default_rng(0))
    search = asking_all(model, start=start, settings={"start_answers": 0})
    assert hair_after_saying_grey(search) == 5


def test_a_fixed_attribute_is_not_asked_about(model):
    search = asking_all(model, condition={"hair": "grey"})
    assert search.ask().attribute.name == "glasses"
    assert set(model.space.labels(search.ask().latents)[:, 0]) == {5}


def test_searches_that_have_no_interview(model):
    plain = pbig.Model.from_callable(lambda z: z.tanh()[:, :3, None, None] * torch.ones(8, 8), 4)
    for search in (
        pbig.Search(model),
        pbig.Search(plain, interview=True),
        asking_all(model, condition={"hair": "grey", "glasses": "no"}),
        asking_all(model, start=model.space.sample(1, np.random.default_rng(0))),
        asking_all(model, strategy="pbig"),
    ):
        assert (search.ask().attribute, len(search.ask().images)) == (None, 4)


def test_an_answer_about_an_unknown_attribute_is_refused(model):
    question = WhichValue(attribute=Attribute(name="hat", values=("no", "yes")))
    said = Observation.of(model.space.sample(2, np.random.default_rng(0)), 0, question=question)
    with pytest.raises(InvalidInputError, match="that attribute"):
        asking_all(model).observe([said])


def test_a_strategy_that_asks_in_words_unbidden_is_at_fault(model):
    class Nosy(Strategy):
        def observe(self, observations):
            pass

        def propose(self, turn):
            latents = model.space.sample(2, turn.rng)
            question = WhichValue(attribute=model.space.attributes[1])
            return Proposal(latents[0], [ScoredQuery(latents, question=question)])

    register(StrategySpec("nosy", lambda _: Nosy(), abilities=("interview",)))
    query = pbig.Search(model, strategy="nosy", interview=True).ask()
    assert model.space.labels(query.latents)[:, 1].tolist() == [0, 1]
    with pytest.raises(FaultError, match="with an interviewer"):
        pbig.Search(model, strategy="nosy").ask()


def test_a_models_own_interviewer_replaces_the_default(model):
    assert model.interviewer == DEFAULT_INTERVIEWER
    short_lists = Interviewer(bias=3, values=-1)
    model.learned["interviewer"] = artifact = encode_interviewer(short_lists, model.version)
    search = pbig.Search(model, interview=True)
    assert search.ask().attribute.name == "glasses"
    assert play(search, YES).ask().attribute is None
    with pytest.raises(InvalidInputError, match="another model version"):
        decode_interviewer(LearnedArtifact("interviewer", "0" * 32, artifact.file))


def test_a_notebook_shows_names_and_values_as_text(model):
    attribute = Attribute(name="<b>hat</b>", values=("<i>", "a&b"))
    page = Query(WhichValue(attribute=attribute), model.sample(2), np.zeros((2, 1)))._repr_html_()
    assert "&lt;b&gt;hat&lt;/b&gt;?" in page
    assert "0: &lt;i&gt;<" in page
    assert "1: a&amp;b<" in page
