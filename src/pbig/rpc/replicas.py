"""The replicas of one service: finds them, watches their health, and picks one for each call.

gRPC's own balancer can't keep a search on the replica that has it cached, and waits out a whole
deadline on one that is frozen.
"""

import asyncio
import hashlib
import random
import socket
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, Generic, TypeVar

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc
from opentelemetry.trace import SpanKind

from pbig.errors import UnavailableError
from pbig.rpc.channel import DEADLINE_SECONDS, calling, open_channel
from pbig.rpc.tls import TlsSettings
from pbig.runtime.logs import request_metadata
from pbig.runtime.tracing import span

_WATCH_SECONDS, _HEALTH_SECONDS, _ATTEMPTS = 1.0, 2.0, 3
_BACKOFF_SECONDS = 0.1
# With no other replica to turn to, a frozen one is waited for until a usual deadline has passed.
_SILENCE_SECONDS = DEADLINE_SECONDS - _WATCH_SECONDS - _HEALTH_SECONDS
_TRY_ANOTHER = {
    grpc.StatusCode.UNAVAILABLE,
    grpc.StatusCode.RESOURCE_EXHAUSTED,
    grpc.StatusCode.CANCELLED,
}

Stub = TypeVar("Stub")
Resolve = Callable[[str], Awaitable[set[str]]]


async def resolve(target: str) -> set[str]:
    """The addresses behind `[dns:///]HOST:PORT` or `ipv4:A:PORT,B:PORT`. Others stay whole."""
    if target.startswith(("ipv4:", "ipv6:")):
        return set(target[5:].split(","))
    host, _, port = target.removeprefix("dns:///").rpartition(":")
    if "/" in host or not port.isdigit():
        return {target}
    found = await asyncio.get_running_loop().getaddrinfo(
        host.strip("[]"), port, type=socket.SOCK_STREAM
    )
    return {f"[{ip}]:{port}" if ":" in str(ip) else f"{ip}:{port}" for *_, (ip, *_) in found}


class _Replica(Generic[Stub]):
    def __init__(self, address: str, stub: Callable[[Any], Stub], tls: TlsSettings) -> None:
        self.address, self.channel = address, open_channel(address, tls)
        self.stub, self.serving = stub(self.channel), False
        self.given_up, self._heard_at = False, time.monotonic()
        self.calls: set[grpc.aio.UnaryUnaryCall[Any, Any]] = set()
        self._health: Any = health_pb2_grpc.HealthStub(self.channel)

    async def probe(self) -> bool:
        """Notes whether it is serving, and returns whether it is frozen."""
        try:
            reply = await self._health.Check(
                health_pb2.HealthCheckRequest(), timeout=_HEALTH_SECONDS
            )
        except grpc.RpcError as error:
            self.serving, frozen = False, error.code() == grpc.StatusCode.DEADLINE_EXCEEDED
        else:
            self.serving, frozen = reply.status == health_pb2.HealthCheckResponse.SERVING, False
        if not frozen:
            self._heard_at = time.monotonic()
        self.given_up = time.monotonic() - self._heard_at > _SILENCE_SECONDS
        return frozen


class Replicas(Generic[Stub]):
    """Every method is safe to repeat, so a failed call is sent again: elsewhere, if it can be."""

    def __init__(
        self,
        service: str,
        target: str,
        stub: Callable[[Any], Stub],
        tls: TlsSettings,
        resolver: Resolve = resolve,
    ) -> None:
        self._service, self._target, self._resolver = service, target, resolver
        self._open: Callable[[str], _Replica[Stub]] = lambda address: _Replica(address, stub, tls)
        self._replicas: dict[str, _Replica[Stub]] = {}
        self._leaving: list[_Replica[Stub]] = []
        self._resolved = asyncio.Event()
        self._watching = asyncio.create_task(self._watch())

    def __len__(self) -> int:
        return len(self._replicas)

    async def call(
        self,
        method: str,
        request: Any,
        affinity: str | None = None,
        seconds: float = DEADLINE_SECONDS,
    ) -> Any:
        """Calls with one `affinity` go to one replica, and others to the least busy."""
        await self._resolved.wait()
        deadline, tried = time.monotonic() + seconds, set[str]()
        failure: Exception = self._unavailable("no replica was found")
        with calling(self._service), span(f"{self._service}/{method}", SpanKind.CLIENT):
            for attempt in range(_ATTEMPTS):
                if (replica := self._pick(affinity, tried)) is None:
                    break
                if replica.address in tried:
                    # It said that it is full, or has long been frozen. A lost connection may heal.
                    if replica.serving or replica.given_up:
                        break
                    await asyncio.sleep(attempt * _BACKOFF_SECONDS)
                tried.add(replica.address)
                try:
                    return await self._attempt(replica, method, request, deadline)
                except UnavailableError as error:
                    failure = error
                except grpc.RpcError as error:
                    if error.code() not in _TRY_ANOTHER:
                        raise
                    replica.serving &= error.code() != grpc.StatusCode.UNAVAILABLE
                    failure = error
            raise failure

    async def call_each(self, method: str, request: Any, seconds: float) -> list[str]:
        """Calls every replica, and returns their addresses."""
        await self.check()
        replicas, deadline = list(self._replicas.values()), time.monotonic() + seconds
        with calling(self._service):
            await asyncio.gather(*(self._attempt(r, method, request, deadline) for r in replicas))
        return [replica.address for replica in replicas]

    async def check(self) -> None:
        """Raises `UnavailableError` unless some replica says that it is serving."""
        await self._resolved.wait()
        await asyncio.gather(*(replica.probe() for replica in self._replicas.values()))
        if not any(replica.serving for replica in self._replicas.values()):
            raise self._unavailable("no replica is serving")

    async def close(self) -> None:
        self._watching.cancel()
        for replica in (*self._replicas.values(), *self._leaving):
            await replica.channel.close()

    def _pick(self, affinity: str | None, tried: set[str]) -> _Replica[Stub] | None:
        def rank(replica: _Replica[Stub]) -> tuple[bool, bool, bytes, int, float]:
            # Rendezvous hashing: a replica that comes or goes moves only its own share of searches.
            pair = f"{affinity} {replica.address}".encode()
            weight = hashlib.sha256(pair).digest() if affinity else b""
            again = replica.address in tried
            return again, not replica.serving, weight, len(replica.calls), random.random()

        return min(self._replicas.values(), key=rank, default=None)

    async def _attempt(
        self, replica: _Replica[Stub], method: str, request: Any, deadline: float
    ) -> Any:
        call = getattr(replica.stub, method)(
            request, timeout=deadline - time.monotonic(), metadata=request_metadata()
        )
        replica.calls.add(call)
        try:
            return await call
        except asyncio.CancelledError:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            raise self._unavailable("a replica froze") from None
        finally:
            replica.calls.discard(call)

    async def _watch(self) -> None:
        while True:
            with suppress(OSError):  # While DNS fails, the known replicas stay.
                await self._follow(await self._resolver(self._target))
            self._resolved.set()
            replicas = list(self._replicas.values())
            frozen = await asyncio.gather(*(replica.probe() for replica in replicas))
            another = any(replica.serving for replica in replicas)
            for replica, silent in zip(replicas, frozen, strict=True):
                if silent and (another or replica.given_up):
                    for call in list(replica.calls):
                        call.cancel()
            await asyncio.sleep(_WATCH_SECONDS)

    async def _follow(self, addresses: set[str]) -> None:
        """A replica that has left the list finishes its calls before its channel is closed."""
        known = self._replicas
        self._replicas = {a: known.get(a) or self._open(a) for a in addresses}
        idle = [replica for replica in self._leaving if not replica.calls]
        self._leaving = [replica for replica in self._leaving if replica.calls]
        self._leaving += [replica for a, replica in known.items() if a not in addresses]
        for replica in idle:
            await replica.channel.close()

    def _unavailable(self, cause: str) -> UnavailableError:
        return UnavailableError(f"the {self._service} service is unavailable ({cause})")
