"""A lease: a record with a lifetime, which one process takes while it is absent, and renews."""

import asyncio
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from pbig.errors import UnavailableError
from pbig.runtime.tasks import stop
from pbig.store import interface as op


async def claim(store: op.Store, key: str, seconds: float) -> op.RecordIs | None:
    """Takes the lease for so long, unless somebody has it. Gives the condition that it is held."""
    held = op.RecordIs(key, secrets.token_bytes(8))
    return held if await store.commit(_holding(held, seconds), [op.RecordIs(key, None)]) else None


@asynccontextmanager
async def lease(store: op.Store, key: str, seconds: float) -> AsyncIterator[op.RecordIs | None]:
    """Holds it for as long as the block takes. `seconds` is how long it outlasts a dead holder.

    It can still be lost in an outage, so whatever relies on it must be committed on the condition.
    """
    if (held := await claim(store, key, seconds)) is None:
        yield None
        return

    async def renew() -> None:
        while True:
            await asyncio.sleep(seconds / 4)
            with suppress(UnavailableError):
                await store.commit(_holding(held, seconds), [held])

    renewing = asyncio.create_task(renew())
    try:
        yield held
    finally:
        await stop([renewing])
        with suppress(UnavailableError):
            await store.commit([op.DeleteRecord(key)], [held])


def _holding(held: op.RecordIs, seconds: float) -> list[op.Write]:
    """The deletion lets a full store take it, for the work that makes room."""
    assert held.value
    return [op.DeleteRecord(held.key), op.Put(held.key, held.value, seconds)]
