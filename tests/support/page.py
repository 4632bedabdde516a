"""The page as a person would use it, through Playwright."""

import json
import re

from playwright.sync_api import expect

from tests.support.processes import CHECKOUT

PAGES = CHECKOUT / "services/orchestrator/pbig_orchestrator/pages"
PHONE = {"viewport": {"width": 360, "height": 640}, "has_touch": True, "is_mobile": True}
DESKTOP = {"viewport": {"width": 1280, "height": 720}}
SIDEWAYS = PHONE | {"viewport": {"width": 740, "height": 360}}
LAPTOP = {"viewport": {"width": 1280, "height": 800}}
DEVICES = {"phone": PHONE, "sideways": SIDEWAYS, "desktop": DESKTOP, "laptop": LAPTOP}
LEFT, RIGHT = (re.compile(f"^This one.*: the {side} picture$") for side in ("left", "right"))


def catalogue(language):
    return json.loads((PAGES / f"languages/{language}.json").read_bytes())


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def pause_is_over(page):
    """After a click, and after a new screen, the page takes no click for a moment."""
    page.locator("html").evaluate(
        "async (e) => { while (e.matches('.paused')) await new Promise(requestAnimationFrame) }"
    )


def look_at_question(page):
    """A study's page takes no answer that comes sooner than a person could give it."""
    page.wait_for_timeout(200)
    pause_is_over(page)


def expect_answers(page, count):
    expect(page.locator("#count")).to_have_text(f"{count} answer{'s' * (count != 1)}")
    pause_is_over(page)


def start(page, choices=2, interview=False):
    """Unless `interview`, the search begins with pictures, although the page asks for words."""

    def without_interview(route):
        body = route.request.post_data_json
        assert body.pop("interview") is True
        route.fallback(post_data=body)

    if not interview:
        page.route("**/v1/sessions", without_interview, times=1)
    page.get_by_role("radio", name=str(choices), exact=True).check()
    button(page, "Start").click()
    expect_answers(page, 0)
    return page


def press(page, name):
    """Clicks a button, and waits until the page takes the next click."""
    pause_is_over(page)
    button(page, name).click()
    pause_is_over(page)


def choose_photo(page, data):
    """Gives a file to "Start from a picture"."""
    pause_is_over(page)
    with page.expect_file_chooser() as chooser:
        button(page, "Start from a picture").click()
    chooser.value.set_files({"name": "photo", "mimeType": "image/jpeg", "buffer": data})


def out_of_view(controls):
    """Those that need scrolling, are covered, or are too small for their text."""
    pause_is_over(controls.page)
    return controls.evaluate_all(
        """(all) => all.filter((control) => {
          if (!control.checkVisibility()) return false;
          const { left, top, right, bottom } = control.getBoundingClientRect();
          const front = document.elementFromPoint((left + right) / 2, (top + bottom) / 2);
          const { clientWidth, clientHeight } = document.documentElement;
          return left < 0 || top < 0 || right > clientWidth + 0.5 || bottom > clientHeight + 0.5
            || !control.contains(front) || control.scrollWidth > control.clientWidth + 1;
        }).map((control) => control.outerHTML.slice(0, 100))"""
    )


def without_previews(page):
    """From now on the page fetches each picture, as it does for a large model."""

    def unasked(route):
        route.fallback(headers={k: v for k, v in route.request.headers.items() if k != "prefer"})

    page.route("**/v1/sessions**", unasked)
    page.route("**/v1/sessions/**", unasked)
    return page


def query_images(page):
    return page.locator("#choices img").evaluate_all("images => images.map(image => image.src)")


def until_a_part_is_asked(session):
    """Answers through the API, and gives the part's name."""
    for _ in range(30):
        if part := session.view["query"]["part"]:
            return part["name"]
        session.answer(0)
    raise AssertionError("the search never asked about a part")
