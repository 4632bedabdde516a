"""Writes a whole installation as one zip file, while it runs.

`store.jsonl` starts with the format. Each further line is a record, or part of a log or an index.
Each release is under `models/` as it then was, and the other artifacts are under `artifacts/`.
"""

import asyncio
import base64
import json
import os
import shutil
import time
import zipfile
from collections import Counter
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import IO, Any

from pbig.artifacts import layout
from pbig.artifacts.interface import TRANSFERS
from pbig.artifacts.migration import RELEASE_FILES, adopt_jobs, adopt_releases
from pbig.artifacts.revisions import Revisions
from pbig.artifacts.store import open_artifacts
from pbig.errors import PbigError, UnavailableError
from pbig.runtime.files import replacing
from pbig.runtime.settings import Settings
from pbig.store import interface as op
from pbig.store.lease import lease

FORMAT, STORE_FILE = 1, "store.jsonl"
PART = 500  # Entries or members on one line, at most.
_PART_BYTES = 4 << 20
ARTIFACTS = "artifacts/"
_LEASE, _LEASE_SECONDS = "backup", 30


async def is_backing_up(store: op.Store) -> bool:
    """Whether a backup is under way.

    While one is, files stay that no record names any more: its snapshot may name them.

    Ask after the commit that lets a file go, and before removing it.
    """
    return await store.get(_LEASE) is not None


async def back_up(store: op.Store, settings: Settings, path: Path) -> Counter[str]:
    """The store as of one instant, and then the files: each is written before a record names it."""
    counts = Counter[str]()
    async with lease(store, _LEASE, _LEASE_SECONDS) as held:
        if held is None:
            raise PbigError(f"another backup is under way, or died within {_LEASE_SECONDS} s")
        with (
            replacing(path) as file,
            zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        ):
            os.fchmod(file.fileno(), 0o600)
            with archive.open(STORE_FILE, "w", force_zip64=True) as lines:
                async for line in _lines(store, counts):
                    lines.write(json.dumps(line).encode() + b"\n")
            counts["file"] = await asyncio.to_thread(_add_files, archive, settings)
            if await store.get(_LEASE) != held.value:
                raise UnavailableError("the backup lost touch with the store; try again")
    return counts


def _add_files(archive: zipfile.ZipFile, settings: Settings) -> int:
    """A file that names another is copied before it, so the other is there by then."""
    artifacts = open_artifacts(settings)
    adopt_releases(settings, artifacts)
    adopt_jobs(settings, artifacts)
    for name, revision in (releases := Revisions(artifacts).read_all()).items():
        archive.writestr(f"{RELEASE_FILES}/{name}.json", revision.data)

    def opened(key: str) -> IO[bytes] | None:
        try:
            return artifacts.open(key)
        except FileNotFoundError:  # It was let go before the snapshot.
            return None

    keys = [key for key in artifacts.files() if not key.startswith(f"{layout.RELEASES}/")]
    count = len(releases)
    with ThreadPoolExecutor(TRANSFERS) as pool:
        for batch in (keys[start : start + TRANSFERS] for start in range(0, len(keys), TRANSFERS)):
            for key, source in zip(batch, pool.map(opened, batch), strict=True):
                if source:
                    member = zipfile.ZipInfo(ARTIFACTS + key)
                    with source, archive.open(member, "w", force_zip64=True) as copy:
                        shutil.copyfileobj(source, copy, 1 << 20)
                    count += 1
    return count


async def _lines(store: op.Store, counts: Counter[str]) -> AsyncIterator[dict[str, Any]]:
    yield {"format": FORMAT}
    snapshot = await store.snapshot()
    try:
        await snapshot.commit([op.DeleteRecord(_LEASE)])
        async for key in snapshot.keys("log"):
            counts["log"] += 1
            entries = await snapshot.read_log(key)
            size = min(PART, 1 + _PART_BYTES // (1 + max(map(len, entries))))
            for start in range(0, len(entries), size):
                part = list(map(_text, entries[start : start + size]))
                yield {"log": key, "start": start, "entries": part}
        async for records in snapshot.records():
            counts["record"] += len(records)
            for record in records:
                expires = None if record.seconds is None else time.time() + record.seconds
                yield {"record": record.key, "value": _text(record.value), "expires": expires}
        async for key in snapshot.keys("index"):
            counts["index"] += 1
            async for members in op.pages(snapshot, key, size=PART):
                yield {"index": key, "members": members}
    finally:
        await snapshot.close()


def _text(value: bytes) -> str:
    return base64.b64encode(value).decode()
