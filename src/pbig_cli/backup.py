"""The work of `pbig export --store` and `pbig import`."""

import asyncio
from pathlib import Path

from pbig.artifacts.store import open_artifacts
from pbig.errors import InvalidInputError, PbigError
from pbig.runtime.settings import load_settings
from pbig.store.backup import back_up
from pbig.store.connect import StoreSettings, open_store, require_store_in_use
from pbig.store.restore import restore as restore_store
from pbig_orchestrator.repositories.archive import Archive


def write_backup(file: Path, redis: str | None) -> None:
    asyncio.run(_back_up(load_settings(StoreSettings, redis_url=redis), file))


def restore_backup(file: Path, redis: str | None) -> None:
    asyncio.run(_restore(load_settings(StoreSettings, redis_url=redis), file))


async def _back_up(settings: StoreSettings, file: Path) -> None:
    require_store_in_use(settings)
    artifacts, place = (
        open_artifacts(settings),
        "PBIG_ARTIFACTS" if settings.artifacts else "PBIG_HOME",
    )
    if not artifacts.exists():
        raise InvalidInputError(
            f"there are none of pbig's files to back up: set {place} as pbig has it"
        )
    async with open_store(settings) as store:
        if not await anext(store.keys("record"), None):
            raise InvalidInputError("pbig has never run on this store: check the Redis URL")
        counts = await back_up(store, settings, file)
        print(f"Wrote {counts['log']} logs, {counts['record']} records and {counts['file']} files.")
        if lost := [id async for id in Archive(store, artifacts).lost()]:
            raise PbigError(
                f"the backup lacks {len(lost)} archived sessions, whose files are missing: "
                f"{', '.join(lost[:20])}. Is {place} right?"
            )


async def _restore(settings: StoreSettings, file: Path) -> None:
    async with open_store(settings, restoring=True) as store:
        await restore_store(store, settings, file)
