"""Automatic pipelining: the commands that arrive during one round trip share the next.

It drives one of redis-py's connections directly. That spares each command the client's pool, locks,
timers and hooks.
"""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

import hiredis
from redis.asyncio.connection import AbstractConnection
from redis.exceptions import ConnectionError as RedisConnectionError
from redis.exceptions import OutOfMemoryError, ReadOnlyError, RedisError, ResponseError

from pbig.errors import UnavailableError

_TIMEOUT_SECONDS = 3

Command = tuple[str | bytes | int, ...]
_Call = tuple[bytes, asyncio.Future[Any]]
pack: Callable[[Any], bytes] = hiredis.pack_command  # Takes a `Command`.


class Pipeline:
    """One connection, with one batch of commands under way at a time.

    `vet` may refuse each new connection, by raising `UnavailableError`. `on_failure` is called when
    a batch fails as a whole. Only `repeatable` commands are sent again after a lost connection: a
    write may have been applied before its reply was lost.
    """

    def __init__(
        self,
        connection: AbstractConnection,
        vet: Callable[["Pipeline"], Awaitable[None]],
        on_failure: Callable[[], None],
        *,
        repeatable: bool = False,
    ) -> None:
        self._connection: Any = connection
        self._vet, self._on_failure = vet, on_failure
        self._repeatable, self._is_current = repeatable, False
        self._waiting: list[_Call] = []
        self._sending: asyncio.Task[None] | None = None

    async def call(self, *command: str | bytes | int) -> Any:
        """The command's reply. A failure is an `UnavailableError`, with Redis's as its cause."""
        future = asyncio.get_running_loop().create_future()
        self._waiting.append((pack(command), future))
        if self._sending is None or self._sending.done():
            self._sending = asyncio.create_task(self._send_waiting())
        return await future

    async def ask(self, *command: str | bytes | int) -> Any:
        """For `vet`, which has the connection to itself. It is `call` without the queue."""
        (reply,) = await self._round_trip([pack(command)])
        if isinstance(reply, ResponseError):
            raise _unavailable(reply)
        return reply

    def reconnect(self) -> None:
        """Has the next batch find the primary anew."""
        self._is_current = False

    async def close(self) -> None:
        if self._sending and not self._sending.done():
            await asyncio.wait([self._sending])
        await self._connection.disconnect(nowait=True)

    async def _send_waiting(self) -> None:
        while calls := self._take_waiting():
            try:
                async with asyncio.timeout(_TIMEOUT_SECONDS):
                    replies = await self._send([packed for packed, _ in calls])
            except Exception as error:
                self.reconnect()
                self._on_failure()
                if isinstance(error, TimeoutError):  # Nobody sits through two of these.
                    calls += self._take_waiting()
                replies = [error] * len(calls)
            for (_, future), reply in zip(calls, replies, strict=True):
                if future.done():
                    continue
                if isinstance(reply, Exception):
                    future.set_exception(_unavailable(reply))
                else:
                    future.set_result(reply)

    def _take_waiting(self) -> list[_Call]:
        calls, self._waiting = self._waiting, []
        return [call for call in calls if not call[1].cancelled()]

    async def _send(self, commands: list[bytes]) -> list[Any]:
        if not await self._is_usable():
            await self._connect()
        elif self._repeatable:
            try:
                return await self._exchange(commands)
            except RedisConnectionError:
                self._on_failure()
                await self._connect()
        return await self._exchange(commands)

    async def _is_usable(self) -> bool:
        """Notices that Redis has closed an idle connection, before anything is written to it."""
        try:
            return self._is_current and not await self._connection.can_read()
        except RedisConnectionError:
            return False

    async def _connect(self) -> None:
        self._is_current = True  # First, so that a `reconnect` meanwhile isn't forgotten.
        await self._connection.disconnect(nowait=True)
        await self._connection.connect()
        await self._vet(self)

    async def _exchange(self, commands: list[bytes]) -> list[Any]:
        """Sends a batch. A subclass may add commands of its own."""
        return await self._round_trip(commands)

    async def _round_trip(self, commands: list[bytes]) -> list[Any]:
        """A command that Redis refuses has the error as its reply, and fails no other."""
        await self._connection.send_packed_command(b"".join(commands), check_health=False)
        replies = []
        for _ in commands:
            try:
                replies.append(await self._connection.read_response())
            except ReadOnlyError:  # This server is no longer the primary.
                raise
            except ResponseError as error:
                replies.append(error)
        return replies


def _unavailable(cause: Exception) -> Exception:
    if isinstance(cause, UnavailableError):
        error = UnavailableError(str(cause))
    elif isinstance(cause, OutOfMemoryError):
        error = UnavailableError("the store is full")
    elif isinstance(cause, RedisError | OSError):
        error = UnavailableError(f"the store is unavailable ({type(cause).__name__})")
    else:
        return cause
    error.__cause__ = cause
    return error
