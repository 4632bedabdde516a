"""The embedded store: one SQLite file, synced at every commit."""

import asyncio
import math
import sqlite3
import time
from collections import deque
from collections.abc import AsyncIterator, Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar, assert_never

from pbig.errors import PbigError, UnavailableError
from pbig.store import interface as op

_FORMAT = 1
_SET_UP = f"""
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON;
    PRAGMA checkpoint_fullfsync = ON;
    PRAGMA secure_delete = ON;
    BEGIN IMMEDIATE;
    CREATE TABLE IF NOT EXISTS logs (
        key TEXT, position INTEGER, entry BLOB NOT NULL, PRIMARY KEY (key, position));
    CREATE TABLE IF NOT EXISTS records (key TEXT PRIMARY KEY, value BLOB NOT NULL, expires REAL);
    CREATE TABLE IF NOT EXISTS indexes (key TEXT, member TEXT, PRIMARY KEY (key, member));
    CREATE TABLE IF NOT EXISTS counters (key TEXT PRIMARY KEY, count INTEGER, expires REAL);
    CREATE INDEX IF NOT EXISTS records_expiry ON records (expires) WHERE expires IS NOT NULL;
    CREATE INDEX IF NOT EXISTS counters_expiry ON counters (expires);
    PRAGMA user_version = {_FORMAT};
    COMMIT;
"""

_BUSY_SECONDS, _SCRUB_SECONDS = 10, 0.5

_T = TypeVar("_T")


class _Commit(NamedTuple):
    writes: Sequence[op.Write]
    when: Sequence[op.Condition]
    outcome: Future[bool]


def _switch_to_wal(db: sqlite3.Connection) -> None:
    """SQLite's busy timeout doesn't cover this, so processes that start together must retry."""
    for _ in range(100):
        with suppress(sqlite3.OperationalError):
            db.execute("PRAGMA journal_mode = WAL")
            return
        time.sleep(0.05)
    db.execute("PRAGMA journal_mode = WAL")


async def _result(future: Future[_T]) -> _T:
    try:
        return await asyncio.wrap_future(future)
    except sqlite3.OperationalError as error:
        raise UnavailableError(f"the store is unavailable ({error})") from error


class SqliteStore:
    """The store in a SQLite file.

    One thread owns the connection. The commits that arrive during one sync share the next. Other
    processes may open the same file.
    """

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection
        self._thread = ThreadPoolExecutor(1, "sqlite")
        self._waiting: deque[_Commit] = deque()
        self._scrub_at = 0.0  # A process that was killed may have left it undone.

    @classmethod
    def temporary(cls) -> Self:
        """An empty store in a file with no name, which not even a crash leaves behind."""
        db = sqlite3.connect("", isolation_level=None, check_same_thread=False)
        db.executescript(_SET_UP)
        return cls(db)

    @classmethod
    def open(cls, path: Path) -> Self:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch(0o600)
            db = sqlite3.connect(path, _BUSY_SECONDS, isolation_level=None, check_same_thread=False)
            if db.execute("PRAGMA user_version").fetchone()[0] > _FORMAT:
                raise PbigError(f"{path} was written by a newer pbig")
            _switch_to_wal(db)
            db.executescript(_SET_UP)
        except (OSError, sqlite3.Error) as error:
            raise PbigError(f"can't open the store {path}: {error}") from error
        return cls(db)

    async def commit(self, writes: Sequence[op.Write], when: Sequence[op.Condition] = ()) -> bool:
        self._waiting.append(commit := _Commit(writes, when, Future()))
        self._thread.submit(self._commit_waiting)
        return await _result(commit.outcome)

    async def confirm(self, when: Sequence[op.Condition]) -> bool:
        return True

    async def require_fresh(self, since: float) -> None:
        """There is only the one file."""

    async def read_log(self, key: str, start: int = 0, limit: int | None = None) -> list[bytes]:
        sql = "SELECT entry FROM logs WHERE key = ? AND position >= ? ORDER BY position LIMIT ?"
        return await self._run(self._column, sql, key, start, -1 if limit is None else limit)

    async def last_entry(self, key: str) -> bytes | None:
        sql = "SELECT entry FROM logs WHERE key = ? ORDER BY position DESC LIMIT 1"
        return next(iter(await self._run(self._column, sql, key)), None)

    async def get(self, key: str) -> bytes | None:
        return await self._run(self._get, key)

    async def page(self, key: str, after: str = "", limit: int = 100) -> list[str]:
        sql = "SELECT member FROM indexes WHERE key = ? AND member > ? ORDER BY member LIMIT ?"
        return await self._run(self._column, sql, key, after, limit)

    async def increment(self, key: str, seconds: float) -> int:
        return await self._run(self._increment, key, seconds)

    async def keys(self, kind: op.Kind) -> AsyncIterator[str]:
        table, after = {"log": "logs", "record": "records", "index": "indexes"}[kind], ""
        sql = f"SELECT DISTINCT key FROM {table} WHERE key > ? ORDER BY key LIMIT 1000"
        while page := await self._run(self._column, sql, after):
            for after in page:
                yield after

    async def records(self) -> AsyncIterator[list[op.Put]]:
        def page(after: str) -> list[op.Put]:
            sql = """SELECT key, value, expires - ?1 FROM records
                WHERE key > ?2 AND (expires IS NULL OR expires > ?1) ORDER BY key LIMIT 500"""
            return [op.Put(*row) for row in self._db.execute(sql, (time.time(), after))]

        after = ""
        while found := await self._run(page, after):
            yield found
            after = found[-1].key

    async def fullness(self) -> float:
        return 0

    async def snapshot(self) -> Self:
        copy = self.temporary()
        await self._run(self._db.backup, copy._db)
        return copy

    async def check(self) -> None:
        await self.commit([op.PROBE])

    async def close(self) -> None:
        await asyncio.wrap_future(self._thread.submit(self._db.close))
        self._thread.shutdown()

    async def _run(self, function: Callable[..., _T], *arguments: Any) -> _T:
        def run() -> _T:
            result = function(*arguments)
            self._scrub()
            return result

        return await _result(self._thread.submit(run))

    def _scrub(self) -> None:
        """Empties the write-ahead log, which keeps a copy of what was erased.

        Another process's open read prevents that. Nobody waits for it: a later call tries again.
        """
        if time.monotonic() < self._scrub_at:
            return
        self._scrub_at = time.monotonic() + _SCRUB_SECONDS
        self._db.execute("PRAGMA busy_timeout = 0")
        with suppress(sqlite3.OperationalError):
            if not self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                self._scrub_at = math.inf
        self._db.execute(f"PRAGMA busy_timeout = {1000 * _BUSY_SECONDS}")

    def _column(self, sql: str, *parameters: object) -> list[Any]:
        return [value for (value,) in self._db.execute(sql, parameters)]

    def _get(self, key: str) -> bytes | None:
        sql = "SELECT value FROM records WHERE key = ? AND (expires IS NULL OR expires > ?)"
        return next(iter(self._column(sql, key, time.time())), None)

    def _length(self, key: str) -> int:
        sql = "SELECT coalesce(max(position) + 1, 0) FROM logs WHERE key = ?"
        return int(self._column(sql, key)[0])

    def _commit_waiting(self) -> None:
        waiting = [self._waiting.popleft() for _ in range(len(self._waiting))]
        if group := [c for c in waiting if c.outcome.set_running_or_notify_cancel()]:
            self._commit_group(group)

    def _commit_group(self, group: list[_Commit]) -> None:
        """One transaction. A commit that is at fault, such as by a bad key, fails no other."""
        applied = None
        try:
            with self._db:
                self._db.execute("BEGIN IMMEDIATE")
                self._db.execute("DELETE FROM records WHERE expires <= ?", (time.time(),))
                applied = [self._apply(commit) for commit in group]
            self._scrub()
        except Exception as error:
            shared = len(group) == 1 or applied or isinstance(error, sqlite3.OperationalError)
            for commit in group:
                if shared:
                    commit.outcome.set_exception(error)
                else:
                    self._commit_group([commit])
        else:
            for commit, held in zip(group, applied, strict=True):
                commit.outcome.set_result(held)

    def _apply(self, commit: _Commit) -> bool:
        if not all(map(self._holds, commit.when)):
            return False
        for write in commit.writes:
            self._db.execute(*self._statement(write))
            if isinstance(write, op.DeleteLog):
                self._scrub_at = 0
        return True

    def _holds(self, condition: op.Condition) -> bool:
        if isinstance(condition, op.LogLength):
            return self._length(condition.key) == condition.length
        return self._get(condition.key) == condition.value

    def _statement(self, write: op.Write) -> tuple[str, tuple[object, ...]]:
        match write:
            case op.Append(key, entry):
                return "INSERT INTO logs VALUES (?, ?, ?)", (key, self._length(key), entry)
            case op.DeleteLog(key):
                return "DELETE FROM logs WHERE key = ?", (key,)
            case op.Put(key, value, seconds):
                expires = None if seconds is None else time.time() + seconds
                return "REPLACE INTO records VALUES (?, ?, ?)", (key, value, expires)
            case op.DeleteRecord(key):
                return "DELETE FROM records WHERE key = ?", (key,)
            case op.IndexAdd(key, member):
                return "REPLACE INTO indexes VALUES (?, ?)", (key, member)
            case op.IndexRemove(key, member):
                return "DELETE FROM indexes WHERE key = ? AND member = ?", (key, member)
            case _:
                assert_never(write)

    def _increment(self, key: str, seconds: float) -> int:
        with self._db:
            self._db.execute("BEGIN IMMEDIATE")
            now = time.time()
            self._db.execute("DELETE FROM counters WHERE expires <= ?", (now,))
            self._db.execute(
                "INSERT OR IGNORE INTO counters VALUES (?, 0, ?)", (key, now + seconds)
            )
            self._db.execute("UPDATE counters SET count = count + 1 WHERE key = ?", (key,))
            return int(self._column("SELECT count FROM counters WHERE key = ?", key)[0])
