"""A small model's pictures come with each reply, and the page asks for none of them again."""

from playwright.sync_api import expect

from tests.support.page import button, expect_answers, press, start


def test_a_search_fetches_no_picture_until_its_result(open_page):
    page, fetched = open_page(), []
    page.on("request", lambda request: "/v1/images/" in request.url and fetched.append(request.url))
    start(page, choices=4)
    for count, key in enumerate("142", 1):
        page.keyboard.press(key)
        expect_answers(page, count)
    press(page, "Undo")
    expect_answers(page, 2)
    shown = page.locator("#choices img, #estimate img, #filmstrip img")
    expect(shown).to_have_count(7)
    for image in shown.all():
        expect(image).to_have_js_property("naturalWidth", 128)
    assert fetched == []

    button(page, "Finish").click()
    page.get_by_role("dialog").locator(".choice:visible").first.click()
    result = page.get_by_alt_text("Your result")
    expect(result).to_have_js_property("naturalWidth", 128)
    assert fetched == [result.evaluate("image => image.src")]
