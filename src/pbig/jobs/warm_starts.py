"""Which warm start a model version's new sessions get. The files themselves are artifacts."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from pbig.errors import InvalidInputError, NotFoundError
from pbig.store import interface as op


class Published(BaseModel):
    id: str
    job: str | None = Field(None, description="Null for the one that ships with the model")
    at: datetime | None = None
    rolled_back: bool = False


class _Record(BaseModel):
    format: Literal[1] = 1
    entries: list[Published]


@dataclass(frozen=True)
class WarmStarts:
    """One model version's warm starts, oldest first, as they were when they were read."""

    entries: list[Published]
    unchanged: op.RecordIs

    @property
    def current(self) -> str | None:
        return next((entry.id for entry in reversed(self.entries) if not entry.rolled_back), None)

    def holding(self, entries: list[Published]) -> op.Put:
        return op.Put(self.unchanged.key, _Record(entries=entries).model_dump_json().encode())


async def read_warm_starts(store: op.Store, version: str, shipped: str | None) -> WarmStarts:
    key = f"warm-starts:{version}"
    stored = await store.get(key)
    entries = _Record.model_validate_json(stored).entries if stored else []
    if shipped and all(entry.id != shipped for entry in entries):
        entries.insert(0, Published(id=shipped))
    return WarmStarts(entries, op.RecordIs(key, stored))


async def roll_back(store: op.Store, version: str, shipped: str | None, id: str) -> WarmStarts:
    """Withdraws the current warm start. It must be named, so that a repeat is harmless."""
    while True:
        known = await read_warm_starts(store, version, shipped)
        named = [entry for entry in known.entries if entry.id == id]
        if not named:
            raise NotFoundError(f"unknown warm start {id!r}")
        if all(entry.rolled_back for entry in named):
            return known
        if known.current != id:
            raise InvalidInputError(f"roll back the current warm start first: {known.current}")
        entries = [
            entry.model_copy(update={"rolled_back": True}) if entry.id == id else entry
            for entry in known.entries
        ]
        await store.commit([known.holding(entries)], when=[known.unchanged])
