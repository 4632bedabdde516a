"""API keys, with which a team's backend starts sessions for its users. Only hashes are stored."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from datetime import UTC, datetime
from typing import Literal
from weakref import WeakValueDictionary

from pydantic import BaseModel, Field

from pbig.errors import NotFoundError
from pbig.store import interface as op
from pbig_orchestrator.errors import TooManyError
from pbig_orchestrator.tokens import Signer, hash_token, matches, new_token

_INDEX, _PREFIX = "keys", "pbig_"
_DAY = 24 * 3600

Commit = Callable[[Sequence[op.Write], Sequence[op.Condition]], Awaitable[bool]]


class Key(BaseModel):
    id: str
    app: str
    created_at: datetime
    quota: int | None = Field(None, description="The sessions that it may start in a UTC day")


class _Record(Key):
    format: Literal[1] = 1
    hash: str


class Keys:
    def __init__(self, store: op.Store, signer: Signer) -> None:
        self._store, self._signer = store, signer
        # Only the commit keeps a quota. These spare one replica's starts from racing for it.
        self._spending: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def create(self, app: str, quota: int | None, request: str | None) -> tuple[Key, str]:
        """A repeat of one `request` gives the same key, which follows from it and isn't stored."""
        seed = f"{app}:{quota}:{request or new_token()}"
        id = self._signer.sign(f"key-id:{seed}")[:12]
        secret = f"{_PREFIX}{id}_{self._signer.sign(f'key:{seed}')}"
        record = _Record(
            id=id, app=app, created_at=datetime.now(UTC), quota=quota, hash=hash_token(secret)
        )
        stored = op.Put(_key(id), record.model_dump_json().encode())
        await self._store.commit([stored, op.IndexAdd(_INDEX, id)], [op.RecordIs(_key(id), None)])
        return await self._read(id) or record, secret

    async def all(self) -> list[Key]:
        found = [await self._read(id) async for id in op.members(self._store, _INDEX)]
        return sorted(filter(None, found), key=lambda key: key.created_at)

    async def revoke(self, id: str) -> None:
        if not await self._read(id):
            raise NotFoundError(f"unknown key {id[:64]!r}")
        await self._store.commit([op.DeleteRecord(_key(id)), op.IndexRemove(_INDEX, id)])

    async def find(self, secret: str | None) -> Key | None:
        record = secret and await self._read(secret.removeprefix(_PREFIX).partition("_")[0])
        return record if secret and record and matches(secret, record.hash) else None

    async def require_quota(self, key: Key | None) -> None:
        if key and key.quota:
            await self._next_start(key, key.quota)

    async def spend(self, key: Key | None, start: Commit) -> None:
        """Counts a session against the key's quota, if it has one, in the commit that starts it."""
        if not (key and key.quota):
            await start([], [])
            return
        async with self._spending.setdefault(key.id, asyncio.Lock()):
            tried = None
            while (step := await self._next_start(key, key.quota)) != tried:
                if await start([step[0]], [step[1]]):
                    return
                tried = step

    async def _next_start(self, key: Key, quota: int) -> tuple[op.Put, op.RecordIs]:
        day, second = divmod(int(time.time()), _DAY)
        stored = await self._store.get(name := f"quota:{key.id}:{day}")
        if (count := int(stored or 0) + 1) > quota:
            raise TooManyError(f"this key has started its {quota} sessions today", _DAY - second)
        return op.Put(name, str(count).encode(), _DAY), op.RecordIs(name, stored)

    async def _read(self, id: str) -> _Record | None:
        stored = await self._store.get(_key(id))
        return _Record.model_validate_json(stored) if stored else None


def _key(id: str) -> str:
    return f"key:{id}"
