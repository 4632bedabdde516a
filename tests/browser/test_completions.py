"""Suggested descriptions, as a person types on the first screen."""

import pytest
from playwright.sync_api import expect

from tests.support.page import PHONE, button, expect_answers, out_of_view, pause_is_over

CAPTIONS = {"a red block": 3, "a red <b>ball</b>": 1, "a blue block": 2}


@pytest.fixture
def page(open_page, publish_captions):
    publish_captions(CAPTIONS)
    page = open_page(**PHONE | {"viewport": {"width": 320, "height": 568}})
    page.get_by_label("text", exact=True).check(force=True)
    return page


@pytest.fixture
def red(page, http):
    """What the API suggests for "a red ". One of them has markup."""
    texts = http.post("/v1/models/text/completions", json={"text": "a red "}).json()["completions"]
    assert "a red <b>ball</b>" in texts
    return texts


def suggestions(page):
    return page.get_by_role("listbox", name="Suggested descriptions").get_by_role("option")


def test_the_keys_and_a_tap_take_a_suggestion_as_text(page, red):
    field, options = page.get_by_role("combobox", name="Describe it"), suggestions(page)
    field.fill("a red ")
    expect(options).to_have_text(red)
    expect(field).to_have_attribute("aria-expanded", "true")
    assert out_of_view(options.or_(field).or_(button(page, "Start"))) == []
    field.press("Escape")
    expect(options).to_have_count(0)
    field.press("ArrowDown")
    expect(options).to_have_text(red)

    field.press("ArrowUp")
    expect(field).to_have_attribute("aria-activedescendant", options.last.get_attribute("id"))
    for key in ("Enter", "ArrowDown", "Escape"):  # They are an input method's.
        field.dispatch_event("keydown", {"key": key, "isComposing": True})
    expect(page.get_by_role("option", selected=True)).to_have_text(red[-1])
    field.press("Enter")
    expect(field).to_have_value(red[-1])

    field.fill("a blu")
    page.get_by_role("option", name="a blue block", exact=True).tap()
    expect(field).to_be_focused()
    with page.expect_request("**/v1/sessions") as created:
        field.press("Enter")
    assert created.value.post_data_json["condition"] == {"text": "a blue block"}
    expect_answers(page, 0)


def test_late_replies_and_failures_show_nothing_and_a_click_elsewhere_counts(page, red):
    field, options, held = page.get_by_label("Describe it"), suggestions(page), []
    page.route("**/completions", lambda route: held.append(route), times=1)
    field.fill("a blu")
    while not held:
        page.wait_for_timeout(20)
    field.fill("a red ")
    expect(options).to_have_text(red)
    held[0].fulfill(json={"completions": ["late"]})
    page.get_by_role("radio", name="2", exact=True).check()
    expect(options).to_have_count(0)

    field.press("ArrowDown")
    expect(options).to_have_text(red)
    page.route("**/completions", lambda route: route.fulfill(status=503, body="<html>"))
    field.fill("a red bl")
    expect(options).to_have_count(0)
    expect(page.locator("#notice")).to_be_empty()


def test_only_a_model_that_has_completions_is_asked_also_for_a_prompt(page, red):
    def as_prompted(route):
        (text,) = (model for model in route.fetch().json()["models"] if model["name"] == "text")
        plain = text | {"name": "plain", "completions": False}
        route.fulfill(json={"models": [plain, text | {"condition": "prompt"}]})

    asked = []
    page.on("request", lambda r: r.url.endswith("/completions") and asked.append(r.post_data_json))
    page.route("**/v1/models", as_prompted)
    page.clock.install()
    page.reload()
    page.get_by_role("textbox", name="Describe it").fill("a blu")
    page.clock.run_for(1000)
    page.get_by_label("text", exact=True).check(force=True)
    pause_is_over(page)
    (field := page.get_by_role("combobox", name="What is in your picture?")).fill("a red ")
    expect(suggestions(page)).to_have_text(red)
    assert asked == [{"text": "a red "}]
    field.press("ArrowDown")
    field.press("Enter")
    expect(field).to_have_value(red[0])
    expect(field).to_be_visible()
