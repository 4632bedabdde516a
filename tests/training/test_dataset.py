import shutil
from pathlib import Path

import psutil
import pytest
from PIL import Image

from pbig.errors import InvalidInputError
from pbig.training import files
from pbig.training.dataset import prepare_dataset
from tests.support.conditioned import write_text_encoder


def load_dataset(source, size, **options):
    return prepare_dataset(source, size, source.parent / "prepared", **options)[0]


def assert_squares(dataset):
    assert [(a.name, a.values) for a in dataset.attributes] == [("colour", ("blue", "red"))]
    assert dataset.labels.tolist() == [[1], [0], [1], [0]]
    assert dataset.images[:2][:, 0, 0].tolist() == [[255, 0, 0], [0, 0, 255]]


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
        (b"0.png,red\n1.png,blue", "needs a line of column names"),
        (b"file_name,colour", "has no rows"),
        (b"", "needs a line of column names"),
        (b'file_name,text\n0.png,"red\n1.png,blue', "line 2: a quote is never closed"),
        (b"file_name,colour,Colour\n0.png,red,red", "line 1: two columns have the same name"),
        ("file_name,colour".encode("utf-16"), "isn't UTF-8"),
        (b"file_name,text\n0.png,red\n,blue", "line 3: no value for 'file_name'"),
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
    assert (dataset.images[-1:] == 255).all()


def test_a_missing_label_is_a_value_of_its_own(pictures):
    (pictures / "metadata.csv").write_text("file_name,colour\n./0.png,red\n1.png,")
    dataset, notes = prepare_dataset(pictures, 32, pictures.parent / "prepared")
    assert dataset.attributes[0].values == ("red", "unlabelled")
    assert notes == ["Left out 2 files that metadata.csv doesn't list, such as '2.png'."]


@pytest.mark.parametrize("zipped", [False, True])
def test_subfolders_as_people_keep_them(tmp_path, zipped):
    sideways = Image.new("RGB", (60, 60), "white")
    sideways.paste("black", (0, 0, 30, 60))
    (exif := Image.Exif())[0x0112] = 6  # Its left side is the top.
    for name, picture in {
        "Bags/a.JPG": sideways,
        "Bags/b.tiff": Image.new("L", (9, 30), 100),
        "train/shoes/c.GIF": Image.new("P", (50, 20)),
        "test/Shoes/d.png": Image.new("I;16", (8, 8), 128 * 257),
    }.items():
        (path := tmp_path / "set" / name).parent.mkdir(parents=True, exist_ok=True)
        picture.save(path, **{"exif": exif} if picture is sideways else {})
    for name in (".DS_Store", "Bags/._a.JPG", "Bags/Thumbs.db", "e.mov"):
        (tmp_path / "set" / name).write_bytes(b"no picture")
    source = (
        Path(shutil.make_archive(tmp_path / "a", "zip", tmp_path, "set"))
        if zipped
        else tmp_path / "set"
    )
    dataset, (note,) = prepare_dataset(source, 32, tmp_path / "prepared")
    assert [(a.name, a.values) for a in dataset.attributes] == [("label", ("bags", "shoes"))]
    assert dataset.labels.flatten().tolist() == [0, 0, 1, 1]
    corners = dataset.images[:][:, [2, -2], -2, 0].astype(int)
    assert abs(corners - [[0, 255], [100, 100], [128, 128], [0, 0]]).max() < 5
    assert "1 files in no format" in note
    assert load_dataset(source, 32, labels=False).attributes == ()


@pytest.mark.parametrize(
    ("limit", "cause"),
    [
        ("MAX_FILES", "more than 3 files"),
        ("MAX_FILE_BYTES", "larger than"),
        ("MAX_ARCHIVE_BYTES", "unpacks to"),
    ],
)
def test_the_limits_of_an_archive(pictures, tmp_path, monkeypatch, limit, cause):
    monkeypatch.setattr(files, limit, 3)
    with pytest.raises(InvalidInputError, match=cause):
        load_dataset(Path(shutil.make_archive(tmp_path / "set", "zip", pictures)), 32)
    assert not list(tmp_path.glob("prepared/*"))


def test_memory_does_not_hold_the_pictures(pictures):
    (pictures / "metadata.csv").write_text("file_name\n" + "0.png\n" * 1500)
    before = psutil.Process().memory_info().rss
    dataset = load_dataset(pictures, 128)
    assert all(dataset.images[[row]][0, 0, 0, 0] == 255 for row in range(1500))
    assert psutil.Process().memory_info().rss - before < 1500 * 128 * 128 * 3 / 4


def test_a_run_among_the_pictures_and_a_looping_link_add_none(pictures):
    (pictures / "metadata.csv").unlink()
    (pictures / "runs/mine/samples").mkdir(parents=True)
    (pictures / "runs/mine/checkpoint.safetensors").touch()
    shutil.copy(pictures / "0.png", pictures / "runs/mine/samples")
    (pictures / "runs/again").symlink_to(pictures)
    assert load_dataset(pictures, 32).labels.shape == (4, 0)


def test_a_label_as_programs_write_it(pictures):
    table = "file_name,age\n0.png,20\n1.png,20.0\n2.png,NaN\n3.png,#DIV/0!"
    (pictures / "metadata.csv").write_text(table)
    assert load_dataset(pictures, 32).attributes[0].values == ("20", "unlabelled")


def test_an_empty_text_trains_and_is_reported(pictures, tmp_path):
    (pictures / "metadata.csv").write_text("file_name,caption\n0.png,red\n1.png,\n2.png,red")
    encoder = str(write_text_encoder(tmp_path / "encoder"))
    dataset, notes = prepare_dataset(pictures, 32, tmp_path / "prepared", text_encoder=encoder)
    first, empty, third = dataset.conditions[:]
    assert (first == third).all()
    assert 0 < abs(first - empty).max() <= 2
    assert "empty for 1 of the pictures, such as '1.png'" in notes[-1]
