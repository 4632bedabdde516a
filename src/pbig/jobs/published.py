"""Which warm start and embedding a model version's new sessions get. The files are artifacts."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from pydantic import BaseModel, Field

from pbig.errors import InvalidInputError, NotFoundError
from pbig.models.catalog import Aid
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
class History:
    """One model version's aids of one kind, oldest first, as they were when they were read."""

    entries: list[Published]
    unchanged: op.RecordIs

    @property
    def current(self) -> str | None:
        return next((entry.id for entry in reversed(self.entries) if not entry.rolled_back), None)

    def holding(self, entries: list[Published]) -> op.Put:
        return op.Put(self.unchanged.key, _Record(entries=entries).model_dump_json().encode())

    def adding(self, id: str, job: str) -> op.Put:
        return self.holding([*self.entries, Published(id=id, job=job, at=datetime.now(UTC))])


async def read_history(store: op.Store, aid: Aid, version: str, shipped: str | None) -> History:
    key = f"{aid}s:{version}"
    stored = await store.get(key)
    entries = _Record.model_validate_json(stored).entries if stored else []
    if shipped and all(entry.id != shipped for entry in entries):
        entries.insert(0, Published(id=shipped))
    return History(entries, op.RecordIs(key, stored))


async def roll_back(
    store: op.Store, aid: Aid, version: str, shipped: str | None, id: str
) -> History:
    """Withdraws the current one. It must be named, so that a repeat is harmless."""
    noun = aid.replace("-", " ")
    while True:
        known = await read_history(store, aid, version, shipped)
        named = [entry for entry in known.entries if entry.id == id]
        if not named:
            raise NotFoundError(f"unknown {noun} {id!r}")
        if all(entry.rolled_back for entry in named):
            return known
        if known.current != id:
            raise InvalidInputError(f"roll back the current {noun} first: {known.current}")
        entries = [
            entry.model_copy(update={"rolled_back": True}) if entry.id == id else entry
            for entry in known.entries
        ]
        await store.commit([known.holding(entries)], when=[known.unchanged])


async def reinstate(
    store: op.Store, aid: Aid, version: str, shipped: str | None, id: str
) -> History:
    """Makes one that was rolled back the current one again."""
    while (known := await read_history(store, aid, version, shipped)).current != id:
        named = [entry for entry in known.entries if entry.id == id]
        if not named:
            raise NotFoundError(f"unknown {aid.replace('-', ' ')} {id!r}")
        entries = [entry for entry in known.entries if entry is not named[-1]]
        entries.append(named[-1].model_copy(update={"rolled_back": False}))
        await store.commit([known.holding(entries)], when=[known.unchanged])
    return known
