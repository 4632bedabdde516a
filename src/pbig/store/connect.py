"""Opens the store that the settings name."""

from pydantic import SecretStr

from pbig.runtime.settings import Settings
from pbig.store.interface import Store
from pbig.store.redis import RedisStore
from pbig.store.sqlite import SqliteStore


class StoreSettings(Settings):
    redis_url: SecretStr | None = None


async def open_store(settings: StoreSettings) -> Store:
    if settings.redis_url:
        return await RedisStore.open(settings.redis_url.get_secret_value())
    return SqliteStore.open(settings.home / "store.sqlite3")
