"""Every depth, mode and format comes out as a viewer shows it."""

import io
import struct

import numpy as np
import pytest
from PIL import Image, ImageCms

from pbig.errors import InvalidInputError
from pbig.models.images import decode_picture
from pbig.training.dataset import prepare_dataset
from tests.support.pictures import TURNED_HEIC, tiff

RAMP = np.tile(np.linspace(0.2, 0.8, 32), (32, 1))
ORANGE = Image.new("RGB", (32, 32), (230, 120, 30))


def saved(picture, format, **options):
    picture.save(file := io.BytesIO(), format, **options)
    return file.getvalue()


@pytest.fixture
def read(tmp_path):
    """Trains on a file and a copy of it, or on a second file. Gives the first, and the notes."""

    def read(content, suffix="tif", other=None):
        (folder := tmp_path / "set").mkdir()
        (folder / f"a.{suffix}".rstrip(".")).write_bytes(content)
        (folder / f"b.{suffix}".rstrip(".")).write_bytes(other or content)
        dataset, notes = prepare_dataset(folder, 32, tmp_path / "prepared")
        return dataset.images[:1][0].astype(int), notes

    return read


def assert_shades(pixels, shares):
    assert abs(pixels - 255 * shares[..., None]).max() <= 1


@pytest.mark.parametrize("deflate", [False, True])
@pytest.mark.parametrize(
    ("kind", "black", "white"),
    [
        *[(f"{order}u2", 0, 65535) for order in "<>"],
        *[(f"{order}i2", -32768, 32767) for order in "<>"],
        *[(f"{order}i4", 0, 65535) for order in "<>"],
        *[(f"{order}f4", 0, 1) for order in "<>"],
        ("i1", -128, 127),
        ("<i2", 0, 32767),
        ("<i4", 0, 255),
        ("<i4", 0, 2**31 - 1),
        ("<i4", -(2**31), 2**31 - 1),
        ("<u4", 0, 2**32 - 1),
        ("<f4", -1, 1),
        ("<f4", 0, 255),
        ("<f4", 0, 65535),
    ],
)
def test_grey_of_any_depth_sign_and_byte_order(read, kind, black, white, deflate):
    assert_shades(read(tiff((black + RAMP * (white - black)).astype(kind), deflate))[0], RAMP)


@pytest.mark.parametrize(
    ("kind", "low", "high"), [("<i2", -1024, 3071), ("<f4", 280, 310), ("<f4", 0, 1e-4)]
)
def test_measurements_are_stretched(read, kind, low, high):
    whole = (RAMP - 0.2) / 0.6
    assert_shades(read(tiff((low + whole * (high - low)).astype(kind)))[0], whole)


def test_gaps_and_overshoot_do_not_set_the_range(read):
    levels, shown = RAMP.astype("<f4"), RAMP.copy()
    levels[0, :4], shown[0, :4] = [np.nan, -3.4e38, np.inf, 1.04], [0, 0, 1, 1]
    assert_shades(read(tiff(levels))[0], shown)


def test_a_tiff_whose_zero_is_white(read):
    assert_shades(read(tiff((RAMP * 65535).astype("<u2"), white_is_zero=True))[0], 1 - RAMP)


@pytest.mark.parametrize("packed", [12, None])
def test_a_12_bit_camera(read, packed):
    pixels, notes = read(tiff((RAMP * 4095).astype("<u2"), bits=packed))
    assert_shades(pixels, RAMP)
    assert ("4095" in "".join(notes)) == (packed is None)


def test_a_dark_picture_among_bright_ones_stays_dark(read):
    dark, bright = (tiff((RAMP * white).astype("<u2")) for white in (4095, 65535))
    assert_shades(read(dark, other=bright)[0], RAMP / 16)


@pytest.mark.parametrize(("suffix", "format"), [("png",) * 2, ("pgm", "ppm"), ("jp2", "jpeg2000")])
def test_16_bits_in_other_formats(read, suffix, format):
    picture = Image.fromarray((RAMP * 65535).astype(np.uint16))
    assert_shades(read(saved(picture, format), suffix)[0], RAMP)


def test_a_pgm_with_its_own_white(read):
    assert_shades(read(b"P5 32 32 1023\n" + (RAMP * 1023).astype(">u2").tobytes(), "pgm")[0], RAMP)


@pytest.mark.parametrize("mode", ["CMYK", "LAB", "YCbCr", "RGBA", "RGBX", "P", "PA"])
def test_colour_modes(read, mode):
    picture = (ORANGE.quantize() if "P" in mode else ORANGE).convert(mode)
    assert abs(read(saved(picture, "tiff"))[0] - ORANGE).max() <= 3


@pytest.mark.parametrize("mode", ["1", "L", "P", "I;16", "RGB", "LA"])
def test_transparency_is_white(read, mode):
    clear = {} if mode == "LA" else {"transparency": (0, 0, 0) if mode == "RGB" else 0}
    assert (read(saved(Image.new(mode, (32, 32)), "png", **clear), "png")[0] == 255).all()


def test_a_colour_profile_is_applied(read):
    """This one is sRGB under another name, with its red and blue swapped."""
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    profile = profile.replace(b"rXYZ", b"?XYZ").replace(b"bXYZ", b"rXYZ").replace(b"?XYZ", b"bXYZ")
    profile = profile.replace("sRGB".encode("utf-16-be"), "Swap".encode("utf-16-be"))
    pixels, _ = read(saved(ORANGE, "png", icc_profile=profile), "png")
    assert abs(pixels - [30, 120, 230]).max() <= 2
    assert (decode_picture(saved(ORANGE, "png", icc_profile=b"damaged"), 32) == ORANGE).all()


@pytest.mark.parametrize("suffix", ["ppm", "tga", "qoi", "pcx", "sgi", "dds", "ico", "j2k", "jpe"])
def test_rarer_formats(read, suffix):
    content = saved(ORANGE, Image.registered_extensions()[f".{suffix}"])
    assert abs(read(content, suffix)[0] - ORANGE).max() <= 3


def test_a_picture_without_a_suffix(read):
    assert (read(saved(ORANGE, "png"), "")[0] == ORANGE).all()


def test_postscript_is_never_run(read):
    with pytest.raises(InvalidInputError, match="no picture"):
        read(saved(ORANGE, "eps"), "png")


def test_further_pages_are_reported(read):
    _, (note,) = read(saved(ORANGE, "tiff", save_all=True, append_images=[ORANGE]))
    assert "later frames or pages" in note


@pytest.mark.parametrize("suffix", ["HEIC", "tif"])
def test_a_turned_picture_is_turned_once(read, suffix):
    sideways = Image.new("RGB", (64, 64), "blue")
    sideways.paste("red", (0, 0, 32, 64))
    content = TURNED_HEIC if suffix == "HEIC" else saved(sideways, "tiff", tiffinfo={274: 6})
    corners = read(content, suffix)[0][[2, 2, -2, -2], [2, -2, 2, -2]]
    assert abs(corners - ([[255, 0, 0]] * 2 + [[0, 0, 255]] * 2)).max() < 8


def test_a_heic_upload_is_measured_before_it_is_decoded():
    huge = TURNED_HEIC.replace(struct.pack(">II", 64, 64), struct.pack(">II", 7200, 7200))
    with pytest.raises(InvalidInputError, match="more than 50 megapixels"):
        decode_picture(huge, 32)
    with pytest.raises(InvalidInputError, match="HEIC picture"):
        decode_picture(TURNED_HEIC[:-40], 32)
