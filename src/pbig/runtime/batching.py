"""Merges concurrent requests into batches. Each key has a queue, which waits for no other."""

import asyncio
import heapq
import itertools
from collections.abc import Awaitable, Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Generic, TypeVar

from prometheus_client import Gauge, Histogram

from pbig.errors import UnavailableError

_BATCH_SIZE = Histogram("pbig_batch_size", "Rows in a batch", buckets=(1, 2, 4, 8, 16, 32, 64))
_BACKLOG = Gauge("pbig_batch_backlog", "Rows waiting for a batch")

Key = TypeVar("Key", bound=Hashable)
Row = TypeVar("Row")
Result = TypeVar("Result")


@dataclass(eq=False)
class Ticket(Generic[Row, Result]):
    """One row's place in a queue. Cancelling its result gives the place up."""

    row: Row
    result: asyncio.Future[Result]
    speculative: bool = True
    started: bool = False


@dataclass
class _Queue(Generic[Row, Result]):
    # By whether it is speculative, then by round, then by arrival.
    heap: list[tuple[bool, int, int, Ticket[Row, Result]]] = field(default_factory=list)
    round: int = 0
    unfinished: int = 0
    wanted: int = 0  # Those of them that aren't speculative.
    running: asyncio.Task[None] | None = None


class Batcher(Generic[Key, Row, Result]):
    """Runs `work(key, rows)` on rows that share a key, one batch for each key at a time.

    There is no waiting window: a batch is whatever arrived while the last one ran. So a lone
    request is never delayed, and batches grow with the load. Where `batch_size(key)` is one,
    requests take turns row by row. Otherwise the oldest goes first.

    A speculative row starts only while no other kind is waiting or running, under any key.
    """

    def __init__(
        self,
        work: Callable[[Key, list[Row]], Awaitable[Sequence[Result]]],
        batch_size: Callable[[Key], int],
        max_backlog: Callable[[Key], int],
    ) -> None:
        self._work, self._batch_size, self._max_backlog = work, batch_size, max_backlog
        self._queues: dict[Key, _Queue[Row, Result]] = {}
        self._arrivals, self._due = itertools.count(), False

    async def submit(
        self, key: Key, rows: Sequence[Row], speculative: bool = False
    ) -> list[Result]:
        tickets = self.enqueue(key, rows, speculative)
        try:
            return await asyncio.gather(*(ticket.result for ticket in tickets))
        finally:
            for ticket in tickets:
                ticket.result.cancel()

    def enqueue(
        self, key: Key, rows: Sequence[Row | Ticket[Row, Result]], speculative: bool = False
    ) -> list[Ticket[Row, Result]]:
        """A ticket for each row. One that a row has already is kept, and promoted if need be.

        Speculative rows take no room from the others. An empty queue takes any request.
        """
        queue, in_turns = self._queues.setdefault(key, _Queue()), self._batch_size(key) == 1
        ahead = queue.unfinished if speculative else queue.wanted
        new = sum(not isinstance(row, Ticket) for row in rows)
        if new and ahead and ahead + new > self._max_backlog(key):
            raise UnavailableError("the queue is full")
        tickets, round = [], queue.round + 1
        for row in rows:
            tickets.append(ticket := row if isinstance(row, Ticket) else self._issue(queue, row))
            if not speculative and ticket.speculative and not ticket.result.done():
                ticket.speculative, queue.wanted = False, queue.wanted + 1
                heapq.heappush(queue.heap, (False, round, next(self._arrivals), ticket))
                round += in_turns
            elif ticket is not row:
                heapq.heappush(queue.heap, (True, 0, next(self._arrivals), ticket))
        self._start_soon()
        return tickets

    def _issue(self, queue: _Queue[Row, Result], row: Row) -> Ticket[Row, Result]:
        ticket: Ticket[Row, Result] = Ticket(row, asyncio.get_running_loop().create_future())
        ticket.result.add_done_callback(partial(self._finished, queue, ticket))
        queue.unfinished += 1
        _BACKLOG.inc()
        return ticket

    def _finished(self, queue: _Queue[Row, Result], ticket: Ticket[Row, Result], _: object) -> None:
        queue.unfinished -= 1
        queue.wanted -= not ticket.speculative
        if not ticket.started:
            _BACKLOG.dec()
        self._start_soon()

    def _start_soon(self) -> None:
        """Not at once, so that requests that arrived together share a batch."""
        if not self._due:
            self._due = True
            asyncio.get_running_loop().call_soon(self._start)

    def _start(self) -> None:
        self._due, idle = False, not any(queue.wanted for queue in self._queues.values())
        for key, queue in list(self._queues.items()):
            if not queue.unfinished:
                queue.heap.clear()
            if queue.running:
                continue
            if batch := self._take(queue, self._batch_size(key), idle):
                _BATCH_SIZE.observe(len(batch))
                _BACKLOG.dec(len(batch))
                queue.running = asyncio.create_task(self._serve(key, queue, batch))
            elif not queue.unfinished:
                del self._queues[key]

    def _take(self, queue: _Queue[Row, Result], size: int, idle: bool) -> list[Ticket[Row, Result]]:
        """Rows whose callers have gone are dropped."""
        batch: list[Ticket[Row, Result]] = []
        while queue.heap and len(batch) < size and (idle or not queue.heap[0][0]):
            _, round, _, ticket = heapq.heappop(queue.heap)
            if not (ticket.started or ticket.result.done()):
                queue.round, ticket.started = max(queue.round, round), True
                batch.append(ticket)
        return batch

    async def _serve(
        self, key: Key, queue: _Queue[Row, Result], batch: list[Ticket[Row, Result]]
    ) -> None:
        try:
            await self._run(key, batch)
        finally:
            queue.running = None
            self._start_soon()

    async def _run(self, key: Key, batch: list[Ticket[Row, Result]]) -> None:
        try:
            results = await self._work(key, [ticket.row for ticket in batch])
        except Exception as error:
            if len(batch) > 1:  # One at a time, so that only the row at fault fails.
                for ticket in batch:
                    if not ticket.result.done():
                        await self._run(key, [ticket])
            elif not batch[0].result.done():
                batch[0].result.set_exception(error)
        else:
            for ticket, result in zip(batch, results, strict=True):
                if not ticket.result.done():
                    ticket.result.set_result(result)
