import shutil
from pathlib import Path

import pytest
from PIL import Image

from pbig.errors import InvalidInputError
from pbig.training.dataset import load_dataset


def assert_squares(dataset):
    assert [(a.name, a.values) for a in dataset.attributes] == [("colour", ("blue", "red"))]
    assert dataset.labels.tolist() == [[1], [0], [1], [0]]
    assert dataset.images[:2, 0, 0].tolist() == [[255, 0, 0], [0, 0, 255]]


def test_a_zipped_folder_from_a_mac(pictures, tmp_path):
    (pictures / "__MACOSX").mkdir()
    (pictures / "__MACOSX" / "metadata.csv").write_bytes(b"\x00")
    archive = shutil.make_archive(tmp_path / "set", "zip", tmp_path, "pictures")
    assert_squares(load_dataset(Path(archive), 32))


def test_metadata_as_a_spreadsheet_saves_it(pictures):
    text = (
        '\ufeffFile_Name, Colour,\r\n0.png, Red ,\r\n,,\r\n1.png,"blue"\r\n2.png,red\r\n3.png,BLUE'
    )
    (pictures / "metadata.csv").write_bytes(text.encode())
    assert_squares(load_dataset(pictures, 32))


def test_accents_match_however_they_are_stored(pictures):
    (pictures / "0.png").rename(pictures / "e\u0301.png")
    table = "file_name,drink\n\u00e9.png,caf\u00e9\n1.png,cafe\u0301"
    (pictures / "metadata.csv").write_text(table, "utf-8")
    assert load_dataset(pictures, 32).attributes[0].values == ("caf\u00e9",)


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (b"file_name;colour\n0.png;red", "comma-separated"),
        (b"", "comma-separated"),
        ("file_name,colour".encode("utf-16"), "isn't UTF-8"),
        (b"file_name,colour\n0.png,red\n1.png,", "line 3: no value for 'colour'"),
        (b"file_name,colour\n0.png,dark,red", "line 2: a value has no column name"),
        (b"file_name,colour\n9.png,red", "line 2: there is no picture '9.png'"),
    ],
)
def test_bad_metadata_names_its_fault(pictures, table, cause):
    (pictures / "metadata.csv").write_bytes(table)
    with pytest.raises(InvalidInputError, match=cause):
        load_dataset(pictures, 32)


def test_an_unreadable_picture_is_named(pictures):
    (pictures / "2.png").write_bytes(b"not a picture")
    with pytest.raises(InvalidInputError, match=r"'2\.png'"):
        load_dataset(pictures, 32)


def test_without_metadata_every_picture_counts_and_transparency_is_white(pictures):
    (pictures / "metadata.csv").unlink()
    Image.new("RGBA", (8, 8)).save(pictures / "clear.PNG")
    dataset = load_dataset(pictures, 32)
    assert dataset.labels.shape == (5, 0)
    assert (dataset.images[-1] == 255).all()
