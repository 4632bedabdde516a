"""Whether this replica can do its work, and whether it may go on at all."""

import asyncio
from contextlib import suppress

from pbig.errors import UnavailableError
from pbig.rpc.clients import GeneratorClient, RewardClient
from pbig.store.interface import Store
from pbig.store.restore import require_whole
from pbig_orchestrator.tokens import Signer


class Health:
    def __init__(
        self, store: Store, signer: Signer, generator: GeneratorClient, reward: RewardClient
    ) -> None:
        self._store, self._signer, self._services = store, signer, (generator, reward)
        self._checking: asyncio.Future[list[None]] | None = None

    async def require_ready(self) -> None:
        """Anybody may ask, and it costs a synced write. So callers share the one under way."""
        if self._checking is None or self._checking.done():
            self._checking = asyncio.gather(
                self._store.check(), *(service.replicas.check() for service in self._services)
            )
        await asyncio.shield(self._checking)

    async def watch_store(self, seconds: float) -> None:
        """Ends only by raising, once a backup is being or has been imported under this replica."""
        while True:
            with suppress(UnavailableError):
                await require_whole(self._store)
                await self._signer.require_current(self._store)
            await asyncio.sleep(seconds)
