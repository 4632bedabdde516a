"""With `Prefer: previews`, a query's pictures come inside the reply that opens it."""

import base64
import io

import numpy as np
import pytest
from PIL import Image

from tests.support.client import Session
from tests.support.processes import Service, operator
from tests.support.studies import Study

PREFIX = "data:image/jpeg;base64,"


@pytest.fixture
def http(http):
    http.headers["Prefer"] = "respond-async, Previews"
    return http


def on_screen(view):
    return [*view["query"]["images"], *([view["estimate"]["image"]] if view["estimate"] else [])]


def assert_previews_show_their_pictures(session):
    previews = session.view["previews"]
    assert list(previews) == on_screen(session.view)
    for url, preview in previews.items():
        assert preview.startswith(PREFIX)
        jpeg = Image.open(io.BytesIO(base64.b64decode(preview.removeprefix(PREFIX))))
        assert jpeg.format == "JPEG"
        assert (
            np.abs(np.asarray(jpeg, np.float32) - session.pixels(url)).mean() < 6
        )  # Another face: over 20


def test_each_change_that_opens_a_query_brings_its_pictures(http):
    session = Session(http, choices=4, parts=True)
    assert_previews_show_their_pictures(session)
    for change in (
        lambda: session.answer(0),
        lambda: session.answer(3),
        lambda: session.do("undo"),
        lambda: session.do("rewind", answers=0),
        lambda: session.do("condition", condition={"hair": "bald"}),
        lambda: (session.do("refinements"), session.do("adjust", picture=1)),
    ):
        change()
        assert_previews_show_their_pictures(session)


def test_other_replies_bring_none_and_a_result_is_a_png(http):
    session = Session(http)
    assert session.do("best")["previews"] == session.get().json()["previews"] == {}
    assert session.do("finish")["previews"] == {}
    assert http.get(session.view["result"]["image"]).content.startswith(b"\x89PNG")


def test_a_caller_that_does_not_ask_gets_none(http):
    del http.headers["Prefer"]
    session = Session(http)
    assert session.view["previews"] == session.answer(0)["previews"] == {}


def test_a_study_sends_nothing_that_it_hides(http):
    arms = [{"name": "a", "aids": {"estimate": False}}]
    person = Study(http, mode="viewed", arms=arms).join()
    person.answer(0)
    assert person.view["estimate"] is None
    assert_previews_show_their_pictures(person)
    unready = Study(http, mode="semi-viewed").join()
    assert unready.view["query"] is None
    assert unready.view["previews"] == {}


def test_an_answer_is_acknowledged_though_its_pictures_cannot_be_drawn(home, start_orchestrator):
    with (
        Service("generator", home) as generator,
        start_orchestrator(generator_target=generator.ready().target) as orchestrator,
        operator(orchestrator.url) as http,
    ):
        http.headers["Prefer"] = "previews"
        session = Session(http)
        assert session.view["previews"]
        generator.kill()
        assert session.answer(0)["answers"] == 1
        assert session.view["previews"] == {}
        assert http.get(session.view["query"]["images"][0]).status_code == 503
