"""Background tasks that really stop."""

import asyncio
from collections.abc import Iterable
from typing import Any

_AGAIN_SECONDS = 0.5  # Time for a task to clean up, such as to give up a lease.


async def stop(tasks: Iterable[asyncio.Task[Any]]) -> None:
    """Cancels them until they have ended.

    Once isn't enough: Python 3.11's `wait_for`, which redis-py calls, drops a cancellation that
    comes just as its work is done.
    """
    while tasks := [task for task in tasks if task.cancel()]:
        await asyncio.wait(tasks, timeout=_AGAIN_SECONDS)
