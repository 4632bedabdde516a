"""The second half of a double click or tap never acts on the next screen."""

import pytest
from playwright.sync_api import expect

from tests.support.client import Session
from tests.support.page import DESKTOP, LEFT, PHONE, button, expect_answers
from tests.support.studies import Study

# Taps, and gives what a second tap could reach. It runs in the page, so that the gap is exact.
TAP = """async (control, gap) => {
  const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
  const inReach = (candidate) => {
    const { x, y, width, height } = candidate.getBoundingClientRect();
    return candidate.contains(document.elementFromPoint(x + width / 2, y + height / 2));
  };
  control.scrollIntoView({ block: "center" });
  for (let tries = 0; tries < 500 && !inReach(control); tries++) await sleep(20);
  control.dispatchEvent(new PointerEvent("click", { detail: 1, bubbles: true, cancelable: true }));
  await sleep(gap);
  return [...document.querySelectorAll("button, a")].filter(inReach).map((c) => c.textContent);
}"""


def tap_twice(control, gap=350):
    """No control is within reach of the second tap, wherever the layout has put it."""
    assert control.evaluate(TAP, gap) == []


@pytest.mark.parametrize("device", [PHONE, DESKTOP], ids=["phone", "desktop"])
def test_on_the_search_page(http, open_page, device):
    session = Session(http)
    page = open_page(session.link, **device)
    for count, gap in enumerate((250, 350), 1):
        tap_twice(button(page, LEFT), gap)
        expect_answers(page, count)
    tap_twice(button(page, "Undo"))
    expect_answers(page, 1)
    tap_twice(button(page, "Finish"))
    expect(page.get_by_role("dialog")).to_be_visible()
    assert (len(session.events("answered")), session.get().json()["status"]) == (2, "active")


def test_a_real_double_tap_answers_once(http, open_page):
    """The page's clock stands still between the taps, so that no slow machine can part them."""
    session, page = Session(http), open_page("/healthz", **PHONE)
    page.clock.install(time=0)
    page.goto(session.link)
    box = button(page, LEFT).bounding_box()
    page.clock.pause_at(3600)
    for answers in ("1 answer", "1 answer", "2 answers"):
        page.touchscreen.tap(box["x"] + 50, box["y"] + 50)
        page.wait_for_timeout(500)
        expect(page.locator("#count")).to_have_text(answers)
        page.clock.run_for(350)
    assert len(session.events("answered")) == 2


def test_through_a_study(http, open_page):
    fields = {"answers": 1, "viewing_seconds": 0.5, "survey_url": "https://survey.example/"}
    study = Study(http, mode="semi-viewed", **fields)
    page = open_page(f"{study.details['link']}&PROLIFIC_PID=someone", **PHONE)
    for name, heading in (
        ("I consent", "Instructions"),
        ("Start", "Ready?"),
        ("Show the target", "Which is closer"),
        (LEFT, "Thank you"),
    ):
        tap_twice(button(page, name))
        expect(page.get_by_role("heading", name=heading)).to_be_visible()
    expect(page.get_by_role("link", name="Open the survey")).to_be_visible()
