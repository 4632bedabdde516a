"""Opens the store that the settings name."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from pydantic import FilePath, NonNegativeInt, SecretStr

from pbig.runtime.settings import Settings
from pbig.store.interface import Store
from pbig.store.redis import RedisStore
from pbig.store.sqlite import SqliteStore


class StoreSettings(Settings):
    redis_url: SecretStr | None = None
    redis_ca: FilePath | None = None  # Verifies a TLS Redis, in place of the system's authorities.
    redis_replicas: NonNegativeInt | None = None  # That must have a write before it counts.


@asynccontextmanager
async def open_store(settings: StoreSettings) -> AsyncIterator[Store]:
    store: Store
    if settings.redis_url:
        url = settings.redis_url.get_secret_value()
        store = await RedisStore.open(url, settings.redis_ca, settings.redis_replicas)
    else:
        store = SqliteStore.open(settings.home / "store.sqlite3")
    try:
        yield store
    finally:
        await store.close()
