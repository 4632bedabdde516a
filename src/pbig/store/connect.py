"""Opens the store that the settings name."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Literal

from pydantic import FilePath, NonNegativeInt, SecretStr

from pbig.errors import InvalidInputError
from pbig.runtime.settings import Settings
from pbig.store.interface import Store
from pbig.store.restore import require_whole
from pbig.store.sqlite import SqliteStore


class StoreSettings(Settings):
    redis_url: SecretStr | None = None
    redis_ca: FilePath | None = None  # Verifies a TLS Redis, in place of the system's authorities.
    # That must have a write before it counts. With one or more, Redis needn't sync a file.
    redis_replicas: NonNegativeInt | None = None
    redis_appendfsync: Literal["always"] | None = None  # Vouches for a Redis that hides CONFIG.

    @property
    def sqlite_file(self) -> Path:
        return self.home / "store.sqlite3"


@asynccontextmanager
async def open_store(settings: StoreSettings, restoring: bool = False) -> AsyncIterator[Store]:
    """A store that holds part of a backup opens only for `restoring` the rest."""
    store: Store
    if settings.redis_url:
        from pbig.store.redis import RedisStore  # With SQLite, a process starts without redis-py.

        store = await RedisStore.open(
            settings.redis_url.get_secret_value(),
            settings.redis_ca,
            settings.redis_replicas,
            settings.redis_appendfsync,
        )
    else:
        store = SqliteStore.open(settings.sqlite_file)
    try:
        if not restoring:
            await require_whole(store)
        yield store
    finally:
        await store.close()


def note_store_in_use(settings: StoreSettings) -> None:
    """Leaves word in the home, so that no backup takes an old SQLite file for the live store."""
    with suppress(OSError):  # A home that can't be written to has no SQLite file either.
        if settings.redis_url:
            _redis_note(settings).touch()
        else:
            _redis_note(settings).unlink(missing_ok=True)


def require_store_in_use(settings: StoreSettings) -> None:
    if settings.redis_url:
        return
    if (note := _redis_note(settings)).exists():
        raise InvalidInputError(
            f"pbig last ran on Redis with this home: give --redis URL. For SQLite, remove {note}"
        )
    if not settings.sqlite_file.exists():
        raise InvalidInputError(
            f"there is no store in {settings.home}: give --redis URL, or set PBIG_HOME"
        )


def _redis_note(settings: StoreSettings) -> Path:
    return settings.home / "runs-on-redis"
