"""The page, in Chromium, on the real services."""

import json

import httpx
from playwright.sync_api import expect

from tests.support.client import Session, decode_png
from tests.support.page import (
    DESKTOP,
    LEFT,
    PHONE,
    RIGHT,
    button,
    expect_answers,
    pause_is_over,
    query_images,
    start,
    without_previews,
)
from tests.support.processes import KEY, bearer


def download(page, name):
    with page.expect_download() as started:
        page.get_by_text(name).click()
    return started.value.path().read_bytes()


def test_a_whole_session(open_page):
    page = open_page(**DESKTOP)
    page.get_by_role("radio", name="ginger").check()
    page.get_by_label("Practice mode").check()
    start(page)
    expect(page.get_by_alt_text("The target to find")).to_be_visible()

    for count, name in enumerate([LEFT, RIGHT, "About equal", "Neither"], 1):
        button(page, name).click()
        expect_answers(page, count)
    before = query_images(page)
    page.keyboard.press("ArrowRight")
    expect_answers(page, 5)
    page.keyboard.press("u")
    expect_answers(page, 4)
    assert query_images(page) == before

    button(page, "Estimate after 2 answers").click()
    with page.expect_response("**/best") as marked:
        page.get_by_role("dialog").get_by_role("button", name="Mark as best").click()
    expect(page.get_by_alt_text("The picture that you marked as best")).to_be_visible()
    best = marked.value.json()["best"]["image"]

    button(page, "Attributes").click()
    expect(page.get_by_role("radio", name="ginger")).to_be_checked()
    page.get_by_role("radio", name="black").check()
    button(page, "Apply").click()
    expect(page.locator("#choices img").first).not_to_have_js_property("src", before[0])

    button(page, "Finish").click()
    button(page, "Keep the best").click()
    expect(page.get_by_alt_text("Your result")).to_have_attribute("src", best)
    assert decode_png(download(page, "Download picture")).shape == (128, 128, 3)
    assert len(json.loads(download(page, "Download latent"))["latent"]) == 40
    events = json.loads(download(page, "Download history"))["events"]
    assert [e["choice"] for e in events if "choice" in e] == [0, 1, "equal", "neither", 1]
    assert events[0]["space"]["condition"] == {"hair": "ginger"}
    assert [e["condition"] for e in events if "condition" in e] == [{"hair": "black"}]

    link = page.url
    button(page, "Delete").click()
    button(page, "Delete for good").click()
    expect(page.get_by_role("heading", name="Deleted")).to_be_visible()
    expect(open_page(link).get_by_text("This search was deleted")).to_be_visible()


def test_images_appear_together_and_no_answer_counts_before_then(open_page):
    page = start(without_previews(open_page()))
    before, held = query_images(page), []
    page.route("**/2.png*", lambda route: held.append(route))
    with page.expect_response("**/1.png*"), page.expect_request("**/2.png*"):
        button(page, LEFT).click()
    button(page, RIGHT).click()
    assert query_images(page) == before
    held[0].continue_()
    expect_answers(page, 1)
    assert not set(query_images(page)) & set(before)
    assert page.locator("#choices img").evaluate_all("all => all.every(image => image.complete)")


def test_a_held_key_or_double_click_counts_once(open_page):
    page = start(open_page())
    sent = []
    page.on("request", lambda r: r.method == "POST" and sent.append(r.post_data_json["choice"]))
    page.keyboard.down("ArrowLeft")
    expect_answers(page, 1)
    page.keyboard.down("ArrowLeft")
    page.keyboard.up("ArrowLeft")
    button(page, RIGHT).click()
    expect_answers(page, 2)
    button(page, RIGHT).dispatch_event("click", {"detail": 2})
    pause_is_over(page)
    page.keyboard.down("Enter")
    expect_answers(page, 3)
    page.keyboard.down("Enter")
    page.keyboard.press("n")
    expect_answers(page, 4)
    assert sent == [0, 1, 1, "neither"]


def test_the_star_answers_and_marks_the_winner_as_best(open_page, session):
    expect_answers(page := open_page(session.link), 0)
    right = query_images(page)[1]
    button(page, "Closer, and the best so far: the right picture").click()
    expect_answers(page, 1)
    expect(page.locator("#best img")).to_have_js_property("src", right)
    left = query_images(page)[0]
    page.keyboard.press("Shift+ArrowLeft")
    expect_answers(page, 2)
    expect(page.locator("#best img")).to_have_js_property("src", left)


def test_reload_back_and_other_tabs_resume(open_page):
    page = start(without_previews(open_page()))
    button(page, LEFT).click()
    expect_answers(page, 1)
    images, link = query_images(page), page.url
    for leave_and_return in (page.reload, page.go_back):
        leave_and_return()
        expect(page).to_have_url(link)
        expect_answers(page, 1)
        assert query_images(page) == images

    tab = page.context.new_page()
    tab.goto("/")
    expect_answers(tab, 1)
    button(tab, RIGHT).click()
    expect_answers(page, 2)

    page.get_by_role("link", name="New", exact=True).click()
    page.get_by_role("link", name="Continue").click()
    expect(page.locator("#search")).to_be_visible()
    expect(page).to_have_url(link)


def test_the_resume_link_works_elsewhere_and_a_clash_is_explained(open_page):
    page = start(open_page())
    button(page, "Resume link").click()
    phone = open_page(page.get_by_role("textbox", name="Resume link").input_value(), **PHONE)
    button(page, "Close").click()
    button(without_previews(phone), LEFT).tap()
    expect_answers(phone, 1)
    button(page, RIGHT).click()
    expect(page.get_by_role("status")).to_contain_text("another window")
    assert query_images(page) == query_images(phone)


def test_the_page_rides_out_an_outage(open_page, start_orchestrator):
    with start_orchestrator() as service:
        page = start(open_page(service.url))
        service.kill()
        button(page, LEFT).click()
        expect(page.get_by_role("status")).to_contain_text("Reconnecting")
        service.start()
        expect_answers(page, 1)
        expect(page.get_by_role("status")).to_be_empty()


def test_a_guest_link_lets_a_stranger_start(open_page, start_orchestrator):
    with start_orchestrator(admin_key=KEY) as service:
        page = open_page(service.url)
        button(page, "Start").click()
        expect(page.get_by_role("status")).to_contain_text("needs a guest link")
        link = httpx.post(f"{service.url}/v1/guest-links", json={}, headers=bearer(KEY)).json()
        start(open_page(service.url + link["path"], **PHONE))


def test_a_gallery_started_by_a_program(open_page, http):
    session = Session(http, choices=4)
    page = open_page(f"/#session={session.view['id']}.{session.token}")
    expect(page.get_by_role("heading", name="Which is closest?")).to_be_visible()
    page.keyboard.press("4")
    expect_answers(page, 1)
    assert session.events("answered")[0]["choice"] == 3


def test_the_list_keeps_every_unfinished_search_and_twelve_finished_ones(open_page, http):
    page = open_page("/healthz")
    for finished in [False] + [True] * 13 + [False] * 12:
        session = Session(http)
        if finished:
            session.do("finish")
        page.goto(session.link)
        picture = page.locator("#kept img" if finished else "#estimate img")
        expect(picture).to_have_attribute("src", session.view["estimate"]["image"])
    page.goto("/#new")
    expect(page.get_by_role("link", name="Continue")).to_have_count(13)
    expect(page.get_by_role("link", name="Finished")).to_have_count(12)
