"""The page while a slow model draws."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.client import Session
from tests.support.page import LEFT, PHONE, button, expect_answers, pause_is_over, press
from tests.support.slow import SIDE, serve_slow_model


@pytest.fixture
def slow(tmp_path, offer, http):
    yield from serve_slow_model(tmp_path, offer, http)


def expect_question(page, text="Which is clos"):
    expect(page.locator("#question")).to_contain_text(text)
    pause_is_over(page)


def test_pictures_show_as_they_come_and_the_wait_is_no_part_of_the_answer(open_page, slow, http):
    page = open_page("/healthz")
    page.clock.install()
    with slow.held() as before:
        page.goto((session := Session(http, model="slow")).link)
        expect_question(page, "0 of 2 done")
        slow.allow(before + 1)
        expect_question(page, "1 of 2 done")
        expect(page.locator("#spoken")).to_contain_text("1 of 2 done")
        expect(button(page, re.compile("^Still being drawn"))).to_be_disabled()
        for _ in range(3):
            with page.expect_request("**/v1/images/**"):
                page.clock.fast_forward(100_000)
        expect(page.get_by_role("status")).to_be_empty()
        for key in ("1", "e"):
            page.keyboard.press(key)
        slow.allow(before + 2)
        expect_question(page)
        expect(page.locator("#estimate img")).to_have_class("drawing")
        press(page, LEFT)
        expect_answers(page, 1)
    (answer,) = session.events("answered")
    assert answer["milliseconds"] < 100_000


def test_a_screen_of_waiting_pictures_leaves_a_connection_for_undo(open_page, slow, http):
    with slow.held():
        (session := Session(http, model="slow", choices=9)).answer(0)
        expect_answers(page := open_page(session.link), 1)
        press(page, "Undo")
        expect_answers(page, 0)


@pytest.mark.parametrize(("device", "ratio", "side"), [(PHONE, 1, 256), (PHONE, 3, 512)])
def test_choices_come_at_the_size_shown_and_the_result_whole(
    open_page, slow, http, device, ratio, side
):
    page = open_page(Session(http, model="slow").link, device_scale_factor=ratio, **device)
    expect_question(page)
    expect(page.locator("#choices img").first).to_have_js_property("naturalWidth", side)
    press(page, "Finish")
    press(page, "Keep the estimate")
    expect(page.get_by_alt_text("Your result")).to_have_js_property("naturalWidth", SIDE)
    assert "size" not in page.get_by_role("link", name="Download picture").get_attribute("href")


def test_a_slider_draws_only_where_it_comes_to_rest(open_page, slow, http):
    expect_question(page := open_page(Session(http, model="slow").link))
    slid = []
    page.on("request", lambda request: "slider" in request.url and slid.append(request.url))
    press(page, "Fine-tune")
    expect(preview := page.locator(".tuning img")).to_be_visible()
    page.get_by_label("Direction 1").evaluate(
        """(slider) => [0.2, 0.4, 0.7].forEach((value) => {
          slider.value = value;
          slider.dispatchEvent(new Event("input", { bubbles: true }));
        })"""
    )
    expect(preview).to_have_attribute("src", re.compile("slider=0.7"))
    expect(page.locator(".tuning figure")).to_have_attribute("aria-busy", "false")
    assert len(slid) == 1
