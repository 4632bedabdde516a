"""Work that every replica does in the background. A repeat of any of it is harmless."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

import structlog
from prometheus_client import Counter

_FAILURES = Counter("pbig_chore_failures", "Rounds of background work that failed", ["chore"])


async def repeat(
    name: str,
    chore: Callable[[], Awaitable[None]],
    seconds: float,
    woken: asyncio.Event | None = None,
) -> None:
    failures, woken = _FAILURES.labels(name), woken or asyncio.Event()
    while True:
        woken.clear()
        try:
            await chore()
        except Exception as error:  # Something is down, and the work waits for it.
            failures.inc()
            structlog.get_logger().warning("a chore failed", chore=name, cause=type(error).__name__)
        with suppress(TimeoutError):
            await asyncio.wait_for(woken.wait(), seconds)
