"""Merges concurrent requests into batches for one worker thread."""

import asyncio
from collections import deque
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Generic, TypeVar

from prometheus_client import Gauge, Histogram

from pbig.errors import UnavailableError

_BATCH_SIZE = Histogram("pbig_batch_size", "Rows in a batch", buckets=(1, 2, 4, 8, 16, 32, 64))
_BACKLOG = Gauge("pbig_batch_backlog", "Rows waiting for a batch")

Key = TypeVar("Key", bound=Hashable)
Row = TypeVar("Row")
Result = TypeVar("Result")


@dataclass
class _Waiting(Generic[Key, Row, Result]):
    key: Key
    row: Row
    result: asyncio.Future[Result]


class Batcher(Generic[Key, Row, Result]):
    """Runs `work(key, rows)` on rows that share a key, oldest first.

    There is no waiting window: a batch is whatever arrived while the last one ran. So a lone
    request is never delayed, and batches grow with the load.
    """

    def __init__(
        self,
        work: Callable[[Key, list[Row]], Sequence[Result]],
        executor: Executor,
        max_batch: int,
        max_backlog: int,
    ) -> None:
        self._work, self._executor = work, executor
        self._max_batch, self._max_backlog = max_batch, max_backlog
        self._queue: deque[_Waiting[Key, Row, Result]] = deque()
        self._draining: asyncio.Task[None] | None = None

    async def submit(self, key: Key, rows: Sequence[Row]) -> list[Result]:
        if len(self._queue) + len(rows) > self._max_backlog:
            raise UnavailableError("the queue is full")
        loop = asyncio.get_running_loop()
        waiting: list[_Waiting[Key, Row, Result]] = [
            _Waiting(key, row, loop.create_future()) for row in rows
        ]
        self._queue.extend(waiting)
        _BACKLOG.inc(len(waiting))
        if self._draining is None or self._draining.done():
            self._draining = loop.create_task(self._drain())
        return await asyncio.gather(*(item.result for item in waiting))

    async def _drain(self) -> None:
        while self._queue:
            if batch := self._take():
                _BATCH_SIZE.observe(len(batch))
                await self._run(batch)

    def _take(self) -> list[_Waiting[Key, Row, Result]]:
        """The oldest row and its mates. Rows whose callers have gone are dropped."""
        key, before = self._queue[0].key, len(self._queue)
        batch: list[_Waiting[Key, Row, Result]] = []
        for _ in range(before):
            item = self._queue.popleft()
            if item.result.done():
                continue
            if item.key == key and len(batch) < self._max_batch:
                batch.append(item)
            else:
                self._queue.append(item)
        _BACKLOG.dec(before - len(self._queue))
        return batch

    async def _run(self, batch: list[_Waiting[Key, Row, Result]]) -> None:
        try:
            results = await asyncio.get_running_loop().run_in_executor(
                self._executor, self._work, batch[0].key, [item.row for item in batch]
            )
        except Exception as error:
            if len(batch) > 1:  # One at a time, so that only the row at fault fails.
                for item in batch:
                    await self._run([item])
            elif not batch[0].result.done():
                batch[0].result.set_exception(error)
        else:
            for item, result in zip(batch, results, strict=True):
                if not item.result.done():
                    item.result.set_result(result)
