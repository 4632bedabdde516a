"""A data set as training reads it: decoded once into flat files, of which a step reads a few rows.

dataset.json   its format, shape, attributes and kind of condition
images         bytes [n, size, size, 3]
labels         int64 [n, attributes]
conditions     float32 [n, vector_dim] for texts, or bytes [n, 64, 64, 3] for paired pictures
captions.json  the texts themselves, which are no part of the data set's hash
"""

import hashlib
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
from pbig.models.folder import CAPTIONS, TEXT_ENCODER, TOKENIZER
from pbig.models.manifest import ConditionKind
from pbig.runtime.files import sync, write_atomically
from pbig.runtime.progress import Report
from pbig.search.space import Attribute
from pbig.training.captions.reading import collect_captions
from pbig.training.columns import ColumnChoice
from pbig.training.files import Files
from pbig.training.listing import Listing, list_pictures
from pbig.training.pictures import PictureReader
from pbig.training.recipe import DEFAULT_TEXT_ENCODER, Wanted
from pbig.training.words import UNLABELLED, label_values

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
        if (folder / CAPTIONS).exists():
            self.files[CAPTIONS] = folder / CAPTIONS


def prepare_dataset(
    source: Path,
    size: int,
    parent: Path,
    wanted: Wanted = "auto",
    labels: bool = True,
    text_encoder: str = DEFAULT_TEXT_ENCODER,
    report: Report = lambda *_: None,
    choice: ColumnChoice | None = None,
) -> tuple[Dataset, list[str]]:
    """Writes it below `parent`, under a hash of its content. Also says what was left out."""
    files = Files(source)
    listing = list_pictures(files, choice)
    if (count := len(listing.pictures)) < 2:
        why = " ".join(listing.notes)
        raise InvalidInputError(
            f"{source} needs at least two pictures, and has {count}. {why}".strip()
        )
    kind, notes = _condition(listing, wanted)
    notes = [*listing.notes, *notes, *(listing.label_notes if labels else [])]
    columns = {name: label_values(cells) for name, cells in listing.labels.items() if labels}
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
                file.flush()
                sync(file.fileno())

        def write_pictures(name: str, paths: list[str], side: int) -> None:
            reader = PictureReader(files, paths)
            write(name, (reader.read(path, side) for path in paths))
            notes.extend(reader.notes)

        write_pictures("images", listing.pictures, size)
        indices = [[a.values.index(value) for value in columns[a.name]] for a in attributes]
        write("labels", np.array(indices, np.int64).T)
        if kind == "text":
            encode = SentenceEncoder(encoder_files := text_encoder_files(text_encoder))
            vector_dim = len(encode(UNLABELLED))
            write("conditions", (encode(text or UNLABELLED) for text in listing.texts))
            for name, path in encoder_files.items():
                shutil.copyfile(path, folder / name)
        elif kind == "image":
            write_pictures("conditions", listing.sources, _PAIRED_SIDE)
        header = _Header(
            count=count, size=size, attributes=attributes, condition=kind, vector_dim=vector_dim
        )
        write(DATASET_HEADER, [header.model_dump_json().encode()])
        if not (path := parent / digest.hexdigest()[:32]).exists():
            folder.rename(path)
    captions, left_out = collect_captions(listing.texts if kind == "text" else ())
    if captions:
        write_atomically(path / CAPTIONS, captions.dump())
    return Dataset(path), notes + left_out


def _condition(listing: Listing, wanted: Wanted) -> tuple[ConditionKind | None, list[str]]:
    """The kind to train with, and notes on what that leaves out."""
    offered = {"text": listing.texts, "image": listing.sources}
    if wanted == "auto":
        wanted = "text" if listing.texts else "image" if listing.sources else "none"
    if wanted in offered and not offered[wanted]:
        column, option = ("text", "text") if wanted == "text" else ("source_file_name", "source")
        raise InvalidInputError(
            f"--condition {wanted} needs a metadata.csv with a column {column}, "
            f"or --{option}-column to name another"
        )
    if wanted == "image" and "" in listing.sources:
        alone = listing.pictures[listing.sources.index("")]
        raise InvalidInputError(f"'{alone}' is paired with no picture, though others are")
    notes = [
        f"Left out the {what}, since the condition is {wanted}."
        for kind, what in (("text", "texts"), ("image", "paired pictures"))
        if offered[kind] and wanted not in (kind, "none")
    ]
    if wanted == "text" and (empty := listing.texts.count("")):
        notes.append(
            f"The text is empty for {empty:,} of the pictures, such as "
            f"'{listing.pictures[listing.texts.index('')]}'. They get the text '{UNLABELLED}'."
        )
    return None if wanted == "none" else wanted, notes


def _attribute(name: str, values: set[str], kind: ConditionKind | None) -> Attribute:
    if name == {"edges": "image"}.get(kind or "", kind):
        raise InvalidInputError(f"rename the column {name!r}: the condition has that name")
    return Attribute(name=name, values=tuple(sorted(values)))
