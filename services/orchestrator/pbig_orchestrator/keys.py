"""API keys, with which a team's backend starts sessions for its users. Only hashes are stored."""

import secrets
from datetime import UTC, datetime
from typing import Literal

from pydantic import BaseModel

from pbig.errors import NotFoundError
from pbig.store import interface as op
from pbig_orchestrator.tokens import hash_token, matches, new_token

_INDEX, _PREFIX = "keys", "pbig_"


class Key(BaseModel):
    id: str
    app: str
    created_at: datetime


class _Record(Key):
    format: Literal[1] = 1
    hash: str


class Keys:
    def __init__(self, store: op.Store) -> None:
        self._store = store

    async def create(self, app: str) -> tuple[Key, str]:
        id = secrets.token_hex(6)
        secret = f"{_PREFIX}{id}_{new_token()}"
        record = _Record(id=id, app=app, created_at=datetime.now(UTC), hash=hash_token(secret))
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

    async def app_of(self, secret: str) -> str | None:
        record = await self._read(secret.removeprefix(_PREFIX).partition("_")[0])
        return record.app if record and matches(secret, record.hash) else None

    async def _read(self, id: str) -> _Record | None:
        stored = await self._store.get(_key(id))
        return _Record.model_validate_json(stored) if stored else None


def _key(id: str) -> str:
    return f"key:{id}"
