"""Describing, sketching and uploading on the first screen."""

from playwright.sync_api import expect

from tests.support.client import decode_png
from tests.support.conditioned import block, colour_of, is_left
from tests.support.page import query_images, start, without_previews


def choose(open_page, model):
    page = open_page()
    page.get_by_label(model, exact=True).check(force=True)
    return page


def shown(page, http):
    return [
        decode_png(http.get(url).content) for url in query_images(start(without_previews(page)))
    ]


def test_a_description(open_page, offer, conditioned, http):
    page = choose(open_page, offer(conditioned("text")))
    expect(page.locator("#sketch")).to_be_hidden()
    page.get_by_label("Describe it").fill("a blue block")
    assert list(map(colour_of, shown(page, http))) == ["blue"] * 2


def test_a_sketch_and_an_upload(open_page, offer, conditioned, http, tmp_path):
    page = choose(open_page, model := offer(conditioned("edges")))
    (pad := page.locator("#sketch canvas")).scroll_into_view_if_needed()
    box = pad.bounding_box()
    for i, (x, y) in enumerate([(148, 36), (236, 36), (236, 220), (148, 220), (148, 36)]):
        page.mouse.move(box["x"] + x, box["y"] + y)
        if i == 0:
            page.mouse.down()
    page.mouse.up()
    assert list(map(is_left, shown(page, http))) == [False] * 2

    page = choose(open_page, model)
    (tmp_path / "notes.png").write_text("no picture")
    block("red", left=True).resize((900, 900)).save(tmp_path / "photo.jpg")
    page.locator("#sketch input").set_input_files(tmp_path / "notes.png")
    expect(page.locator("#notice")).to_contain_text("can’t read")
    page.locator("#sketch input").set_input_files(tmp_path / "photo.jpg")
    expect(page.locator("#sketch img")).to_be_hidden()
    assert list(map(is_left, shown(page, http))) == [True] * 2
