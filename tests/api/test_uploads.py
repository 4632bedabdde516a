"""Starting from an uploaded picture."""

import io

import numpy as np
import pytest
from PIL import Image

from pbig.artifacts.layout import SESSIONS
from pbig.models.images import decode_picture
from tests.support.client import Session, assert_problem

PROJECT = "/v1/models/faces/projections"


def save(picture, format="png", **options):
    picture.save(file := io.BytesIO(), format, **options)
    return file.getvalue()


@pytest.fixture
def face(faces):
    space = faces.space.given({"hair": "ginger", "glasses": "yes"})
    return Image.fromarray(faces.generate(space.sample(1, np.random.default_rng(5)))[0])


def as_a_phone_saves_it(picture):
    """Large, not square, on its side, with the turn noted in EXIF."""
    photo = Image.new("RGB", (1500, 2000), "green")
    photo.paste(picture.resize((1500, 1500)), (0, 250))
    (exif := Image.Exif())[0x0112] = 6
    return save(photo.transpose(Image.Transpose.ROTATE_90), "jpeg", exif=exif)


@pytest.mark.parametrize("strategy", ["ideal-point", "pbig"])
def test_a_phone_photo_gives_a_start_that_is_like_it(http, faces, face, home, strategy):
    def unlikeness(pixels):
        return np.abs(pixels - np.asarray(face, np.float32)).mean((-1, -2, -3))

    def files():
        """The archiver writes earlier tests' sessions when it pleases."""
        return {path for path in home.rglob("*") if SESSIONS not in path.relative_to(home).parts}

    before = files()
    reply = http.post(PROJECT, content=as_a_phone_saves_it(face))
    assert files() == before
    session = Session(http, strategy=strategy, start=reply.raise_for_status().json()["latent"])
    samples = faces.generate(faces.space.sample(100, np.random.default_rng(0)))
    first = session.pixels(session.view["estimate"]["image"])
    assert unlikeness(first) < 0.8 * unlikeness(samples).min()
    assert session.answer(0)["answers"] == 1


def test_fixed_attributes_win_over_the_picture(http, faces, face):
    latent = http.post(f"{PROJECT}?hair=black", content=save(face)).json()["latent"]
    assert faces.space.given({"hair": "black"}).admits(np.float32(latent))


@pytest.mark.parametrize("format", ["png", "webp", "bmp", "gif", "avif"])
def test_each_format_reads_alike(face, format):
    pixels = decode_picture(save(face, format), 128)
    assert np.abs(pixels - np.asarray(face, np.float32)).mean() < 4


def test_deep_grey_and_transparent_pictures_keep_their_shades():
    deep = Image.fromarray(np.full((8, 8), 128 * 257, np.uint16))
    assert (decode_picture(save(deep), 4) == 128).all()
    assert (decode_picture(save(Image.new("RGBA", (8, 8))), 4) == 255).all()


@pytest.mark.parametrize(
    ("content", "status", "cause"),
    [
        (lambda face: b"", 422, "isn't a JPEG"),
        (lambda face: b"<svg xmlns='http://www.w3.org/2000/svg'/>", 422, "isn't a JPEG"),
        (lambda face: save(face)[:2000], 422, "damaged"),
        (lambda face: save(Image.new("1", (9000, 9000))), 422, "64 megapixels"),
        (lambda face: bytes((20 << 20) + 1), 413, "20 MB"),
    ],
    ids=["empty", "text", "cut short", "too many pixels", "too many bytes"],
)
def test_a_bad_upload_is_refused_with_the_reason(http, face, content, status, cause):
    assert_problem(http.post(PROJECT, content=content(face)), status, cause)


@pytest.mark.parametrize(
    ("start", "cause"), [([1.0], "shape"), ([1e9] * 40, "beyond"), ([0] * 40, "zeros")]
)
def test_a_bad_start_is_refused(http, start, cause):
    assert_problem(http.post("/v1/sessions", json={"model": "faces", "start": start}), 422, cause)
