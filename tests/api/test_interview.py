"""Questions in words about a model's attributes."""

import numpy as np
import pytest

import pbig
from pbig.client import Client
from tests.support.client import Session, assert_problem
from tests.support.labelled import labelled
from tests.support.large_models import stylegan2
from tests.support.processes import KEY, eventually

HAIR = {"name": "hair", "values": ["bald", "black", "blond", "brown", "ginger", "grey"]}


@pytest.fixture
def session(http):
    return Session(http, interview=True, parts=True, seed=0)


def shown(session):
    return np.stack([session.pixels(url) for url in session.view["query"]["images"]])


def latent(session):
    return session.get("/export").json()["latent"]


def test_a_session_shows_what_the_library_does(session, faces):
    model = pbig.Model.load(faces.folder.path, device="cpu")
    search = pbig.Search(model, choices=2, interview=True, parts=True, seed=0)
    assert (session.view["interview"], session.view["query"]["attribute"]) == (True, HAIR)
    for choice in (4, 1, 0, 1):
        query = search.ask()
        asked = query.attribute and query.attribute.model_dump(mode="json")
        assert session.view["query"]["attribute"] == asked
        np.testing.assert_allclose(shown(session), np.stack(query.images), atol=1)
        search.tell(query, choice)
        session.answer(choice)
    assert (asked, session.view["condition"]) == (None, {})


def test_it_is_off_unless_it_is_asked_for_and_possible(http, offer, faces, tmp_path):
    start = faces.space.sample(1, np.random.default_rng(0))[0].tolist()
    for body in (
        {"interview": False},
        {"strategy": "pbig"},
        {"model": offer(stylegan2(tmp_path / "unlabelled", [8, 8]))},
        {"condition": {"hair": "grey", "glasses": "no"}},
        {"start": start},
    ):
        query = Session(http, **{"interview": True} | body).view["query"]
        assert (query["attribute"], len(query["images"])) == (None, 2), body
    assert Session(http).view["interview"] is False


def test_it_takes_only_a_value_or_unsure_and_no_sample_is_best(session):
    id = session.view["query"]["id"]
    for body, cause in [
        ({"choice": 6}, "0 to 5"),
        ({"choice": "equal"}, "not 'equal'"),
        ({"choice": "neither"}, "not 'neither'"),
        ({"choice": 0, "part": "hair"}, "names no part"),
    ]:
        assert_problem(session.post("/answers", query_id=id, **body), 422, cause)
    marked = session.post("/best", revision=session.view["revision"], choice=0)
    assert_problem(marked, 422, "only samples")
    assert session.get().json() == session.view

    view = session.answer(5)
    assert session.post("/answers", query_id=id, choice=5).json() == view
    assert_problem(session.post("/answers", query_id=id, choice=4), 409, "different answer")


def test_undo_rewind_and_corrections_lead_back_to_the_question(session):
    samples = session.view["query"]["images"]
    session.answer(4)
    assert session.do("undo")["query"]["images"] == samples
    session.answer(2)
    blond = latent(session)
    while session.view["query"]["attribute"]:
        session.answer("unsure")
    session.answer(0)
    assert session.do("rewind", answers=0)["query"]["images"] == samples

    assert session.do("condition", condition={"hair": "grey"})["query"]["attribute"] != HAIR
    assert session.do("condition", condition={})["query"]["attribute"] == HAIR
    session.answer(2)
    assert (latent(session), np.argmax(blond[32:38])) == (blond, 2)
    session.do("condition", condition={"hair": "grey"})
    assert np.argmax(latent(session)[32:38]) == 5


def test_the_export_names_each_value_also_from_the_archive(session, redis_server):
    session.answer("unsure")
    session.do("undo")
    session.answer(4)
    while session.view["query"]["attribute"]:
        session.answer(0)
    session.answer(1)
    session.do("finish")
    eventually(lambda: not redis_server.client.exists(f"pbig:log:session:{session.view['id']}"))
    unsure, ginger, *_, pictures = session.events("answered")
    assert (unsure["choice"], unsure["attribute"], unsure["value"]) == ("unsure", "hair", None)
    assert (ginger["choice"], ginger["attribute"], ginger["value"]) == (4, "hair", "ginger")
    assert "attribute" not in pictures


@pytest.mark.parametrize("count", [12, 32])
def test_an_attribute_with_many_values(http, offer, tmp_path, count):
    values = [f"kind {i}" for i in range(count)]
    session = Session(
        http, model=offer(labelled(tmp_path / "kinds", "kind", values)), interview=True
    )
    assert session.view["query"]["attribute"]["values"] == values
    assert len(shown(session)) == count
    assert len(session.answer(count - 1)["query"]["images"]) == 2
    assert np.argmax(latent(session)[2:]) == count - 1

    session.headers["Prefer"] = "previews"
    view = session.do("undo")
    assert set(view["previews"]) >= set(view["query"]["images"])


def test_the_client_answers_in_words(orchestrator):
    with Client(orchestrator.url, KEY) as client:
        session = client.start("faces", interview=True)
        assert session.view.query.attribute.model_dump() == HAIR
        assert session.answer(5).answers == 1
