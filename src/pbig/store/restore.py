"""Reads a backup into an empty store of either kind."""

import asyncio
import base64
import json
import shutil
import time
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pbig.artifacts import layout
from pbig.artifacts.interface import TRANSFERS
from pbig.artifacts.migration import release_files
from pbig.artifacts.revisions import Revisions
from pbig.artifacts.store import open_artifacts
from pbig.errors import InvalidInputError, PbigError
from pbig.runtime.files import finished_files
from pbig.runtime.settings import Settings
from pbig.store import interface as op
from pbig.store.backup import ARTIFACTS, FORMAT, PART, STORE_FILE

MAX_LINE_BYTES = 64 << 20
_COMMIT_BYTES = 4 << 20
_RESTORING = "restoring"


async def require_whole(store: op.Store) -> None:
    if await store.get(_RESTORING) is not None:
        raise PbigError(
            "this store holds part of a backup: let `pbig import` finish, or run it again"
        )


async def restore(store: op.Store, settings: Settings, path: Path) -> None:
    """Needs a store with no sessions or studies. After an interruption it can be run again."""
    with _blaming(path):
        archive = zipfile.ZipFile(path)
    with archive:
        with _blaming(path):  # All of it is read once, so that a damaged file changes nothing.
            lengths = Counter(
                write.key
                for writes in _commits(archive, path)
                for write in writes
                if isinstance(write, op.Append)
            )
        identity = str(archive.getinfo(STORE_FILE).CRC).encode()
        if await _holds_other_data(store, identity, lengths):
            raise InvalidInputError("this store already holds data; import into an empty one")
        with _unpacked(archive, settings.home, path) as scratch:
            await store.commit([op.Put(_RESTORING, identity)])
            await asyncio.to_thread(_move_in, scratch, settings)
        for writes in _commits(archive, path):
            await store.commit(writes)
        await store.commit([op.DeleteRecord(_RESTORING)])


def _move_in(scratch: Path, settings: Settings) -> None:
    """A release replaces any that the artifacts have, once the files that it names are there."""
    artifacts, stored = open_artifacts(settings), scratch / ARTIFACTS
    files = {str(key): stored / key for key in finished_files(stored)}
    jobs = scratch / layout.JOBS  # 0.2.0 kept them beside the artifacts.
    files |= {f"{layout.JOBS}/{path}": jobs / path for path in finished_files(jobs)}
    with ThreadPoolExecutor(TRANSFERS) as pool:
        list(pool.map(artifacts.move_in, files, files.values()))
    for name, data in release_files(scratch):
        Revisions(artifacts).write(name, data)


async def _holds_other_data(store: op.Store, identity: bytes, lengths: Counter[str]) -> bool:
    """Whether the store holds more than a part of this backup, whose logs have these lengths."""
    if (begun := await store.get(_RESTORING)) is None:
        return bool(await anext(store.keys("index"), ""))
    async for key in store.keys("log"):
        if await store.read_log(key, lengths[key], 1):
            return True
    return begun != identity


def _commits(archive: zipfile.ZipFile, path: Path) -> Iterator[list[op.Write]]:
    # The other methods that a zip can use inflate without a bound on what one read gives.
    if any(m.compress_type > zipfile.ZIP_DEFLATED for m in archive.infolist()):
        raise ValueError("it is compressed in another way")
    with archive.open(STORE_FILE) as file:
        lines = iter(lambda: file.readline(MAX_LINE_BYTES + 1), b"")
        if _parse(next(lines, b""))["format"] != FORMAT:
            raise InvalidInputError(f"{path} was written by a newer pbig")
        writes: list[op.Write] = []
        size = 0
        for line in lines:
            writes += _writes(_parse(line))
            size += len(line)
            if len(writes) >= PART or size > _COMMIT_BYTES:
                yield writes
                writes, size = [], 0
        yield writes


def _parse(line: bytes) -> Any:
    if len(line) > MAX_LINE_BYTES:
        raise ValueError(f"a line is longer than the limit of {MAX_LINE_BYTES >> 20} MB")
    if line.count(b",") > 2 * PART:  # Each value takes far more memory than its text.
        raise ValueError("a line has too many values")
    return json.loads(line)


def _writes(part: dict[str, Any]) -> list[op.Write]:
    if "index" in part:
        return [op.IndexAdd(_text(part["index"]), _text(member)) for member in part["members"]]
    if "log" in part:
        key = _text(part["log"])
        entries = [op.Append(key, base64.b64decode(entry)) for entry in part["entries"]]
        return [*entries] if part["start"] else [op.DeleteLog(key), *entries]
    seconds = None if part["expires"] is None else part["expires"] - time.time()
    if seconds is not None and seconds <= 0:
        return []
    return [op.Put(_text(part["record"]), base64.b64decode(part["value"]), seconds)]


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError("a key isn't text")
    return value


@contextmanager
def _unpacked(archive: zipfile.ZipFile, home: Path, path: Path) -> Iterator[Path]:
    members = [member for member in archive.infolist() if member.filename != STORE_FILE]
    home.mkdir(parents=True, exist_ok=True)
    if (size := sum(member.file_size for member in members)) > shutil.disk_usage(home).free:
        raise InvalidInputError(f"{path} holds {size >> 20} MB of files, too much for {home}")
    with TemporaryDirectory(dir=home, prefix=".") as scratch:
        with _blaming(path):
            archive.extractall(scratch, members)
        yield Path(scratch)


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except InvalidInputError:
        raise
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        KeyError,
        TypeError,
        ValueError,
        RuntimeError,
    ) as error:
        raise InvalidInputError(f"{path} is cut short, or isn't a backup: {error}") from error
