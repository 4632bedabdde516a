"""Operator calls for API keys."""

from fastapi import APIRouter, Depends
from pydantic import BaseModel, ConfigDict, Field

from pbig.models.manifest import NAME_PATTERN
from pbig_orchestrator.api.dependencies import App, IdempotencyKey, operator
from pbig_orchestrator.keys import Key

router = APIRouter(prefix="/v1/keys", tags=["operations"], dependencies=[Depends(operator)])


class NewKey(BaseModel):
    model_config = ConfigDict(extra="forbid")

    app: str = Field(pattern=NAME_PATTERN, description="Keys of one app share its users")
    quota: int | None = Field(None, ge=1, le=10**9, description="Sessions in a UTC day")


class MadeKey(Key):
    key: str = Field(description="The bearer token. It is sent only here.")


class KeyList(BaseModel):
    keys: list[Key]


@router.post("", status_code=201)
async def create_key(body: NewKey, app: App, idempotency_key: IdempotencyKey = None) -> MadeKey:
    key, secret = await app.access.keys.create(body.app, body.quota, idempotency_key)
    return MadeKey(**key.model_dump(include=set(Key.model_fields)), key=secret)


@router.get("")
async def list_keys(app: App) -> KeyList:
    return KeyList(keys=await app.access.keys.all())


@router.delete("/{id}", status_code=204)
async def revoke_key(id: str, app: App) -> None:
    await app.access.keys.revoke(id)
