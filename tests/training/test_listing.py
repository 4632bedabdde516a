"""Folders, zips and tables as they come. Listing opens no usual picture, so these are empty."""

import io
import json
import struct
import zipfile
import zlib

import pyarrow as pa
import pytest
from pyarrow import parquet

from pbig.errors import InvalidInputError
from pbig.training.columns import ColumnChoice
from pbig.training.files import Files
from pbig.training.listing import list_pictures

HAIR = {"hair": ["red", "dark"]}


def zipped(files):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


def lines(*records):
    return "".join(f"{json.dumps(record)}\n" for record in records)


@pytest.fixture(params=["folder", "zip"])
def listed(request, tmp_path):
    def listed(pictures, files=(), **choice):
        files = dict.fromkeys(pictures.split(), b"") | dict(files)
        if request.param == "zip":
            (source := tmp_path / "set.zip").write_bytes(zipped(files))
        else:
            source = tmp_path / "set"
            for name, content in files.items():
                (source / name).parent.mkdir(parents=True, exist_ok=True)
                (source / name).write_bytes(content.encode() if type(content) is str else content)
        listing = list_pictures(Files(source), ColumnChoice(**choice))
        listing.said = " ".join(listing.notes + listing.label_notes)
        return listing

    return listed


@pytest.mark.parametrize(
    ("folders", "labels", "said"),
    [
        ("a/b/cat a/b/dog", "cat dog", ""),
        ("cat/images dog/images", "cat dog", ""),
        ("cat/train dog/test", "cat dog", ""),
        ("seg_test/seg_test/cat seg_train/seg_train/dog", "cat dog", ""),
        ("dev/cat train2017/dog", "cat dog", ""),
        ("test_cats train_dogs", "cats dogs", ""),
        ("bus car train", "bus car train", ""),
        ("paintings photos", "paintings photos", ""),
        ("test/0 train/0 train/1", "0 0 1", ""),
        ("test/digits/0 train/digits/1", "0 1", ""),
        ("001 002", "001 002", ""),
        ("cat/2019 dog/2020", "cat dog", "'2019'"),
        ("cat/00000 cat/00001 dog/00000", "cat cat dog", "'00000'"),
        ("batch_1/cat batch_2/dog", "cat dog", "'batch_1'"),
        ("cat cat/more dog", "cat cat dog", "'more'"),
        ("cat old/pets/cat old/pets/dog", "cat cat dog", "'old'"),
        ("test train validation", "", ""),
        ("00000 00001", "", "--label-column folder_1"),
        ("00000 01000 69000", "", "'00000'"),
        ("shard-0 shard-1", "", "'shard-0'"),
        ("images_001 images_002", "", "'images_001'"),
        ("DCIM/100APPLE DCIM/101APPLE", "", "'100apple'"),
        (" ".join(f"person{i}" for i in range(33)), "", "more than 32"),
    ],
)
def test_which_folders_are_classes(listed, folders, labels, said):
    listing = listed(" ".join(f"{folder}/0.png" for folder in folders.split()))
    assert listing.labels == ({"label": labels.split()} if labels else {})
    assert said in listing.said if said else not listing.said


def test_two_levels_of_classes_are_two_labels(listed):
    assert listed("cat/in/0.png cat/out/0.png dog/in/0.png").labels == {
        "label": ["in", "out", "in"],
        "folder_1": ["cat", "cat", "dog"],
    }


def test_too_many_inner_folders_leave_the_outer_ones(listed):
    listing = listed(" ".join(f"{'ab'[i // 20]}/person{i}/0.png" for i in range(40)))
    assert listing.labels == {"label": ["a"] * 20 + ["b"] * 20}
    assert "more than 32" in listing.said


def test_folders_that_look_like_shards_can_be_chosen(listed):
    listing = listed("00000/0.png 00001/0.png", labels=["folder_1"])
    assert listing.labels == {"folder_1": ["00000", "00001"]}


@pytest.mark.parametrize(
    ("stored", "field"),
    [("café".encode(), ""), ("cafe\u0301".encode(), ""), (b"caf\x82", ""), (b"caf_", "café")],
    ids=["zip -r", "macOS", "old Windows", "a Unicode path field"],
)
def test_names_in_a_zip_without_the_utf8_flag(tmp_path, stored, field):
    entry = zipfile.ZipInfo(f"{'?' * len(stored)}/0.png")
    if field:
        body = struct.pack("<BL", 1, zlib.crc32(stored + b"/0.png")) + f"{field}/0.png".encode()
        entry.extra = struct.pack("<HH", 0x7075, len(body)) + body
    content = zipped({entry: "", "猫/0.png": ""}).replace(
        entry.filename.encode(), stored + b"/0.png"
    )
    (tmp_path / "set.zip").write_bytes(content)
    files = Files(tmp_path / "set.zip")
    assert list_pictures(files).labels == {"label": ["café", "猫"]}
    assert files.read("café/0.png") == b""


def test_a_zip_made_from_another_folder(tmp_path):
    (tmp_path / "set.zip").write_bytes(zipped({"../set/a/0.png": "", "..\\set\\b\\0.png": ""}))
    assert list_pictures(Files(tmp_path / "set.zip")).labels == {"label": ["a", "b"]}


@pytest.mark.parametrize(
    "table",
    [
        "file_name;hair\na.png;red\nb.png;dark",
        "file_name\thair\r\na.png\tred\r\nb.png\tdark\r\n",
        "File Name | Hair\na.png | red\nb.png | dark",
        "file_name hair\na.png   red\nb.png   dark",
        "sep=;\nHair;fileName\nred;a.png\ndark;b.png",
        "Images\nExported on Monday, by Kim\n\nimage_path,hair\n./a.png,red\nB.PNG,dark",
        "Foto;hair\nC:\\Users\\kim\\set\\a.png;red\n/home/kim/set/b.png;dark",
        "image_id,hair\na,red\nb,dark",
        "image_file_name,hair\nset/a.png,red\nimage_file_name,hair\nset/b.png,dark",
    ],
)
def test_a_table_however_it_is_written(listed, table):
    listing = listed("a.png b.png", {"metadata.csv": table})
    assert (listing.pictures, listing.labels, listing.said) == (["a.png", "b.png"], HAIR, "")


def test_row_numbers_are_not_taken_for_files(listed):
    listing = listed("0.png 1.png", {"metadata.csv": "id,foto\n0,1.png\n1,0.png"})
    assert listing.pictures == ["1.png", "0.png"]


def test_each_split_has_its_own_table_in_any_format(listed):
    features = {"info": {"features": {"hair": {"_type": "ClassLabel", "names": ["x", "grey"]}}}}
    table = pa.table({"file_name": ["0.png"], "hair": [1]})
    table = table.replace_schema_metadata({"huggingface": json.dumps(features)})
    parquet.write_table(table, file := io.BytesIO())
    tables = {
        "test/metadata.csv": "file_name,Hair\n0.png,red",
        "train/metadata.jsonl": lines({"file_name": "in/0.png", "hair": "dark", "age": 3.0}),
        "validation/metadata.parquet": file.getvalue(),
    }
    listing = listed("test/0.png train/in/0.png train/9.png validation/0.png", tables)
    assert listing.pictures == ["test/0.png", "train/in/0.png", "validation/0.png"]
    assert listing.labels == {"hair": ["red", "dark", "grey"], "age": ["", "3", ""]}
    assert "1 files that no table lists, such as 'train/9.png'" in listing.said


@pytest.mark.parametrize("pictures", ["test/0.png train/1.png", "train/a/0.png train/b/0.png"])
def test_a_path_is_never_guessed(listed, pictures):
    with pytest.raises(InvalidInputError, match=r"line 2: there is no picture '0\.png'"):
        listed(pictures, {"train/metadata.csv": "file_name\n0.png"})


def test_each_split_in_its_own_zip(listed):
    splits = {
        f"{split}.zip": zipped({"0.png": "", "metadata.csv": f"file_name,hair\n0.png,{hair}"})
        for split, hair in (("test", "red"), ("train", "dark"))
    }
    listing = listed("", splits)
    assert (listing.pictures, listing.labels) == (["test/0.png", "train/0.png"], HAIR)


def test_a_zip_beside_its_own_pictures_adds_none(listed):
    listing = listed("train/0.png", dict.fromkeys(["train.zip", "old.zip"], zipped({"0.png": ""})))
    assert listing.pictures == ["train/0.png"]
    assert "Left out 2 files" in listing.said


def test_input_and_output_pictures(listed):
    table = lines({"output_file_name": "out.png", "input_file_name": "in.png"})
    listing = listed("in.png out.png", {"metadata.jsonl": table})
    assert (listing.pictures, listing.sources, listing.labels) == (["out.png"], ["in.png"], {})


def test_lists_of_pictures_and_nested_fields(listed):
    row = {
        "frames_file_names": ["0.png", "1.png"],
        "caption": ["one", "two"],
        "objects": {"bbox": [[1, 2], [3, 4]], "kind": "car"},
    }
    listing = listed("0.png 1.png", {"metadata.jsonl": lines(row)})
    assert (listing.pictures, listing.texts) == (["0.png", "1.png"], ["one", "one"])
    assert listing.labels == {"objects.kind": ["car", "car"]}
    assert "'objects.bbox' (lists)" in listing.said
    assert "several texts" in listing.said


def test_one_table_in_two_formats_counts_once(listed):
    tables = {"metadata.csv": "file_name\n0.png", "metadata.jsonl": lines({"file_name": "0.png"})}
    listing = listed("0.png", tables)
    assert listing.pictures == ["0.png"]
    assert "metadata.jsonl, line 1" in listing.said


@pytest.mark.parametrize(
    ("given", "labels", "said"),
    [
        ([1, 0], {"label": ["1", "0"]}, ""),
        ([[0.0, 1.0], [1.0, 0.0]], {"label": ["1", "0"]}, ""),
        ([[0.3, 1.2], [0.1, 0.9]], {}, "'label' (lists)"),
        (None, {}, "dataset.json gives no labels"),
    ],
)
def test_nvidias_dataset_json(listed, given, labels, said):
    names = ["00000/img0.png", "00001/img1.png"]
    table = json.dumps({"labels": given and list(zip(names, given, strict=True))})
    listing = listed(" ".join(names), {"dataset.json": table})
    assert (listing.pictures, listing.labels) == (names, labels)
    assert said in listing.said


WIDE = (
    " ".join(f"{i}.png" for i in range(6)),
    {
        "metadata.csv": ",ID,file_name,sku,class_id,hair,Remarks,story\n"
        + "".join(
            f"{i},{i},{i}.png,x{i},{i % 2},red,{'dim' * (i == 2)},it is a {i % 2} of a long story\n"
            for i in range(6)
        )
    },
)


def test_ids_and_remarks_are_no_labels_and_are_named(listed):
    listing = listed(*WIDE)
    assert list(listing.labels) == ["class_id", "hair"]
    for name in ("column 1", "id", "sku", "remarks", "story"):
        assert repr(name) in listing.said


def test_columns_can_be_chosen(listed):
    listing = listed(*WIDE, labels=["SKU"], text="Story")
    assert (list(listing.labels), listing.texts[0]) == (["sku"], "it is a 0 of a long story")
    assert "'hair'" in listing.said
    with pytest.raises(InvalidInputError, match=r"no column 'eyes'; choose from: .*hair"):
        listed(*WIDE, labels=["eyes"])


def test_the_pictures_columns_can_be_chosen(listed):
    table = {"metadata.csv": "night,day\n0.png,1.png"}
    listing = listed("0.png 1.png", table, picture="day", source="night")
    assert (listing.pictures, listing.sources) == (["1.png"], ["0.png"])


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({"labels.csv": "file_name,hair"}, "'labels.csv'"),
        ({".2.png": ""}, "'.2.png'"),
        ({".old/2.png": ""}, "'.old"),
        ({"a/broken.psd": "8BPS"}, "'a/broken.psd'"),
        ({"a/e\u0301.png": "", "a/\u00e9.png": ""}, "whose name another has too"),
        ({"metadata.csv": "file_name,text\na/0.png,x\nb/1.png,y"}, "--label-column folder_1"),
    ],
)
def test_nothing_is_left_out_in_silence(listed, files, said):
    assert said in listed("a/0.png b/1.png", files).said


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("metadata.jsonl", '{"file_name": "0.png"}\n{"file', "line 2: it isn't JSON"),
        ("metadata.jsonl", "[]", "line 1: it must be a JSON object"),
        ("metadata.jsonl", '{"hair": "red"}', "--picture-column"),
        ("metadata.parquet", "PAR1", "isn't a whole Parquet file"),
        ("dataset.json", '{"labels": [["9.png", 0]]}', "entry 1: there is no picture '9.png'"),
    ],
)
def test_a_bad_table_names_its_fault(listed, name, content, cause):
    with pytest.raises(InvalidInputError, match=cause):
        listed("0.png", {name: content})
