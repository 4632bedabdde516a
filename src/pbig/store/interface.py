"""What a store offers: logs, records, indexes and counters, each with keys of its own."""

from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

Kind = Literal["log", "record", "index"]


@dataclass(frozen=True)
class LogLength:
    """Holds if the log has exactly this many entries. A log that doesn't exist has none."""

    key: str
    length: int


@dataclass(frozen=True)
class RecordIs:
    """Holds if the record has this value. None means that it is absent or has expired."""

    key: str
    value: bytes | None


@dataclass(frozen=True)
class Append:
    key: str
    entry: bytes


@dataclass(frozen=True)
class DeleteLog:
    key: str


@dataclass(frozen=True)
class Put:
    key: str
    value: bytes
    seconds: float | None = None  # Its lifetime. None keeps it.


@dataclass(frozen=True)
class DeleteRecord:
    key: str


@dataclass(frozen=True)
class IndexAdd:
    key: str
    member: str


@dataclass(frozen=True)
class IndexRemove:
    key: str
    member: str


Condition = LogLength | RecordIs
Write = Append | DeleteLog | Put | DeleteRecord | IndexAdd | IndexRemove

# What `Store.check` writes.
PROBE = Put("probe", b"", 1)


class Store(Protocol):
    """Every method raises `UnavailableError` if the backend can't be reached.

    A commit that raised may still have been applied, so callers make their writes conditional.
    The store itself never applies one twice, and False means that nothing was written.
    A store that is full still takes a commit whose first write is a deletion.
    """

    async def commit(self, writes: Sequence[Write], when: Sequence[Condition] = ()) -> bool:
        """Applies all writes durably if every condition holds, and otherwise none."""

    async def confirm(self, when: Sequence[Condition]) -> bool:
        """Waits until all that has been read is as durable as a commit.

        A commit that raised can be read before a replica has it. False means that the conditions,
        which say what was read, no longer hold. A store with no replicas returns True at once.
        """

    async def require_fresh(self, since: float) -> None:
        """Raises `UnavailableError` if a read since then may have lacked acknowledged writes.

        A primary that has just been replaced still answers reads. `since` is a `time.monotonic()`.
        """

    async def read_log(self, key: str, start: int = 0, limit: int | None = None) -> list[bytes]: ...

    async def last_entry(self, key: str) -> bytes | None: ...

    async def get(self, key: str) -> bytes | None: ...

    async def page(self, key: str, after: str = "", limit: int = 100) -> list[str]:
        """An index's members beyond `after`, in the order of their UTF-8 bytes."""

    async def increment(self, key: str, seconds: float) -> int:
        """Adds one to a counter, which expires `seconds` after its first increment."""

    def keys(self, kind: Kind) -> AsyncIterator[str]:
        """Each key once, in no order. One that is added or removed meanwhile may be missed."""

    def records(self) -> AsyncIterator[list[Put]]:
        """Every record once, in pages, with the lifetime that it has left."""

    async def fullness(self) -> float:
        """The share of its memory limit that the store uses. 0 if it has none.

        Services ask this every few seconds, so a backend looks at its own settings here too.
        """

    async def snapshot(self) -> "Store":
        """A private copy of the logs, records and indexes as they were at one instant.

        Writers don't wait for it. It is kept in a nameless temporary file until it is closed.
        """

    async def check(self) -> None:
        """Raises `UnavailableError` unless a new write would be taken, and be durable."""

    async def close(self) -> None: ...


async def get_or_put(store: Store, put: Put) -> bytes:
    """The record's value, which is that of whoever came first."""
    while (value := await store.get(put.key)) is None:
        await store.commit([put], [RecordIs(put.key, None)])
    return value


async def pages(
    store: Store, index: str, after: str = "", size: int = 100
) -> AsyncIterator[list[str]]:
    """An index's members, in pages.

    It ends at the first short page, or a busy writer could keep it going for ever.
    """
    while page := await store.page(index, after, size):
        yield page
        if len(page) < size:
            return
        after = page[-1]


async def members(store: Store, index: str, after: str = "") -> AsyncIterator[str]:
    async for page in pages(store, index, after):
        for member in page:
            yield member


async def groups(store: Store, index: str, depth: int = 1) -> AsyncIterator[str]:
    """The distinct beginnings of an index's members, up to their `depth`th colon.

    It takes one read for each, however many members begin so.
    """
    after = ""
    while page := await store.page(index, after, 1):
        yield (group := ":".join(page[0].split(":")[:depth]))
        after = f"{group};"  # A semicolon sorts just after a colon.


async def in_group(store: Store, index: str, group: str, limit: int) -> list[str]:
    """The first members that begin with `group` and a colon."""
    page = await store.page(index, prefix := f"{group}:", limit)
    return [member for member in page if member.startswith(prefix)]
