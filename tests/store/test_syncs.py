"""Which syncs make a write durable. macOS's own call has a stand-in, so these run anywhere."""

import asyncio
import errno
import fcntl
import os
import sqlite3
from contextlib import closing

import pytest

from pbig.runtime.files import publish_folder, write_atomically
from pbig.store import interface as op
from pbig.store.sqlite import SqliteStore

F_FULLFSYNC = 51


def as_on_macos(monkeypatch, failure=None):
    """Gives the inodes that get F_FULLFSYNC, and those that get only fsync."""
    flushed, synced = set(), set()

    def control(descriptor, command):
        assert command == F_FULLFSYNC
        if failure:
            raise OSError(failure, os.strerror(failure))
        flushed.add(os.fstat(descriptor).st_ino)

    monkeypatch.setattr(fcntl, "F_FULLFSYNC", F_FULLFSYNC, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", control)
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.add(os.fstat(descriptor).st_ino))
    return flushed, synced


def inodes(folder):
    return {path.stat().st_ino for path in (folder, *folder.rglob("*"))}


def test_every_new_file_and_folder_leaves_the_drives_cache(tmp_path, monkeypatch):
    flushed, synced = as_on_macos(monkeypatch)
    write_atomically(file := tmp_path / "new" / "file", b"data")
    publish_folder(tmp_path / "models" / "version", [file])
    assert (flushed, synced) == (inodes(tmp_path), set())


def test_a_file_system_without_that_call_gets_fsync(tmp_path, monkeypatch):
    _, synced = as_on_macos(monkeypatch, errno.ENOTSUP)
    write_atomically(tmp_path / "file", b"data")
    assert synced == inodes(tmp_path)


def test_a_flush_that_fails_fails_the_write(tmp_path, monkeypatch):
    as_on_macos(monkeypatch, errno.EIO)
    with pytest.raises(OSError, match="Input/output"):
        write_atomically(tmp_path / "file", b"data")
    assert not list(tmp_path.iterdir())


async def test_sqlite_flushes_each_commit_and_checkpoint(tmp_path):
    store = SqliteStore.open(tmp_path / "store.sqlite3")
    for pragma, value in {"synchronous": 2, "fullfsync": 1, "checkpoint_fullfsync": 1}.items():
        assert store._db.execute(f"PRAGMA {pragma}").fetchone() == (value,)
    await store.close()


async def test_sqlites_waiting_commits_share_a_transaction(tmp_path):
    store, statements = SqliteStore.open(path := tmp_path / "store.sqlite3"), []
    store._db.set_trace_callback(statements.append)
    with closing(sqlite3.connect(path, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        commits = asyncio.gather(*(store.commit([op.Append("log", b"")]) for _ in range(50)))
        await asyncio.sleep(0)
        other.execute("COMMIT")
    assert all(await commits)
    assert statements.count("COMMIT") in (1, 2)
    assert len(await store.read_log("log")) == 50
    await store.close()
