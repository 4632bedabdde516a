"""A whole installation as one zip file, which either backend can be restored from.

`store.jsonl` starts with the format. Each further line is a record, or part of a log or an index.
The files of `PBIG_HOME` are under their own paths.
"""

import base64
import json
import os
import time
import zipfile
import zlib
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, get_args

from pbig.errors import InvalidInputError
from pbig.runtime.files import replacing
from pbig.store import interface as op

_FORMAT = 1
_STORE, _FOLDERS = "store.jsonl", ("artifacts", "models", "jobs")
_PART = 500
_RESTORING = "restoring"


async def back_up(store: op.Store, home: Path, path: Path) -> Counter[str]:
    """The store comes first, since a file is written before a record names it."""
    counts = Counter[str]()
    with replacing(path) as file, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        os.fchmod(file.fileno(), 0o600)
        with archive.open(_STORE, "w", force_zip64=True) as lines:
            lines.write(json.dumps({"format": _FORMAT}).encode() + b"\n")
            for kind in get_args(op.Kind):
                async for key in store.keys(kind):
                    counts[kind] += 1
                    async for part in _parts(store, kind, key):
                        lines.write(json.dumps({kind: key} | part).encode() + b"\n")
        for name in _files(home):
            counts["file"] += 1
            archive.write(home / name, name, zipfile.ZIP_STORED)
    return counts


async def restore(store: op.Store, home: Path, path: Path) -> None:
    """Needs a store with no sessions or studies. After an interruption it can be run again."""
    with _open(path) as archive:
        identity = str(archive.getinfo(_STORE).CRC).encode()
        used = await anext(store.keys("index"), "")
        if used and await store.get(_RESTORING) != identity:
            raise InvalidInputError("this store already holds data; import into an empty one")
        await store.commit([op.Put(_RESTORING, identity)])
        _unpack(archive, home)
        with archive.open(_STORE) as lines:
            lines.readline()
            writes: list[op.Write] = []
            for line in lines:
                writes += _writes(json.loads(line))
                if len(writes) >= _PART:
                    await store.commit(writes)
                    writes = []
        await store.commit([*writes, op.DeleteRecord(_RESTORING)])


async def _parts(store: op.Store, kind: op.Kind, key: str) -> AsyncIterator[dict[str, Any]]:
    if kind == "record":
        seconds = await store.lifetime(key)
        if (value := await store.get(key)) is not None:
            expires = None if seconds is None else time.time() + seconds
            yield {"value": _text(value), "expires": expires}
    elif kind == "log":
        entries = await store.read_log(key)
        for start in range(0, len(entries), _PART):
            yield {"start": start, "entries": list(map(_text, entries[start : start + _PART]))}
    else:
        after = ""
        while members := await store.page(key, after, _PART):
            yield {"members": members}
            after = members[-1]


def _writes(part: dict[str, Any]) -> list[op.Write]:
    if "index" in part:
        return [op.IndexAdd(part["index"], member) for member in part["members"]]
    if "log" in part:
        entries = [op.Append(part["log"], base64.b64decode(entry)) for entry in part["entries"]]
        return [*entries] if part["start"] else [op.DeleteLog(part["log"]), *entries]
    seconds = None if part["expires"] is None else part["expires"] - time.time()
    if seconds is not None and seconds <= 0:
        return []
    return [op.Put(part["record"], base64.b64decode(part["value"]), seconds)]


def _text(value: bytes) -> str:
    return base64.b64encode(value).decode()


def _files(home: Path) -> Iterator[Path]:
    """A name that begins with a dot is a write under way."""
    for folder in _FOLDERS:
        for path in (home / folder).rglob("*"):
            name = path.relative_to(home)
            if path.is_file() and not any(part.startswith(".") for part in name.parts):
                yield name


def _open(path: Path) -> zipfile.ZipFile:
    """Reads all of it once, so that a damaged file changes nothing."""
    try:
        archive = zipfile.ZipFile(path)
        if damaged := archive.testzip():
            raise zipfile.BadZipFile(f"{damaged} is damaged")
        with archive.open(_STORE) as lines:
            found = json.loads(lines.readline())["format"]
    except (zipfile.BadZipFile, zlib.error, KeyError, ValueError) as error:
        raise InvalidInputError(f"{path} is cut short, or isn't a backup: {error}") from error
    if found != _FORMAT:
        raise InvalidInputError(f"{path} was written by a newer pbig")
    return archive


def _unpack(archive: zipfile.ZipFile, home: Path) -> None:
    home.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=home, prefix=".") as scratch:
        archive.extractall(scratch, [name for name in archive.namelist() if name != _STORE])
        os.sync()
        for name in list(_files(Path(scratch))):
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            Path(scratch, name).replace(home / name)
    os.sync()
