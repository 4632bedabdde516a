"""What a person needs near the end: progress, going back, alternatives and sliders."""

import numpy as np
import pytest

from tests.support.client import Session, assert_problem


def test_the_default_strategy_reports_progress_and_pins_its_embedding(session, http):
    assert (session.view["strategy"], session.view["progress"]) == (
        "ideal-point",
        {"value": round(1 / 501, 3), "state": "searching"},
    )
    assert 0 <= session.answer(0)["progress"]["value"] < 0.1
    shipped = http.get("/v1/models/faces/embeddings").json()["current"]
    assert session.events("created")[0]["embedding"] == shipped is not None


def test_the_papers_strategy_offers_neither_progress_nor_refinements(http):
    session = Session(http, strategy="pbig")
    assert session.view["progress"] is None
    assert_problem(session.post("/refinements", revision=2), 422, "offers no refinements")


@pytest.mark.parametrize("strategy", ["ideal-point", "pbig"])
def test_going_back_gives_the_earlier_screen(http, strategy):
    session = Session(http, strategy=strategy)
    views = [session.view, *(session.answer(n % 2) for n in range(3))]
    session.do("condition", condition={"hair": "grey"})
    last = session.answer(0)
    listed = session.get("/estimates").json()["estimates"]
    assert [estimate["answers"] for estimate in listed] == [0, 1, 2, 3, 4]

    back = session.do("undo", answers=1)
    for field in ("answers", "estimate", "progress", "condition"):
        assert back[field] == views[1][field]
    assert (back["query"]["images"], back["estimate"]) == (views[1]["query"]["images"], listed[1])
    assert session.post("/undo", revision=last["revision"], answers=1).json() == back
    assert_problem(session.post("/undo", revision=last["revision"], answers=0), 409, "revision")
    assert_problem(session.post("/undo", revision=back["revision"], answers=1), 422, "less than")
    assert len(session.events("answered")) == 4
    assert session.answer(0)["answers"] == 2


def test_refinements_last_until_the_next_answer(session):
    before = session.answer(0)
    view = session.do("refinements")
    assert (view["query"], view["refinements"]["sliders"]) == (before["query"], 3)
    estimate, *alternatives = map(session.pixels, view["refinements"]["images"])
    assert np.abs(estimate - session.pixels(view["estimate"]["image"])).max() <= 1
    assert len({picture.tobytes() for picture in (estimate, *alternatives)}) == 5
    for revision in (before["revision"], view["revision"]):
        assert session.post("/refinements", revision=revision).json() == view
    assert session.answer(1)["refinements"] is None


def test_an_adjustment_becomes_the_estimate_and_the_best_and_can_be_undone(session):
    before = session.answer(0)
    offered = session.do("refinements")
    url = offered["refinements"]["images"][2]
    slid = session.pixels(f"{url}&slider=0.5&slider=0&slider=-1")
    assert np.abs(slid - session.pixels(url)).mean() > 1

    body = {"picture": 2, "sliders": [0.5, 0, -1]}
    view = session.do("adjust", **body)
    assert view["answers"] == 2
    for shown in ("estimate", "best"):
        assert np.abs(session.pixels(view[shown]["image"]) - slid).max() <= 1
    assert session.post("/adjust", revision=offered["revision"], **body).json() == view
    assert_problem(session.post("/adjust", revision=offered["revision"]), 409, "revision")
    assert session.do("undo")["estimate"] == before["estimate"]


def fine_tune(session, **body):
    session.do("refinements")
    return session.do("adjust", picture=1, **body)


def test_an_adjustment_can_leave_the_best_alone(session):
    marked = session.do("best", choice=1)["best"]
    view = fine_tune(session, best=False)
    assert (view["answers"], view["best"], marked["is_estimate"]) == (1, marked, False)
    repeat = {"revision": view["revision"] - 2, "picture": 1}
    assert session.post("/adjust", **repeat, best=False).json() == view
    assert_problem(session.post("/adjust", **repeat), 409, "revision")


def test_undo_brings_back_the_best_that_an_adjustment_replaced(session):
    marked = session.do("best", choice=1)["best"]
    first = fine_tune(session)["best"]
    view = fine_tune(session)
    assert view["best"]["is_estimate"]
    assert view["best"]["image"] not in (first["image"], view["estimate"]["image"])
    assert not session.answer(0)["best"]["is_estimate"]
    assert [session.do("undo")["best"] for _ in range(3)] == [view["best"], first, marked]


def test_undo_keeps_a_best_that_was_marked_after_the_adjustment(session):
    fine_tune(session)
    marked = session.do("best", choice=0)["best"]
    assert session.do("undo")["best"] == marked


def test_the_best_can_be_cleared(session):
    marked = session.do("best", choice=0)
    both = session.post("/best", revision=marked["revision"], clear=True, choice=0)
    assert_problem(both, 422, "clear takes neither")
    view = session.do("best", clear=True)
    assert (view["best"], view["query"]) == (None, marked["query"])
    for revision in (marked["revision"], view["revision"]):
        assert session.post("/best", revision=revision, clear=True).json() == view
    assert session.do("finish")["result"]["image"] == view["estimate"]["image"]


def test_a_rewind_keeps_a_later_correction_and_can_be_undone(session, faces):
    session.answer(0), session.answer(1)
    session.do("condition", condition={"hair": "grey"})
    last = session.answer(0)

    back = session.do("rewind", answers=1)
    assert (back["answers"], back["condition"]) == (1, {"hair": "grey"})
    shown = session.events("shown")[-1]
    latents = np.array([shown["estimate"], *shown["latents"]], np.float32)
    assert set(faces.space.labels(latents)[:, 0]) == {5}
    assert session.post("/rewind", revision=last["revision"], answers=1).json() == back
    assert_problem(session.post("/rewind", revision=last["revision"], answers=0), 409, "revision")
    assert_problem(session.post("/rewind", revision=back["revision"], answers=1), 422, "less than")

    session.answer(1), session.do("undo")
    again = session.do("undo")
    for field in ("answers", "estimate", "progress", "condition", "filmstrip"):
        assert again[field] == last[field]
    assert again["query"]["images"] == last["query"]["images"]
    assert session.answer(0)["answers"] == 4


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"picture": 5}, "5 pictures"),
        ({"sliders": [0] * 4}, "3 sliders"),
        ({"sliders": [2]}, "or equal to 1"),
    ],
)
def test_a_bad_adjustment_changes_nothing(session, body, cause):
    view = session.do("refinements")
    assert_problem(session.post("/adjust", revision=view["revision"], **body), 422, cause)
    assert session.get().json() == view


@pytest.mark.parametrize("positions", ["&slider=nan", "&slider=9", "&slider=0" * 4])
def test_a_bad_slider_in_an_image_url_is_refused(session, positions):
    url = session.do("refinements")["refinements"]["images"][0]
    assert_problem(session.http.get(url + positions), 422, "slider")
