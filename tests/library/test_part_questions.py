"""`pbig.Search` with queries and answers about one part of the pictures."""

import base64
import io
import re

import numpy as np
import pytest
from PIL import Image

import pbig
from pbig.errors import FaultError, InvalidInputError
from pbig.search import (
    ClosestPart,
    Observation,
    Part,
    Proposal,
    ScoredQuery,
    Strategy,
    StrategySpec,
    register,
)
from tests.support.client import Session

TOP = Part(name="<b>top</b>", boxes=[(0, 0, 1, 0.5)])
ANSWERS = [(1, "hair"), (0, None), ("unsure", "eyes"), (2, None), ("neither", "hair")]


@pytest.fixture(scope="module")
def model(faces):
    return pbig.Model.load(faces.folder.path, device="cpu")


def play(search, answers=ANSWERS):
    for choice, part in answers:
        search.tell(search.ask(), choice, part=part)
    return search


def state(search):
    query = search.ask()
    return search.answers, query.part, query.latents.tolist(), search.estimate.latent.tolist()


def test_it_asks_what_a_session_asks(http, model):
    options = {"parts": True, "choices": 4, "seed": 5}
    search, session = play(pbig.Search(model, **options)), Session(http, **options)
    for choice, part in ANSWERS:
        session.answer(choice, part=part)
    assert search.ask().question.model_dump(mode="json") == session.view["query"]["question"]
    assert search.estimate.latent.tolist() == session.get("/export").json()["latent"]


def test_a_loaded_search_knows_what_was_asked_and_what_was_answered(model, faces, tmp_path):
    search = play(pbig.Search(model, parts=True, seed=0))
    search.save(path := tmp_path / "search.json")
    loaded = pbig.Search.load(path, faces)
    assert (loaded.parts, state(loaded)) == (model.parts, state(search))
    for _ in ANSWERS:
        search.undo(), loaded.undo()
        assert state(loaded) == state(search)


@pytest.mark.parametrize(
    ("options", "told", "cause"),
    [
        ({"parts": True}, {"part": "tail"}, "unknown part 'tail'; this search has: hair"),
        ({"parts": True}, {"part": "hair", "best": True}, "best needs an answer about whole"),
        ({}, {"part": "hair"}, "this search has: none"),
        ({"parts": True, "strategy": "pbig"}, {"part": "hair"}, "this search has: none"),
        ({"parts": True, "artifact": None}, {"part": "hair"}, "this search has: none"),
    ],
    ids=str,
)
def test_a_bad_answer_is_named_and_changes_nothing(model, options, told, cause):
    search = pbig.Search(model, **options)
    before = state(search)
    with pytest.raises(InvalidInputError, match=cause):
        search.tell(search.ask(), 0, **told)
    assert state(search) == before


def test_a_strategy_without_the_ability_neither_asks_nor_hears_about_a_part(model):
    class Curious(Strategy):
        def __init__(self, inputs):
            self._space = inputs.space

        def observe(self, observations):
            raise AssertionError(observations)

        def propose(self, turn):
            latents = self._space.sample(turn.choices, turn.rng)
            return Proposal(latents[0], [ScoredQuery(latents, question=ClosestPart(part=TOP))])

    register(StrategySpec("curious", Curious))
    search = pbig.Search(model, strategy="curious", parts=True)
    with pytest.raises(FaultError, match="only about the parts in its inputs"):
        search.ask()
    latents = model.space.sample(2, np.random.default_rng(0))
    with pytest.raises(InvalidInputError, match="takes no answers about a part"):
        search.observe([Observation.of(latents, 0, question=ClosestPart(part=TOP))])


def test_a_notebook_names_the_part_and_dims_the_rest(model):
    images = model.sample(2, seed=0)
    html = pbig.Query(ClosestPart(part=TOP), images, np.empty(0))._repr_html_()
    assert "at the &lt;b&gt;top&lt;/b&gt;. Which is closest?" in html
    files = re.findall('base64,([^"]+)', html)
    shown = np.array([Image.open(io.BytesIO(base64.b64decode(file))) for file in files])
    np.testing.assert_array_equal(shown[:, :64], np.array(images)[:, :64])
    assert shown[:, 64:].mean() < 0.5 * np.array(images)[:, 64:].mean()
