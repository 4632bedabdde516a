"""Rate limits by the minute, counted in the store so that they hold across replicas."""

import ipaddress
import time
from collections import Counter
from contextlib import suppress

from pbig.errors import UnavailableError
from pbig.store.interface import Store
from pbig_orchestrator.errors import TooManyError
from pbig_orchestrator.settings import OrchestratorSettings
from pbig_orchestrator.tokens import Signer

_TRIES_AT_ONE_ID = 30
# A replica reports after each fiftieth of a limit, so that few requests wait for a synced write.
_STEPS = 50


class Limits:
    """Counts requests.

    The limits by address are wide enough for a lecture hall. The narrow ones are by person.
    """

    def __init__(self, settings: OrchestratorSettings, store: Store, signer: Signer) -> None:
        self._settings, self._store, self._signer = settings, store, signer
        self._minute, self._counts, self._over = 0, Counter[str](), set[str]()

    async def visit(self, address: str) -> None:
        limit = self._settings.visits_per_minute
        await self._count(f"visits:{network(address)}", limit, "requests from this address")

    async def completion(self, address: str) -> None:
        """Counts keystrokes apart from the visits, so that a hall of typists can't use those up."""
        limit = self._settings.visits_per_minute
        await self._count(f"typing:{network(address)}", limit, "completions for this address")

    async def start(self, address: str) -> None:
        limit = self._settings.starts_per_minute
        await self._count(f"starts:{network(address)}", limit, "newcomers from this address")

    async def entry(self, participant: str) -> None:
        """Keeps anyone from guessing the submission id that goes with a participant id."""
        await self._count(f"entries:{participant}", _TRIES_AT_ONE_ID, "tries with this id")

    async def call(self, session: str, in_study: bool) -> None:
        settings = self._settings
        limit = settings.participant_calls_per_minute if in_study else settings.calls_per_minute
        await self._count(f"calls:{session}", limit, "requests for this session")

    async def image(self, session: str) -> None:
        """Counts images apart from the calls, so that a shared image URL can't use those up."""
        limit = self._settings.images_per_minute
        await self._count(f"images:{session}", limit, "requests for this session's images")

    async def _count(self, key: str, limit: int, what: str) -> None:
        minute, second = divmod(int(time.time()), 60)
        if minute != self._minute:
            self._minute, self._counts, self._over = minute, Counter(), set()
        stride, over = max(limit // _STEPS, 1), self._over
        self._counts[key] += 1
        if key not in over and self._counts[key] % stride == 0:
            with suppress(UnavailableError):  # Whatever needs the store will say so itself.
                name = f"rate:{minute}:{self._signer.sign(f'rate:{key}')}"
                if stride * await self._store.increment(name, 60) > limit:
                    over.add(key)
        if key in over:
            raise TooManyError(f"too many {what}; the limit is {limit} a minute", 60 - second)


def network(address: str) -> str:
    """The network that an address is counted under. One IPv6 customer has a whole /64."""
    with suppress(ValueError):
        if not (parsed := ipaddress.IPv6Address(address)).ipv4_mapped:
            return str(ipaddress.ip_network((parsed, 64), strict=False))
    return address
