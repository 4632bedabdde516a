"""The session API, through the real services."""

import json
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import pytest

from tests.support.client import Session, assert_problem, decode_png
from tests.support.processes import free_port, run_pbig


def shown(session):
    return [(event["estimate"], event["latents"]) for event in session.events("shown")]


@pytest.mark.parametrize("choice", [0, 1, "equal", "neither"])
def test_an_answer_brings_a_new_query(session, choice):
    first = session.view
    second = session.answer(choice)
    assert (first["answers"], second["answers"]) == (0, 1)
    assert second["query"]["id"] != first["query"]["id"]
    assert second["filmstrip"] == [first["estimate"]]
    assert session.get().json() == second


def test_images_are_the_logged_latents(session, faces):
    ((estimate, latents),) = shown(session)
    urls = [session.view["estimate"]["image"], *session.view["query"]["images"]]
    expected = faces.generate(np.array([estimate, *latents], np.float32))
    assert np.abs(np.stack([session.pixels(url) for url in urls]) - expected).max() <= 1


def test_a_seed_and_the_answers_decide_the_images(http):
    sessions = [Session(http, seed=seed) for seed in (7, 7, 8)]
    for session in sessions:
        for choice in (0, "equal", 1):
            session.answer(choice)
    assert shown(sessions[0]) == shown(sessions[1]) != shown(sessions[2])


def test_a_gallery(http):
    session = Session(http, choices=9)
    assert len(set(session.answer(8)["query"]["images"])) == 9


def test_a_repeat_changes_nothing_and_a_contradiction_conflicts(session):
    query_id = session.view["query"]["id"]
    session.answer(0)
    current = session.answer(1)
    assert session.post("/answers", query_id=query_id, choice=0).json() == current
    conflict = session.post("/answers", query_id=query_id, choice=1)
    assert_problem(conflict, 409, "different answer")
    assert conflict.json()["view"] == current


def test_twenty_copies_over_two_replicas_count_once(session, orchestrator, start_orchestrator):
    body = {"query_id": session.view["query"]["id"], "choice": 1}

    def send(service):
        url = f"{service.url}{session.path}/answers"
        return httpx.post(url, json=body, headers=session.headers, timeout=60)

    with start_orchestrator() as other, ThreadPoolExecutor(20) as pool:
        replies = list(pool.map(send, [orchestrator, other] * 10))
        assert httpx.get(other.url + session.view["estimate"]["image"]).status_code == 200
    assert [reply.json() for reply in replies] == [session.get().json()] * 20
    assert (len(session.events("answered")), len(shown(session))) == (1, 2)


def test_an_answer_is_kept_while_the_reward_service_is_down(session, start_orchestrator):
    body = {"query_id": session.view["query"]["id"], "choice": 1}
    with start_orchestrator(reward_target=f"127.0.0.1:{free_port()}") as cut_off:
        reply = httpx.post(
            f"{cut_off.url}{session.path}/answers", json=body, headers=session.headers
        )
        assert_problem(httpx.get(f"{cut_off.url}/readyz"), 503, "reward")
    assert_problem(reply, 503, "reward")
    assert reply.headers["Retry-After"] == "1"
    view = session.get().json()
    assert view["answers"] == 1
    assert view["query"]["id"] != body["query_id"]


def test_undo_shows_the_earlier_images_under_a_new_id(session):
    earlier = session.answer(0)
    later = session.answer(1)
    undone = session.do("undo")
    assert (undone["answers"], undone["estimate"]) == (1, earlier["estimate"])
    assert undone["query"]["images"] == earlier["query"]["images"]
    assert undone["query"]["id"] != earlier["query"]["id"]

    assert session.post("/undo", revision=later["revision"]).json() == undone
    assert session.post("/answers", query_id=earlier["query"]["id"], choice=1).json() == undone
    assert_problem(
        session.post("/answers", query_id=later["query"]["id"], choice=0), 409, "replaced"
    )
    assert session.answer(0)["answers"] == 2


def test_there_is_nothing_to_undo_at_the_start(session):
    assert not session.view["can_undo"]
    assert_problem(session.post("/undo", revision=session.view["revision"]), 409, "nothing to undo")


@pytest.mark.parametrize("action", ["undo", "best", "finish"])
def test_a_stale_revision_conflicts(session, action):
    stale = session.view["revision"]
    current = session.answer(0)
    assert_problem(session.post(f"/{action}", revision=stale), 409, "revision")
    assert session.get().json() == current


def test_correcting_attributes_keeps_the_answers_and_can_be_undone(http, faces):
    def hair(turn):
        estimate, latents = shown(session)[turn]
        return set(faces.space.labels(np.array([estimate, *latents], np.float32))[:, 0])

    session = Session(http, condition={"hair": "black", "glasses": None})
    before = session.answer(0)
    after = session.do("condition", condition={"hair": "grey"})
    assert (after["answers"], after["condition"]) == (1, {"hair": "grey"})
    assert (hair(1), hair(2)) == ({1}, {5})
    repeat = session.post("/condition", revision=before["revision"], condition={"hair": "grey"})
    assert repeat.json() == after
    assert session.do("undo")["condition"] == {"hair": "black"}


def test_any_picture_can_be_marked_best(session):
    first = session.view["estimate"]["image"]
    view = session.answer(0)
    marked = session.do("best")
    assert (marked["best"]["image"], marked["query"]) == (view["estimate"]["image"], view["query"])
    assert session.post("/best", revision=view["revision"]).json() == marked
    assert_problem(session.post("/best", revision=view["revision"], choice=0), 409, "revision")
    assert session.do("best", choice=1)["best"]["image"] == view["query"]["images"][1]
    assert session.do("best", answers=0)["best"]["image"] == first


@pytest.mark.parametrize(("keep", "kept"), [(None, "best"), ("estimate", "estimate")])
def test_finishing_keeps_a_result_and_takes_no_more(session, keep, kept):
    session.do("best")
    last = session.answer(0)
    finished = session.do("finish", keep=keep)
    assert (finished["status"], finished["query"]) == ("finished", None)
    assert finished["result"]["image"] == last[kept]["image"]
    assert session.post("/finish", revision=last["revision"], keep=keep).json() == finished
    assert_problem(
        session.post("/answers", query_id=last["query"]["id"], choice=0), 409, "finished"
    )
    assert_problem(session.post("/undo", revision=finished["revision"]), 409, "finished")


def test_an_export_draws_the_result_again(session, home):
    session.answer(0)
    result = session.pixels(session.do("finish")["result"]["image"])
    export = session.get("/export")
    assert "token" not in export.text
    (home / "history.json").write_text(json.dumps(export.json()))
    run_pbig(home, "sample", "faces", "--latent", "history.json", "--out", "again")
    assert np.abs(decode_png((home / "again" / "00000.png").read_bytes()) - result).max() <= 1


def test_the_filmstrip_stays_short(session):
    for _ in range(17):
        view = session.answer("neither")
    assert [frame["answers"] for frame in view["filmstrip"]] == list(range(0, 17, 2))


def test_deleting_erases_the_log_and_its_images(session, http, redis_server):
    view = session.answer(0)
    assert session.delete().status_code == 204
    assert_problem(session.get(), 404, "deleted")
    assert_problem(session.post("/answers", query_id=view["query"]["id"], choice=0), 404, "deleted")
    assert_problem(http.get(view["estimate"]["image"]), 404, "deleted")
    left = redis_server.client.keys(f"*{view['id']}*")
    assert left == [f"pbig:record:erased:{view['id']}".encode()]


def test_models_and_their_samples(http):
    (model,) = http.get("/v1/models").json()["models"]
    assert [attribute["name"] for attribute in model["attributes"]] == ["hair", "glasses"]
    url = model["samples"][0]
    assert http.get(url, params={"hair": "black"}).content != http.get(f"{url}?hair=grey").content
    assert_problem(http.get(url, params={"hair": "green"}), 422, "green")


def test_openapi_describes_the_errors(http):
    document = http.get("/openapi.json").json()
    responses = document["paths"]["/v1/sessions/{id}/answers"]["post"]["responses"]
    assert "application/problem+json" in responses["4XX"]["content"]
    assert "Problem" in document["components"]["schemas"]
