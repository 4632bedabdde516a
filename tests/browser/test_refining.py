"""The best, going back, progress and fine-tuning, in Chromium."""

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.support.client import Session
from tests.support.page import button, expect_answers, press, query_images, without_previews


def fine_tune(page):
    press(page, "Fine-tune")
    page.get_by_role("radio", name="Alternative 2").check()


def expect_best(page, url):
    expect(page.locator("#best img")).to_have_attribute("src", url)


def test_fine_tuning_keeps_the_picture_that_was_previewed(open_page, session):
    page = open_page(session.link)
    button(page, "Fine-tune").click()
    page.get_by_role("radio", name="Alternative 2").check()
    page.get_by_role("slider", name="Direction 2").fill("-0.7")
    preview = page.get_by_alt_text("The picture as you have tuned it")
    page.wait_for_function("image => image.src.includes('-0.7')", arg=preview.element_handle())
    previewed = session.pixels(preview.get_attribute("src"))
    button(page, "Use this picture").click()
    expect_answers(page, 1)

    button(page, "Finish").click()
    page.get_by_role("dialog").locator(".choice:visible").first.click()
    result = page.get_by_alt_text("Your result")
    expect(result).to_be_visible()
    assert np.abs(session.pixels(result.get_attribute("src")) - previewed).max() <= 1
    expect(page.get_by_text("It is not an identification")).to_be_visible()


def test_going_back_to_a_point_that_the_filmstrip_skips(open_page, session):
    views = [session.answer(n % 2) for n in range(20)]
    page = without_previews(open_page(session.link))
    button(page, "Estimate after 6 answers").click()
    page.get_by_role("slider", name="Number of answers").fill("7")
    expect(page.get_by_text("takes back your last 13 answers")).to_be_visible()
    button(page, "Go back").click()
    expect_answers(page, 7)
    assert [url[url.index("/v1") :] for url in query_images(page)] == views[6]["query"]["images"]


def test_fine_tuning_replaces_the_best_only_when_asked_and_undo_brings_it_back(open_page, session):
    best = session.do("best", choice=1)["best"]["image"]
    page = open_page(session.link)
    fine_tune(page)
    press(page, "Use this picture")
    expect_answers(page, 1)
    expect_best(page, best)

    fine_tune(page)
    page.get_by_label("Replace the best").check()
    press(page, "Use this picture")
    expect_answers(page, 2)
    expect(page.locator("#best img")).not_to_have_attribute("src", best)
    press(page, "Undo")
    expect_answers(page, 1)
    expect_best(page, best)


def test_the_best_can_be_cleared(open_page, session):
    session.do("best")
    page = open_page(session.link)
    press(page, "Clear the best")
    expect(page.get_by_text("None marked")).to_be_visible()
    expect(button(page, "Mark as best")).to_be_focused()
    assert session.get().json()["best"] is None


def test_finish_offers_no_choice_between_two_copies_of_a_picture(open_page, session):
    session.do("best")
    page = open_page(session.link)

    def same_picture_at_another_url(route):
        view = route.fetch().json()
        view["best"]["image"] += "&copy"
        route.fulfill(json=view)

    page.route(f"**{session.path}", same_picture_at_another_url)
    page.reload()
    press(page, "Finish")
    expect(page.get_by_role("heading", name="Finish with this picture?")).to_be_visible()
    expect(button(page, "Keep the best")).to_be_hidden()


def test_fixed_attributes_are_shown_and_outlast_going_back_which_can_be_undone(open_page, http):
    session = Session(http, condition={"hair": "ginger"})
    for choice in (0, 1, 0):
        session.answer(choice)
    page = open_page(session.link)
    expect(page.locator("#fixed")).to_have_text("Fixed hair: ginger")
    press(page, "Attributes")
    page.get_by_role("radio", name="black").check()
    press(page, "Apply")
    expect(page.locator("#fixed")).to_have_text("Fixed hair: black")
    before = query_images(page)

    press(page, "Estimate after 1 answer")
    press(page, "Go back")
    expect_answers(page, 1)
    expect(page.locator("#fixed")).to_have_text("Fixed hair: black")
    press(page, "Undo")
    expect_answers(page, 3)
    assert query_images(page) == before


@pytest.mark.parametrize(
    ("value", "state", "words", "chance"),
    [
        (0.01, "searching", "Not enough to go on yet", "less than 1 in 10"),
        (0.5, "searching", "Probably a rough likeness", "about 5 in 10"),
        (1, "settled", "More answers add little", "about 9 in 10"),
    ],
)
def test_the_meter_speaks_plainly_and_never_claims_certainty(
    open_page, session, value, state, words, chance
):
    page = open_page("/healthz")
    view = session.view | {"progress": {"value": value, "state": state}}
    page.route(f"**{session.path}", lambda route: route.fulfill(json=view))
    page.goto(session.link)
    expect(page.locator("#advice")).to_contain_text(words)
    expect(page.get_by_role("progressbar", name="Likeness")).to_have_js_property("value", value)
    press(page, "What the likeness meter means")
    expect(page.get_by_role("dialog")).to_contain_text(chance)


def test_the_page_says_when_answers_stop_helping(open_page, session):
    for _ in range(40):
        session.answer("equal")
    expect(open_page(session.link).locator("#advice")).to_contain_text("no closer")
