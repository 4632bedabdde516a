"""No message that says "wait" outlasts its wait."""

import pytest
from playwright.sync_api import expect

from tests.support.page import LEFT, button, choose_photo, expect_answers, press, without_previews
from tests.support.studies import Study

MATCHING = "Matching your picture…"


@pytest.fixture
def photo(http):
    return http.get("/v1/models/faces/samples/0.png").content


@pytest.mark.parametrize("server", ["silent", "down"])
@pytest.mark.parametrize("way_out", ["cancel", "leave"])
def test_matching_ends_with_its_dialog(open_page, photo, session, server, way_out):
    page = open_page()
    page.route("**/projections*", lambda route: server == "silent" or route.fulfill(status=503))
    choose_photo(page, photo)
    press(page, "Match")
    expect(page.get_by_text(MATCHING)).to_be_visible()
    if server == "down":
        expect(page.locator("#notice")).to_contain_text("Reconnecting")
    press(page, "Cancel") if way_out == "cancel" else page.goto(session.link)
    expect(page.get_by_text(MATCHING)).to_be_hidden()
    expect(page.locator("#notice")).to_be_empty()
    page.unroute_all(behavior="ignoreErrors")


def test_matching_ends_when_a_study_has_moved_on(open_page, photo, http):
    person = Study(http, mode="free", arms=[{"name": "a", "aids": {"upload": True}}]).join()
    choose_photo(page := open_page(person.link), photo)
    person.answer(0)
    press(page, "Match")
    expect(page.locator("#round")).to_contain_text("Question 2 of 3")
    expect(page.get_by_text(MATCHING)).to_be_hidden()
    expect(page.get_by_role("dialog")).to_be_hidden()


def test_a_long_wait_ends_when_the_person_leaves(open_page, session):
    page = open_page(session.link)
    busy = {"status": 503, "headers": {"Retry-After": "600"}}
    page.route("**/answers", lambda route: route.fulfill(**busy))
    press(page, LEFT)
    expect(page.get_by_role("status")).to_contain_text("It is busy")
    page.get_by_role("link", name="New", exact=True).click()
    expect(page.get_by_role("status")).to_be_empty()


def test_a_picture_that_never_arrives_is_asked_for_again(open_page, session):
    page, held = without_previews(open_page("/healthz")), []
    page.clock.install()
    page.goto(session.link)
    expect_answers(page, 0)
    page.route("**/2.png*", lambda route: held.append(route), times=1)
    button(page, LEFT).click()
    while not held:
        page.wait_for_timeout(20)
    page.clock.fast_forward(21_000)
    expect_answers(page, 1)
