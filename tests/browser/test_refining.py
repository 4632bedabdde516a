"""Galleries, uploads, progress and fine-tuning, in Chromium."""

import numpy as np
import pytest
from playwright.sync_api import expect

from pbig.models.images import encode_png
from tests.support.page import DESKTOP, PHONE, button, expect_answers, query_images, start


def open_session(open_page, session, **device):
    return open_page(f"/#session={session.view['id']}.{session.token}", **device)


@pytest.mark.parametrize("device", [PHONE, DESKTOP], ids=["phone", "desktop"])
@pytest.mark.parametrize("choices", [3, 4, 6, 8, 9])
def test_a_gallery_fits_the_screen(open_page, device, choices):
    page = start(open_page(**device), choices)
    boxes = [
        part.bounding_box() for part in page.locator(".choice:visible, .verdicts button").all()
    ]
    assert len(boxes) == choices + 2
    assert max(box["y"] + box["height"] for box in boxes) <= device["viewport"]["height"]
    assert min(box["width"] for box in boxes) >= 80
    button(page, f"This one: picture {choices}").click()
    expect_answers(page, 1)


def test_fine_tuning_keeps_the_picture_that_was_previewed(open_page, session):
    page = open_session(open_page, session)
    button(page, "Fine-tune").click()
    page.get_by_role("radio", name="Alternative 2").check()
    page.get_by_role("slider", name="Direction 2").fill("-0.7")
    preview = page.get_by_alt_text("The picture as you have tuned it")
    page.wait_for_function("image => image.src.includes('-0.7')", arg=preview.element_handle())
    previewed = session.pixels(preview.get_attribute("src"))
    button(page, "Use this picture").click()
    expect_answers(page, 1)

    button(page, "Finish").click()
    button(page, "Keep the best").click()
    result = page.get_by_alt_text("Your result")
    expect(result).to_be_visible()
    assert np.abs(session.pixels(result.get_attribute("src")) - previewed).max() <= 1
    expect(page.get_by_text("It is not an identification")).to_be_visible()


def test_going_back_to_a_point_that_the_filmstrip_skips(open_page, session):
    views = [session.answer(n % 2) for n in range(20)]
    page = open_session(open_page, session)
    button(page, "Estimate after 6 answers").click()
    page.get_by_role("slider", name="Number of answers").fill("7")
    expect(page.get_by_text("takes back your last 13 answers")).to_be_visible()
    button(page, "Go back").click()
    expect_answers(page, 7)
    assert [url[url.index("/v1") :] for url in query_images(page)] == views[6]["query"]["images"]


def test_the_page_says_when_answers_stop_helping(open_page, session):
    page = open_session(open_page, session)
    expect(page.get_by_role("progressbar")).to_have_accessible_name("0% of the uncertainty is gone")
    for _ in range(40):
        session.answer("equal")
    page.reload()
    expect(page.locator("#advice")).to_contain_text("no closer")


def test_an_upload_is_refused_with_the_reason_or_starts_the_search(open_page, faces):
    def upload(buffer):
        file = {"name": "photo.png", "mimeType": "image/png", "buffer": buffer}
        page.get_by_label("Start from a picture").set_input_files(file)

    page = open_page()
    upload(b"not a picture")
    button(page, "Start").click()
    expect(page.get_by_role("status")).to_contain_text("isn't a JPEG")
    upload(encode_png(faces.generate(faces.space.sample(1, np.random.default_rng(0)))[0]))
    with page.expect_request("**/v1/sessions") as created:
        start(page)
    assert len(created.value.post_data_json["start"]) == 40
