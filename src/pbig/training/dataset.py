"""A data set as training reads it: decoded once into flat files, of which a step reads a few rows.

dataset.json   its format, shape, attributes and kind of condition
images         bytes [n, size, size, 3]
labels         int64 [n, attributes]
conditions     float32 [n, vector_dim] for texts, or bytes [n, 64, 64, 3] for paired pictures
"""

import hashlib
import os
import shutil
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel

from pbig.artifacts.layout import DATASET_HEADER
from pbig.errors import InvalidInputError, NotFoundError
from pbig.models.conditions import SentenceEncoder, text_encoder_files
from pbig.models.folder import TEXT_ENCODER, TOKENIZER
from pbig.models.images import Pixels, decode_picture
from pbig.models.manifest import ConditionKind
from pbig.runtime.progress import Report
from pbig.search.space import Attribute
from pbig.training.listing import (
    MAX_ATTRIBUTE_VALUES,
    UNLABELLED,
    Files,
    Listing,
    is_paired,
    list_pictures,
    tidy_label,
)
from pbig.training.recipe import DEFAULT_TEXT_ENCODER, Wanted

_PAIRED_SIDE = 64


class Rows:
    """An array on disk. Unlike a memory map, it adds nothing to the process's memory."""

    def __init__(self, path: Path, shape: tuple[int, ...], dtype: type) -> None:
        self._path, self.shape, self._dtype = path, shape, dtype

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice | Iterable[int]) -> np.ndarray:
        wanted = range(len(self))[rows] if isinstance(rows, slice) else list(rows)
        found: np.ndarray = np.empty((len(wanted), *self.shape[1:]), self._dtype)
        with self._path.open("rb", buffering=0) as file:
            for row, place in zip(wanted, found, strict=True):
                file.seek(int(row) * place.nbytes)
                file.readinto(place.data)
        return found


class _Header(BaseModel):
    format: Literal[1] = 1
    count: int
    size: int
    attributes: tuple[Attribute, ...]
    condition: ConditionKind | None
    vector_dim: int | None


class Dataset:
    def __init__(self, folder: Path) -> None:
        if not (folder / DATASET_HEADER).exists():
            raise NotFoundError(f"{folder} holds no data set")
        header = _Header.model_validate_json((folder / DATASET_HEADER).read_bytes())
        self.id, self.size, self.attributes = folder.name, header.size, header.attributes
        self.condition, self.vector_dim, count = header.condition, header.vector_dim, header.count
        self.images = Rows(folder / "images", (count, self.size, self.size, 3), np.uint8)
        self.labels = np.fromfile(folder / "labels", np.int64).reshape(count, len(self.attributes))
        self.conditions = self.images  # Edges are made from these.
        if self.vector_dim:
            self.conditions = Rows(folder / "conditions", (count, self.vector_dim), np.float32)
        elif self.condition == "image":
            shape = (count, _PAIRED_SIDE, _PAIRED_SIDE, 3)
            self.conditions = Rows(folder / "conditions", shape, np.uint8)
        self.files = {n: folder / n for n in (TEXT_ENCODER, TOKENIZER) if self.vector_dim}


def prepare_dataset(
    source: Path,
    size: int,
    parent: Path,
    wanted: Wanted = "auto",
    labels: bool = True,
    text_encoder: str = DEFAULT_TEXT_ENCODER,
    report: Report = lambda *_: None,
) -> tuple[Dataset, list[str]]:
    """Writes it below `parent`, under a hash of its content. Also says what was left out."""
    files = Files(source)
    listing = list_pictures(files)
    if (count := len(listing.pictures)) < 2:
        notes = " ".join(listing.notes)
        raise InvalidInputError(
            f"{source} needs at least two pictures, and has {count}. {notes}".strip()
        )
    kind, given = _take_condition(listing, wanted)
    columns = listing.columns if labels else {}
    columns = {
        name: [tidy_label(v) or UNLABELLED for v in values] for name, values in columns.items()
    }
    attributes = tuple(_attribute(name, set(values), kind) for name, values in columns.items())

    parent.mkdir(parents=True, exist_ok=True)
    if shutil.disk_usage(parent).free < (needed := 3 * size * size * count):
        raise InvalidInputError(f"the decoded pictures need {needed >> 20} MB free in {parent}")
    with TemporaryDirectory(dir=parent, prefix=".") as scratch:
        (folder := Path(scratch, "set")).mkdir()
        digest, vector_dim = hashlib.sha256(), None

        def write(name: str, rows: Iterable[Any]) -> None:
            with (folder / name).open("wb") as file:
                for done, row in enumerate(rows):
                    report(done / count, f"reading {name}")
                    file.write(data := np.asarray(row).tobytes())
                    digest.update(data)
                os.fsync(file.fileno())

        write("images", (read_picture(files, name, size) for name in listing.pictures))
        indices = [[a.values.index(value) for value in columns[a.name]] for a in attributes]
        write("labels", np.array(indices, np.int64).T)
        if kind == "text":
            encode = SentenceEncoder(encoder_files := text_encoder_files(text_encoder))
            vector_dim = len(encode(given[0]))
            write("conditions", map(encode, given))
            for name, path in encoder_files.items():
                shutil.copyfile(path, folder / name)
        elif kind == "image":
            write("conditions", (read_picture(files, name, _PAIRED_SIDE) for name in given))
        header = _Header(
            count=count, size=size, attributes=attributes, condition=kind, vector_dim=vector_dim
        )
        write(DATASET_HEADER, [header.model_dump_json().encode()])
        if not (path := parent / digest.hexdigest()[:32]).exists():
            folder.rename(path)
    return Dataset(path), listing.notes


def _take_condition(listing: Listing, wanted: Wanted) -> tuple[ConditionKind | None, list[str]]:
    """Removes the columns that are no labels. Gives the kind, and each picture's text or pair."""
    paired = [listing.columns.pop(name) for name in list(listing.columns) if is_paired(name)]
    offered = {"text": listing.columns.pop("text", []), "image": paired[0] if paired else []}
    if wanted == "auto":
        wanted = "text" if offered["text"] else "image" if paired else "none"
    if wanted == "none" or wanted == "edges":
        return None if wanted == "none" else wanted, []
    if not offered[wanted]:
        column = "text" if wanted == "text" else "source_file_name"
        raise InvalidInputError(f"--condition {wanted} needs a metadata.csv with a column {column}")
    return wanted, offered[wanted]


def _attribute(name: str, values: set[str], kind: ConditionKind | None) -> Attribute:
    if len(values) > MAX_ATTRIBUTE_VALUES:
        raise InvalidInputError(
            f"column {name!r} has {len(values)} different values, and an attribute can have "
            f"{MAX_ATTRIBUTE_VALUES}. Name it `text` if it holds captions, or give --no-labels"
        )
    if name == "image" and kind in ("edges", "image"):
        raise InvalidInputError("rename the column 'image': the condition has that name")
    return Attribute(name=name, values=tuple(sorted(values)))


def read_picture(files: Files, name: str, size: int) -> Pixels:
    content = files.read(name)
    try:
        return decode_picture(content, size, also="TIFF")
    except InvalidInputError as error:
        raise InvalidInputError(f"can't read the picture '{name}': {error}") from error
