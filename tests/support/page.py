"""The page as a person would use it, through Playwright."""

from playwright.sync_api import expect

PHONE = {"viewport": {"width": 360, "height": 640}, "has_touch": True, "is_mobile": True}
DESKTOP = {"viewport": {"width": 1280, "height": 720}}
LEFT, RIGHT = "This one: the left picture", "This one: the right picture"


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def pause_is_over(page):
    """After a click, and after a new screen, the page takes no click for a moment."""
    page.locator("html").evaluate(
        "async (e) => { while (e.matches('.paused')) await new Promise(requestAnimationFrame) }"
    )


def expect_answers(page, count):
    expect(page.locator("#count")).to_have_text(f"{count} answer{'s' * (count != 1)}")
    pause_is_over(page)


def start(page, choices=2):
    page.get_by_role("radio", name=str(choices), exact=True).check()
    button(page, "Start").click()
    expect_answers(page, 0)
    return page


def query_images(page):
    return page.locator("#choices img").evaluate_all("images => images.map(image => image.src)")
