"""`pbig.Search`, as someone in a notebook uses it."""

import base64
import io
import json
import re
import subprocess
import sys

import numpy as np
import pytest
import torch
from PIL import Image

import pbig
from pbig.errors import FaultError, InvalidInputError
from pbig.models.folder import read_folder
from pbig.models.folder_model import FolderModel
from pbig.search import Progress, Proposal, ScoredQuery, Strategy, StrategySpec, register
from pbig.search.registry import BUILT_IN
from tests.support.client import Session
from tests.support.processes import CHECKOUT
from tests.support.released import FACES_EMBEDDING

ANSWERS = [1, "equal", 0, "neither", 1, 1]
RELEASED = json.loads((CHECKOUT / "tests/data/searches-0.2.0.json").read_text())


@pytest.fixture(scope="module")
def model(faces):
    return pbig.Model.load(faces.folder.path, device="cpu")


def play(search, answers, **options):
    for choice in answers:
        search.tell(search.ask(), choice, **options)
    return search


def state(search):
    return (
        search.answers,
        search.ask().latents.tolist(),
        search.estimate.latent.tolist(),
        search.progress,
    )


def test_importing_the_package_loads_neither_torch_nor_numpy():
    code = "import sys, pbig, pbig.client; print({'torch', 'numpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def replay(model, then, **options):
    options |= {name: then[name] for name in ("strategy", "choices", "condition")}
    return play(pbig.Search(model, seed=7, **options), then["answers"])


@pytest.mark.parametrize("then", [then for then in RELEASED if then["strategy"] == "pbig"])
def test_the_papers_strategy_gives_the_pictures_of_0_2_0(model, then):
    """A session of 0.2.0 gave these latents. Other hardware rounds them a little differently."""
    search = replay(model, then)
    np.testing.assert_allclose(search.ask().latents, then["latents"], atol=0.02)
    np.testing.assert_allclose(search.estimate.latent, then["estimate"], atol=0.02)


@pytest.mark.parametrize("then", [then for then in RELEASED if then["strategy"] != "pbig"])
def test_ideal_point_goes_on_from_an_estimate_and_the_embedding_of_0_2_0(model, then):
    search = replay(model, then, artifact=FACES_EMBEDDING, start=then["estimate"], parts=True)
    assert (search.answers, search.parts) == (len(then["answers"]), ())
    assert len(np.unique(search.ask().latents, axis=0)) == then["choices"]
    assert search.space.admits(search.estimate.latent)


@pytest.mark.parametrize("strategy", BUILT_IN)
def test_it_shows_what_a_session_shows(http, model, strategy):
    options = {"strategy": strategy, "choices": 3, "seed": 5, "condition": {"glasses": "yes"}}
    search, session = pbig.Search(model, **options), Session(http, **options)
    for choice in ANSWERS:
        session.answer(choice)
    play(search, ANSWERS)
    served = [session.pixels(url) for url in session.view["query"]["images"]]
    np.testing.assert_allclose(search.ask().images, served, atol=1)
    assert search.estimate.latent.tolist() == session.get("/export").json()["latent"]
    assert (search.progress and vars(search.progress)) == session.view["progress"]


@pytest.mark.parametrize("one", [np.int64(1), np.uint8(1), np.array(1), torch.tensor(1)], ids=repr)
def test_any_type_of_integer_is_a_choice(model, one):
    plain, typed = (play(pbig.Search(model, seed=0), [choice] * 21) for choice in (1, one))
    assert state(typed) == state(plain)


@pytest.mark.parametrize(
    ("choice", "cause"),
    [
        (4, "out of range: the images are 0 to 3"),
        (-1, "out of range"),
        (np.int64(9), "out of range"),
        *[(c, "an integer from 0 to 3") for c in (1.0, "1", "Equal", None, True, np.True_, [1])],
    ],
    ids=repr,
)
def test_a_bad_choice_is_named_and_changes_nothing(model, choice, cause):
    search = play(pbig.Search(model, seed=0), [0])
    query, before = search.ask(), state(search)
    with pytest.raises(ValueError, match=cause):
        search.tell(query, choice)
    assert state(search) == before
    search.tell(query, 2)
    assert state(search) == state(play(pbig.Search(model, seed=0), [0, 2]))


def test_only_the_open_query_can_be_told(model):
    search, other = pbig.Search(model, seed=0), pbig.Search(model, seed=0)
    first = search.ask()
    assert search.ask() is first
    search.tell(first, 0)
    with pytest.raises(InvalidInputError, match="already answered"):
        search.tell(first, 0)
    second, before = search.ask(), state(search)
    for query, cause in ((first, "already answered"), (other.ask(), "another search"), (0, "ask")):
        with pytest.raises(InvalidInputError, match=cause):
            search.tell(query, 1)
    with pytest.raises(InvalidInputError, match="best needs a chosen image"):
        search.tell(second, "equal", best=True)
    assert state(search) == before
    search.undo()
    with pytest.raises(InvalidInputError, match="replaced by an undo"):
        search.tell(second, 0)
    search.tell(first, 1)


def test_changing_what_it_hands_out_changes_no_search(model):
    search = pbig.Search(model, seed=0)
    search.ask().latents[:] = search.estimate.latent[:] = 0
    assert state(play(search, [1])) == state(play(pbig.Search(model, seed=0), [1]))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"choices": 1}, "choices must be an integer from 2 to 9"),
        ({"seed": -1}, "seed must be"),
        ({"strategy": "guess"}, "unknown strategy 'guess'; choose from: ideal-point, pbig"),
        ({"settings": {"sigma": 1}}, "sigma"),
        ({"condition": {"hair": "green"}}, "choose from: bald"),
        ({"condition": {"text": "a hat"}}, "unknown attribute 'text'"),
        ({"condition": "black"}, "a condition is a dict"),
        ({"start": [1, 2]}, r"start must have shape \[n, 40\]"),
        ({"artifact": "none"}, "artifact must be"),
    ],
    ids=str,
)
def test_a_bad_argument_is_named(model, options, cause):
    with pytest.raises(InvalidInputError, match=cause):
        pbig.Search(model, **options)


@pytest.mark.parametrize("strategy", BUILT_IN)
def test_an_undone_answer_leaves_no_trace(model, strategy):
    search, straight = (pbig.Search(model, seed=1, strategy=strategy) for _ in range(2))
    with pytest.raises(InvalidInputError, match="no answer to undo"):
        search.undo()
    before = state(play(search, ANSWERS[:3]))
    play(search, [2, 3, 2], best=True).ask()
    for _ in range(3):
        search.undo()
    assert state(search) == before
    assert state(play(search, ANSWERS[3:])) == state(play(straight, ANSWERS))


@pytest.mark.parametrize("strategy", BUILT_IN)
def test_a_saved_search_goes_on_as_before_even_if_its_model_has_changed(
    faces, model, tmp_path, strategy
):
    options = {"condition": {"hair": "grey"}, "start": pbig.Search(model, seed=9).estimate.latent}
    search = play(pbig.Search(model, strategy=strategy, **options), [1, 2], best=True)
    play(search, ANSWERS).save(path := tmp_path / "search.json")
    loaded = pbig.Search.load(str(path), faces)  # That one has no warm start or embedding.
    assert state(loaded) == state(search)
    for each in (search, loaded):
        each.undo()
        each.undo()
    assert state(loaded) == state(search)
    assert state(play(loaded, ANSWERS)) == state(play(search, ANSWERS))


def test_loading_refuses_another_model_and_a_damaged_file(model, variant, tmp_path):
    play(pbig.Search(model), [0]).save(path := tmp_path / "search.json")
    with pytest.raises(InvalidInputError, match="saved with another model: faces"):
        pbig.Search.load(path, FolderModel(read_folder(variant)))
    for damaged in (
        path.read_bytes()[:500],
        path.read_bytes().replace(b'"format":1', b'"format":2'),
    ):
        path.write_bytes(damaged)
        with pytest.raises(InvalidInputError, match="isn't a search that this pbig can load"):
            pbig.Search.load(path, model)


def test_an_interruption_while_it_learns_loses_nothing(model, monkeypatch):
    search = play(pbig.Search(model, seed=0), [0, 1])
    strategy = search._strategy

    def half_done(observations):
        type(strategy).observe(strategy, observations)
        raise KeyboardInterrupt

    monkeypatch.setattr(strategy, "observe", half_done)
    with pytest.raises(KeyboardInterrupt):
        search.ask()
    assert state(search) == state(play(pbig.Search(model, seed=0), [0, 1]))


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
@pytest.mark.parametrize("strategy", BUILT_IN)
def test_it_works_where_gradients_are_off(model, strategy, mode):
    with mode():
        found = state(play(pbig.Search(model, seed=0, strategy=strategy), [0, 1]))
    assert found == state(play(pbig.Search(model, seed=0, strategy=strategy), [0, 1]))


def test_a_notebook_shows_the_pictures_with_their_indices(model):
    search = pbig.Search(model, choices=3)
    query = search.ask()
    for shown, images in ((query, query.images), (search.estimate, [search.estimate.image])):
        files = re.findall('base64,([^"]+)', shown._repr_html_())
        drawn = [Image.open(io.BytesIO(base64.b64decode(file))) for file in files]
        np.testing.assert_array_equal(drawn, images)
    assert re.findall("<figcaption>(.*?)<", query._repr_html_()) == ["0", "1", "2"]


def proposing(make):
    class Fixed(Strategy):
        def __init__(self, inputs):
            self._space = inputs.space.given({})

        def observe(self, observations):
            pass

        def propose(self, turn):
            return make(self._space.sample(turn.choices, turn.rng))

    register(StrategySpec("fixed", Fixed, abilities=["progress"]))
    return "fixed"


def test_the_query_with_the_highest_score_is_asked_with_the_fixed_attributes(model):
    def make(latents):
        return Proposal(
            latents[0], [ScoredQuery(0 * latents + score, score) for score in (1, 3, 2)]
        )

    search = pbig.Search(model, strategy=proposing(make), condition={"glasses": "yes"})
    assert (search.ask().latents[:, :32] == 3).all()
    assert search.ask().latents[:, -2:].tolist() == [[0, 1]] * 4


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda x: Proposal(x[0], []), "at least one query"),
        (lambda x: Proposal(x[0], [ScoredQuery(x, np.nan)]), "finite score"),
        (lambda x: Proposal(x[0], [ScoredQuery(x[:3])]), r"not \[3, 40\]"),
        (lambda x: Proposal(x[0] * np.nan, [ScoredQuery(x)]), "estimate must hold no NaN"),
        (lambda x: Proposal(x[0], [ScoredQuery(x)], Progress(2, "searching")), "from 0 to 1"),
    ],
)
def test_a_strategy_that_proposes_nonsense_is_blamed(model, make, cause):
    with pytest.raises(FaultError, match=f"strategy 'fixed' is at fault: .*{cause}"):
        pbig.Search(model, strategy=proposing(make)).ask()
