"""Carries what `pbig models add` was given to a worker, among the artifacts.

The header holds the command's options, `--trust` and `--class` too, and a hash of each file. A job
names only the header's hash. So code runs on the word of whoever can write the artifacts, who could
put it in a stored model anyway, and never on the word of a request.
"""

import hashlib
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, ValidationError

from pbig.artifacts import layout
from pbig.artifacts.interface import Artifacts, off_loop
from pbig.errors import InvalidInputError, NotFoundError, PbigError, explain
from pbig.jobs.records import ImportJob, now
from pbig.jobs.store import JobStore
from pbig.models.perception.recipe import EmbeddingRecipe
from pbig.runtime.progress import Report
from pbig.schema import Spec

_ABANDONED_AFTER = timedelta(days=1)


def _below_the_folder(name: str) -> str:
    if (path := PurePosixPath(name)).is_absolute() or ".." in path.parts:
        raise ValueError("it leads out of the source's folder")
    return name


_Relative = Annotated[str, AfterValidator(_below_the_folder)]


class Order(Spec):
    """One `pbig models add`. Its paths are relative to the folder of its files."""

    format: Literal[1] = 1
    name: str
    source: _Relative
    options: dict[str, Any]
    stage: bool
    embedding: EmbeddingRecipe | None
    files: dict[_Relative, str] = {}  # The SHA-256 of each
    # It also gives each upload an id of its own, so that one job never removes another's files.
    created_at: datetime = Field(default_factory=now)


def upload(artifacts: Artifacts, order: Order, files: Mapping[str, Path], report: Report) -> str:
    """Stores the order and its files, and gives their id. A failure leaves nothing behind."""
    total, done, hashes = 2 * sum(file.stat().st_size for file in files.values()) or 1, 0, {}
    for name, file in files.items():
        report(done / total, f"reading {file.name}")
        hashes[name], done = _hash(file), done + file.stat().st_size
    header = order.model_copy(update={"files": hashes}).model_dump_json().encode()
    folder = layout.source(id := _id(header))
    try:
        artifacts.write(f"{folder.key}/{folder.last}", header)
        for name, file in files.items():
            report(done / total, f"uploading {file.name}")
            artifacts.copy_in(f"{folder.key}/files/{name}", file)
            done += file.stat().st_size
    except BaseException:
        with suppress(OSError):  # The first failure is the one to tell. A worker sweeps this up.
            remove(artifacts, id)
        raise
    return id


def read_order(artifacts: Artifacts, id: str) -> Order:
    folder = layout.source(id)
    try:
        header = artifacts.read(f"{folder.key}/{folder.last}")
    except FileNotFoundError:
        raise NotFoundError(
            f"there is no source {id}: give the CLI the workers' PBIG_ARTIFACTS, or their PBIG_HOME"
        ) from None
    if _id(header) != id:
        raise InvalidInputError(f"source {id} has changed since it was uploaded")
    try:
        return Order.model_validate_json(header)
    except ValidationError as error:
        raise InvalidInputError(
            f"source {id} can't be read ({explain(error.errors()[:1])}): use the workers' "
            "version of pbig"
        ) from error


def download(artifacts: Artifacts, id: str, order: Order, scratch: Path, report: Report) -> Path:
    """The folder of the order's files on this machine, once each is known to be whole."""
    report(0, "fetching the source")
    try:
        folder = artifacts.on_disk(f"{layout.source(id).key}/files", order.files, scratch)
        for number, (name, expected) in enumerate(order.files.items()):
            report(number / len(order.files), "reading the source")
            if _hash(folder / name) != expected:
                raise InvalidInputError(f"{name} changed while it was uploaded: add it again")
    except FileNotFoundError:
        raise NotFoundError(f"source {id} has lost a file: add the model again") from None
    return folder


def remove(artifacts: Artifacts, id: str) -> None:
    artifacts.remove_folder(layout.source(id).key)


async def unneeded(artifacts: Artifacts, jobs: JobStore) -> list[str]:
    """The sources whose job has ended, and those that have had no job for a day."""
    over = set()
    for id in await off_loop(artifacts.names, layout.SOURCES):
        was_imported = bool(await jobs.importer_of(id))
        if was_imported or await off_loop(_is_abandoned, artifacts, id):
            over.add(id)
    if over:  # Asked last, so that a job that was submitted meanwhile keeps its source.
        specs = [job.spec async for job in jobs.jobs(only_open=True)]
        over -= {spec.source for spec in specs if isinstance(spec, ImportJob)}
    return sorted(over)


def _is_abandoned(artifacts: Artifacts, id: str) -> bool:
    try:
        return now() - read_order(artifacts, id).created_at > _ABANDONED_AFTER
    except PbigError:  # Its header is being written, or it isn't ours.
        return False


def _id(header: bytes) -> str:
    return hashlib.sha256(header).hexdigest()[:32]


def _hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
