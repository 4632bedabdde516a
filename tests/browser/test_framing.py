"""Starting from a picture: what is framed is what is sent, and only a kept match stays."""

import io

import numpy as np
import pytest
from PIL import ExifTags, Image
from playwright.sync_api import expect

from tests.support.page import PHONE, button, choose_photo, expect_answers, press, without_previews
from tests.support.studies import Study

COLOURS = {"R": (255, 0, 0), "G": (0, 255, 0), "B": (0, 0, 255), "K": (0, 0, 0), "W": (255,) * 3}


def quarters(size=(400, 400), format="png", **options):
    """Red and green, over blue and black."""
    pixels = np.array([[COLOURS[name] for name in row] for row in ("RG", "BK")], np.uint8)
    return saved(Image.fromarray(pixels).resize(size, Image.Resampling.NEAREST), format, **options)


def saved(picture, format="png", **options):
    picture.save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def framing(open_page, photo, url="/", **device):
    choose_photo(page := open_page(url, **device), photo)
    expect(page.get_by_role("application")).to_be_focused()
    return page


def sent(page):
    """The colours near the corners of the upload, in reading order. The server never gets it."""
    held = []
    page.route("**/projections*", lambda route: held.append(route), times=1)
    press(page, "Match")
    while not held:
        page.wait_for_timeout(20)
    picture = Image.open(io.BytesIO(held[0].request.post_data_buffer))
    held[0].fulfill(status=422, json={"detail": "that won't do"})
    expect(page.locator("#framing-status")).to_have_text("That was refused: that won't do")
    assert picture.width == picture.height <= 512
    assert not picture.getexif()
    small = np.asarray(picture.convert("RGB").resize((10, 10), Image.Resampling.BOX), int)
    return "".join(
        min(COLOURS, key=lambda name: np.abs(colour - COLOURS[name]).sum())
        for colour in small[::9, ::9].reshape(4, 3)
    )


def frame_of(page):
    box = page.locator(".frame").bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2, box["width"]


def test_the_keys_and_the_slider_move_the_frame(open_page):
    page = framing(open_page, quarters())
    assert sent(page) == "RGBK"
    page.get_by_role("slider", name="Zoom").fill("-1")
    assert sent(page) == "WWWW"
    page.get_by_role("application").focus()
    for key in ["+"] * 30 + ["ArrowLeft", "ArrowDown"] * 20:
        page.keyboard.press(key)
    assert sent(page) == "GGGG"


def test_enter_matches(open_page):
    page = framing(open_page, quarters())
    page.get_by_label("Overlay the example").press("Enter")
    expect(button(page, "Keep it")).to_be_focused()


def test_the_mouse_moves_the_frame(open_page):
    page = framing(open_page, quarters())
    page.get_by_role("application").hover()
    x, y, side = frame_of(page)
    for _ in range(8):
        page.mouse.wheel(0, -100)
    expect(page.get_by_role("slider", name="Zoom")).to_have_value("2")
    page.mouse.down()
    page.mouse.move(x + 0.6 * side, y - 0.6 * side, steps=3)
    page.mouse.up()
    assert sent(page) == "BBBB"


def test_fingers_move_the_frame(open_page):
    page = framing(open_page, quarters(), **PHONE)
    page.get_by_role("application").tap()
    (x, y, side), browser = frame_of(page), page.context.new_cdp_session(page)

    def touch(*steps):
        for kind, points in zip(("Start", "Move", "End"), (*steps, []), strict=True):
            points = [{"x": x + dx, "y": y + dy, "id": i} for i, (dx, dy) in enumerate(points)]
            event = {"type": f"touch{kind}", "touchPoints": points}
            browser.send("Input.dispatchTouchEvent", event)

    touch([(-20, 0), (20, 0)], [(-80, 0), (80, 0)])
    touch([(0.3 * side, 0.3 * side)], [(-0.3 * side, -0.3 * side)])
    assert sent(page) == "KKKK"


def test_a_phones_large_photo_is_turned_upright(open_page):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6  # It is to be turned clockwise.
    assert sent(framing(open_page, quarters((6000, 4000), "jpeg", exif=exif))) == "BRKG"


@pytest.mark.parametrize("size", [(300, 200), (1, 1), (5000, 2)])
def test_a_transparent_picture_of_any_shape_is_white(open_page, size):
    assert sent(framing(open_page, saved(Image.new("RGBA", size)))) == "WWWW"


def test_an_unreadable_file_is_refused_and_another_can_be_chosen(open_page):
    page = open_page()
    for data in (b"not a picture", b"", quarters()[:30]):
        page.reload()
        choose_photo(page, data)
        expect(page.get_by_role("status")).to_contain_text("can’t read that file")
    choose_photo(page, quarters())
    expect(button(page, "Match")).to_be_visible()


def test_only_the_match_that_is_kept_stays(open_page, http):
    page = without_previews(framing(open_page, http.get("/v1/models/faces/samples/3.png").content))

    def match():
        with page.expect_response("**/v1/sessions") as created:
            press(page, "Match")
        assert len(created.value.request.post_data_json["start"]) == 40
        image = created.value.json()["estimate"]["image"]
        expect(page.get_by_alt_text("match for your picture")).to_have_attribute("src", image)
        return image

    for way_out in ("Try again", "Cancel"):
        image = match()
        with page.expect_response(lambda reply: reply.request.method == "DELETE"):
            press(page, way_out)
        assert http.get(image).status_code == 404
    choose_photo(page, quarters())
    image = match()
    press(page, "Keep it")
    expect_answers(page, 0)
    expect(page.locator("#estimate img")).to_have_attribute("src", image)
    page.goto("/#new")
    expect(page.locator("#recent li")).to_have_count(1)


def test_a_participant_can_keep_or_give_up_a_match(open_page, http):
    person = Study(http, mode="free", arms=[{"name": "a", "aids": {"upload": True}}]).join()
    page = without_previews(framing(open_page, quarters(), person.link))
    estimate, first = page.locator("#estimate img"), person.view["estimate"]["image"]
    press(page, "Match")
    expect(button(page, "Keep it")).to_be_visible()
    expect(estimate).not_to_have_attribute("src", first)
    press(page, "Cancel")
    expect(estimate).to_have_attribute("src", first)

    choose_photo(page, quarters())
    press(page, "Match")
    press(page, "Keep it")
    expect(estimate).not_to_have_attribute("src", first)
