"""Opens the store that the settings name."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from pydantic import SecretStr

from pbig.runtime.settings import Settings
from pbig.store.interface import Store
from pbig.store.redis import RedisStore
from pbig.store.sqlite import SqliteStore


class StoreSettings(Settings):
    redis_url: SecretStr | None = None


@asynccontextmanager
async def open_store(settings: StoreSettings) -> AsyncIterator[Store]:
    store: Store
    if settings.redis_url:
        store = await RedisStore.open(settings.redis_url.get_secret_value())
    else:
        store = SqliteStore.open(settings.home / "store.sqlite3")
    try:
        yield store
    finally:
        await store.close()
