"""Questions about a part, and answers about a part of the person's own choice."""

import io

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.support.client import Session
from tests.support.page import (
    PHONE,
    button,
    expect_answers,
    look_at_question,
    press,
    start,
    until_a_part_is_asked,
)
from tests.support.studies import Study

WHOLE = "Look at the whole picture."


def test_the_page_asks_for_parts_and_a_session_without_them_shows_none(open_page, session):
    page = open_page()
    with page.expect_request("**/v1/sessions") as created:
        start(page)
    assert created.value.post_data_json["parts"] is True

    page.goto(session.link)
    expect(page.locator("#question")).to_have_text("Which is closer?")
    expect(page.locator(".verdicts button:visible")).to_have_count(2)


def test_a_question_about_a_part_is_marked_and_announced(open_page, http):
    session = Session(http, choices=4, parts=True, practice=True, seed=0)
    name, before = until_a_part_is_asked(session), session.view["answers"]
    page = open_page(session.link)
    for place in ("#question", "#spoken"):
        expect(page.locator(place)).to_contain_text(f"Look only at the {name}.")
    expect(button(page, f"This one’s {name}: picture 4")).to_be_visible()
    expect(page.locator(":is(#choices, #target) .marking")).to_have_count(5)
    expect(page.locator(".star:visible")).to_have_count(0)
    page.keyboard.press("c")
    expect_answers(page, before + 1)
    assert session.events("answered")[-1]["choice"] == "unsure"


def test_the_person_can_answer_about_a_part_for_one_query(open_page, http):
    session = Session(http, choices=4, parts=True, seed=0)
    page = open_page(session.link, **PHONE)
    expect(page.locator("#question")).to_contain_text(WHOLE)
    expect(button(page, "Can’t tell")).to_be_hidden()
    press(page, "Just one part…")
    press(page, "eyes")
    expect(page.locator("#spoken")).to_contain_text("Look only at the eyes.")
    press(page, "Whole picture")
    expect(page.locator("#spoken")).to_contain_text(WHOLE)
    expect(page.locator("#choices .marking")).to_have_count(0)

    press(page, "Just one part…")
    press(page, "hair")
    press(page, "This one’s hair: picture 2")
    expect_answers(page, 1)
    (answer,) = session.events("answered")
    assert (answer["choice"], answer["part"]) == (1, "hair")
    press(page, "Undo")
    expect_answers(page, 0)
    expect(page.locator("#question")).to_contain_text(WHOLE)


def test_overlapping_boxes_are_marked_as_one_shape_and_a_name_stays_text(open_page, session):
    part = {"name": "<b>top</b>", "boxes": [[0, 0, 0.6, 0.4], [0.4, 0.2, 1, 0.6]]}
    view = session.view | {"parts": [part], "query": session.view["query"] | {"part": part}}
    Image.new("RGB", (8, 8), "black").save(black := io.BytesIO(), "png")
    page = open_page("/healthz")
    page.route(f"**{session.path}", lambda route: route.fulfill(json=view))
    page.route("**/v1/images/**", lambda route: route.fulfill(body=black.getvalue()))
    page.goto(session.link)
    expect(page.locator("#subject")).to_have_text("Look only at the <b>top</b>.")
    seen = np.asarray(Image.open(io.BytesIO(page.locator("#choices img").first.screenshot())))

    def shade(x, y):
        return seen[int(y * len(seen)), int(x * len(seen)), 0]

    inside = [(0.2, 0.2), (0.5, 0.3), (0.4, 0.3), (0.6, 0.3), (0.5, 0.2), (0.8, 0.5)]
    assert {shade(*point) for point in inside} == {0}
    assert all(100 < shade(*point) < 200 for point in [(0.8, 0.1), (0.2, 0.5), (0.5, 0.8)])


@pytest.mark.parametrize("mode", ["viewed", "free"])
def test_in_a_study(open_page, http, mode):
    arms = [{"name": "a", "choices": 4, "parts": True}]
    checks = {"attention": 0, "repeats": 0}
    person = Study(http, mode=mode, answers=40, arms=arms, checks=checks, seed=0).join()
    name = until_a_part_is_asked(person)
    page = open_page(person.link)
    expect(page.locator("#question")).to_contain_text(f"Look only at the {name}.")
    expect(page.locator("#target .marking:visible")).to_have_count(int(mode == "viewed"))
    look_at_question(page)
    press(page, "Can’t tell")
    expect(page.locator("#round")).to_contain_text(f"Question {person.view['answers'] + 2} of 40")
