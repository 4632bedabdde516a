"""Queries and answers about one part of the pictures."""

import pytest

from pbig.client import Client
from pbig.models.folder import read_folder
from tests.support.client import Session, assert_problem
from tests.support.processes import KEY


@pytest.fixture
def session(http):
    return Session(http, parts=True, choices=4, seed=0)


def test_a_session_pins_the_models_parts_and_asks_about_them(session, http):
    (faces,) = [m for m in http.get("/v1/models").json()["models"] if m["name"] == "faces"]
    assert session.view["parts"] == faces["parts"] == session.events("created")[0]["parts"]
    assert "hair" in [part["name"] for part in faces["parts"]]
    query = session.until_asked_about_a_part()
    assert query["part"] in faces["parts"]
    assert query["question"] == {"kind": "part", "part": query["part"]}
    assert session.answer("unsure")["best"] is None
    assert session.do("undo")["query"]["part"] == query["part"]


@pytest.mark.parametrize(
    "body",
    [{}, {"parts": True, "strategy": "pbig"}, {"parts": True, "model": "unlearned"}],
    ids=str,
)
def test_without_parts_it_asks_about_whole_pictures_alone(http, offer, variant, body):
    if "model" in body:
        manifest = variant / "model.json"
        manifest.write_text(manifest.read_text().replace('"faces"', '"unlearned"'))
        offer(read_folder(variant))
    session = Session(http, **body)
    for _ in range(4):
        assert (session.view["parts"], session.view["query"]["part"]) == ([], None)
        session.answer(0)
    id = session.view["query"]["id"]
    assert_problem(session.post("/answers", query_id=id, choice="unsure"), 422, "not 'unsure'")
    assert_problem(session.post("/answers", query_id=id, choice=0, part="hair"), 422, "has: none")
    assert session.get().json() == session.view


def test_naming_a_part_changes_what_is_learned(http):
    estimates = set()
    for part in ("hair", "eyes"):
        session = Session(http, parts=True, choices=4, seed=0)
        session.answer(1, part=part)
        assert session.events("answered")[0]["part"] == part
        estimates.add(tuple(session.get("/export").json()["latent"]))
    assert len(estimates) == 2


def test_a_repeat_must_be_about_the_same_part(session):
    query = session.until_asked_about_a_part()
    asked, body = query["part"]["name"], {"query_id": query["id"], "choice": "unsure"}
    other = next(part["name"] for part in session.view["parts"] if part["name"] != asked)
    assert_problem(session.post("/answers", **body, part="tail"), 422, "unknown part 'tail'")
    view = session.answer("unsure")
    for part in (None, asked):
        assert session.post("/answers", **body, part=part).json() == view
    assert_problem(session.post("/answers", **body, part=other), 409, "different answer")

    query, view = view["query"], session.answer(2, part=other)
    assert session.post("/answers", query_id=query["id"], choice=2, part=other).json() == view


def test_each_query_has_its_strategys_revision(http):
    sessions = (Session(http, strategy=strategy) for strategy in ("ideal-point", "pbig"))
    assert [session.events("shown")[0]["strategy_revision"] for session in sessions] == [2, 1]


def test_the_client_answers_about_parts(orchestrator):
    with Client(orchestrator.url, KEY) as pbig:
        session = pbig.start("faces", parts=True)
        assert session.answer("unsure", part=session.view.parts[0].name).answers == 1
        assert session.view.query.part in (None, *session.view.parts)
