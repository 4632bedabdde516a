"""Questions in words, on the page."""

from playwright.sync_api import expect

from tests.support.client import Session
from tests.support.labelled import labelled
from tests.support.page import (
    PHONE,
    button,
    expect_answers,
    look_at_question,
    out_of_view,
    press,
    start,
    without_previews,
)
from tests.support.studies import Study

SMALL = PHONE | {"viewport": {"width": 320, "height": 568}}


def assert_fits(page):
    assert out_of_view(page.locator("#question, #choices button, #unsure, #undo")) == []
    assert page.locator("#choices").evaluate("e => e.scrollHeight - e.clientHeight") <= 1


def offered(page):
    return page.locator("#search button:visible").evaluate_all(
        "all => all.map(button => button.id || button.ariaLabel)"
    )


def test_the_page_asks_in_words_and_then_about_pictures(open_page):
    page, sent = open_page(**SMALL), []
    page.on("request", lambda r: r.url.endswith("/answers") and sent.append(r.post_data_json))
    expect(page.get_by_text("What you choose stays fixed")).to_be_visible()
    start(page, choices=4, interview=True)
    for place in ("#question", "#spoken"):
        expect(page.locator(place)).to_contain_text("hair? Answer for the picture in your mind.")
        expect(page.locator(place)).to_contain_text("only examples")
    values = ["bald", "black", "blond", "brown", "ginger", "grey"]
    assert offered(page) == [*values, "unsure", "explain", "undo", "correct", "finish"]
    assert_fits(page)

    for key in "enpbf":
        page.keyboard.press(key)
    button(page, "grey").focus()
    page.keyboard.press("Enter")
    expect_answers(page, 1)
    expect(page.locator("#question")).to_be_focused()  # That button is gone.
    press(page, "Undo")
    expect_answers(page, 0)
    button(page, "ginger").tap()
    expect_answers(page, count := 1)
    if page.locator(".in-words").count():
        press(page, "Not sure")
        expect_answers(page, count := 2)
    expect(page.locator("#question")).to_contain_text("Which is closest?")
    expect(page.locator("#fixed")).to_be_hidden()
    assert {"equal", "neither", "one-part", "mark", "refine"} <= set(offered(page))
    assert [body["choice"] for body in sent] == [5, 4, "unsure"][: count + 1]


def test_a_key_that_is_pressed_twice_answers_one_question(open_page, http):
    session, page = Session(http, interview=True), open_page("/healthz")
    page.clock.install(time=0)
    page.goto(session.link)
    expect(button(page, "bald")).to_be_enabled()
    page.clock.pause_at(3600)
    page.keyboard.press("1")
    expect(page.locator("#count")).to_have_text("1 answer")
    page.keyboard.press("1")
    page.clock.run_for(600)
    page.keyboard.press("2")
    expect(page.locator("#count")).to_have_text("2 answers")
    assert [event["choice"] for event in session.events("answered")] == [0, 1]


def test_many_values_scroll_stay_text_and_need_no_pictures(open_page, http, offer, tmp_path):
    values = ["<b>x</b>", "{menu.new}", *(f"kind {i}" for i in range(30))]
    model = offer(labelled(tmp_path / "kinds", "<i>sort</i>", values))
    session, page = Session(http, model=model, interview=True), open_page("/healthz", **SMALL)
    without_previews(page).route("**/v1/images/**", lambda _: None)
    page.goto(session.link)
    expect(page.locator("#subject")).to_have_text("<i>sort</i>?")
    expect(page.locator("#choices bdi")).to_have_text(values)
    (last := button(page, "kind 29")).scroll_into_view_if_needed()
    assert out_of_view(page.locator("#question, #unsure, #undo").or_(last)) == []
    with page.expect_response("**/answers"):
        last.tap()
    assert session.events("answered")[0]["value"] == "kind 29"


def test_a_participant_is_told_of_it_and_may_still_give_a_picture(open_page, http, offer, tmp_path):
    model = offer(labelled(tmp_path / "pets", "pet", ["cat", "dog", "fish"]))
    study = Study(http, model=model, arms=[{"name": "a", "interview": True, "aids": {"upload": 1}}])
    page = open_page(study.join().link, **SMALL)
    expect(page.locator("#question")).to_contain_text("pet? Answer for the target.")
    assert_fits(page)
    look_at_question(page)
    press(page, "Not sure")
    expect(page.locator("#round")).to_contain_text("Question 2 of 3")
    expect(button(page, "Start from a picture")).to_be_visible()
    press(page, "Neither")
    expect(button(page, "Start from a picture")).to_be_hidden()
    press(page, "Help")
    expect(page.get_by_role("dialog")).to_contain_text("may ask in words")
