"""API keys, with which a team's backend starts sessions for its users. Only hashes are stored."""

import secrets
import time
from datetime import UTC, datetime
from typing import Literal

from pydantic import BaseModel, Field

from pbig.errors import NotFoundError
from pbig.store import interface as op
from pbig_orchestrator.errors import TooManyError
from pbig_orchestrator.tokens import hash_token, matches, new_token

_INDEX, _PREFIX = "keys", "pbig_"
_DAY = 24 * 3600


class Key(BaseModel):
    id: str
    app: str
    created_at: datetime
    quota: int | None = Field(None, description="The sessions that it may start in a UTC day")


class _Record(Key):
    format: Literal[1] = 1
    hash: str


class Keys:
    def __init__(self, store: op.Store) -> None:
        self._store = store

    async def create(self, app: str, quota: int | None) -> tuple[Key, str]:
        id = secrets.token_hex(6)
        secret = f"{_PREFIX}{id}_{new_token()}"
        record = _Record(
            id=id, app=app, created_at=datetime.now(UTC), quota=quota, hash=hash_token(secret)
        )
        stored = op.Put(_key(id), record.model_dump_json().encode())
        await self._store.commit([stored, op.IndexAdd(_INDEX, id)])
        return record, secret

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

    async def spend(self, secret: str | None) -> None:
        """Counts a session against the quota, if this is a key and has one."""
        key = await self.find(secret)
        if key is None or key.quota is None:
            return
        day, second = divmod(int(time.time()), _DAY)
        if await self._store.increment(f"quota:{key.id}:{day}", _DAY) > key.quota:
            raise TooManyError(
                f"this key has started its {key.quota} sessions today", _DAY - second
            )

    async def _read(self, id: str) -> _Record | None:
        stored = await self._store.get(_key(id))
        return _Record.model_validate_json(stored) if stored else None


def _key(id: str) -> str:
    return f"key:{id}"
