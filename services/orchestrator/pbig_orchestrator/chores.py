"""Work that every replica does in the background. A repeat of any of it is harmless."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar

from prometheus_client import Counter

from pbig.runtime.logs import log_failure

_FAILURES = Counter("pbig_chore_failures", "Background work that failed", ["chore"])
_chore = ContextVar[str]("chore")


async def repeat(
    name: str,
    chore: Callable[[], Awaitable[None]],
    seconds: float,
    woken: asyncio.Event | None = None,
) -> None:
    _chore.set(name)
    _FAILURES.labels(name)
    woken = woken or asyncio.Event()
    while True:
        woken.clear()
        with isolated():
            await chore()
        with suppress(TimeoutError):
            await asyncio.wait_for(woken.wait(), seconds)


@contextmanager
def isolated(item: str | None = None) -> Iterator[None]:
    """Logs and counts a failure, so that the chore goes on to its next item, or its next round."""
    try:
        yield
    except Exception as error:
        _FAILURES.labels(_chore.get()).inc()
        log_failure("a chore failed", error, chore=_chore.get(), item=item)
