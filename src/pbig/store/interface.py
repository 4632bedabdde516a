"""What a store offers: logs, records, indexes and counters, each with keys of its own.

A lease is a record with a lifetime, taken on the condition that it is absent.
"""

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


class Store(Protocol):
    """Every method raises `UnavailableError` if the backend can't be reached.

    A commit that raised may still have been applied, so callers make their writes conditional.
    """

    async def commit(self, writes: Sequence[Write], when: Sequence[Condition] = ()) -> bool:
        """Applies all writes durably if every condition holds, and otherwise none."""

    async def confirm(self, when: Sequence[Condition]) -> bool:
        """Waits until all that has been read is as durable as a commit.

        A commit that raised can be read before a replica has it. False means that the conditions,
        which say what was read, no longer hold. A store with no replicas returns True at once.
        """

    async def read_log(self, key: str, start: int = 0, limit: int | None = None) -> list[bytes]: ...

    async def get(self, key: str) -> bytes | None: ...

    async def page(self, key: str, after: str = "", limit: int = 100) -> list[str]:
        """An index's members beyond `after`, in the order of their UTF-8 bytes."""

    async def increment(self, key: str, seconds: float) -> int:
        """Adds one to a counter, which expires `seconds` after its first increment."""

    def keys(self, kind: Kind) -> AsyncIterator[str]:
        """Each key once, in no order. One that is added or removed meanwhile may be missed."""

    async def lifetime(self, key: str) -> float | None:
        """The seconds that a record has left. None if it doesn't expire, or is absent."""

    async def fullness(self) -> float:
        """The share of its memory limit that the store uses. 0 if it has none."""

    async def check(self) -> None: ...

    async def close(self) -> None: ...


async def members(store: Store, index: str, after: str = "") -> AsyncIterator[str]:
    while page := await store.page(index, after):
        for after in page:
            yield after
