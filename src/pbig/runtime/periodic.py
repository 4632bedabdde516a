"""Runs a task again and again, whatever fails in it."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar

from prometheus_client import Counter

from pbig.runtime.logs import log_failure

_FAILURES = Counter("pbig_chore_failures", "Background work that failed", ["chore"])
_task = ContextVar[str]("chore")


async def periodically(
    name: str,
    task: Callable[[], Awaitable[None]],
    seconds: float,
    woken: asyncio.Event | None = None,
) -> None:
    _task.set(name)
    _FAILURES.labels(name)
    woken = woken or asyncio.Event()
    while True:
        woken.clear()
        with isolated():
            await task()
        with suppress(TimeoutError):
            await asyncio.wait_for(woken.wait(), seconds)


@contextmanager
def isolated(item: str | None = None) -> Iterator[None]:
    """Logs and counts a failure, so that the task goes on to its next item, or its next round."""
    try:
        yield
    except Exception as error:
        _FAILURES.labels(_task.get()).inc()
        log_failure("a chore failed", error, chore=_task.get(), item=item)
