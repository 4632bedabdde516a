"""Commits that count only once a failover can't undo them.

WAIT alone isn't enough. In a planned failover, one replica is promoted while another still follows
the old primary, and confirms writes that it will soon drop. So a commit waits for every replica
that keeps up, and goes on without one only once it is clear that no failover is the cause.
"""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable
from typing import Any

import structlog
from redis.asyncio.connection import AbstractConnection
from redis.exceptions import ResponseError

from pbig.errors import UnavailableError
from pbig.store.redis_pipeline import Pipeline, pack

_COUNTER = "pbig:commits"
# WAIT covers its own connection's writes, and so all before them. The counter makes sure that there
# is one, even if no commit wrote anything. Deleting first lets it run on a full Redis.
_COUNT = "redis.call('DEL', KEYS[1]) return redis.call('INCR', KEYS[2])"
_WAIT_MILLISECONDS = 1000
_FAILOVER_SECONDS = 5  # Without Sentinels to ask, how long a missing replica may mean a failover.
# In INFO: a replica that has its data and has just answered, and an id that a failover changes.
_KEEPS_UP = re.compile(rb"state=online,offset=[1-9]\d*,lag=[01]\b")
_REPLICATION_ID = re.compile(rb"master_replid:(\w+)")


class ReplicatedPipeline(Pipeline):
    """A batch of commits shares one WAIT, for at least `replicas` replicas."""

    def __init__(
        self,
        connection: AbstractConnection,
        vet: Callable[[Pipeline], Awaitable[None]],
        on_failure: Callable[[], None],
        replicas: int,
        sentinel_pool: Any = None,
    ) -> None:
        super().__init__(connection, vet, on_failure)
        self._least = self._expected = replicas
        self._sentinel_pool = sentinel_pool
        self._replication_id: list[bytes] = []
        self._short_since: float | None = None
        self._acknowledged = 0  # The counter, as replicas last confirmed it.

    async def notice_loss(self, pipeline: Pipeline) -> None:
        """Compares a newly connected server with what replicas have confirmed to this process.

        An empty one is refused, since every session and key would be unknown there. One that only
        lacks the newest writes is the best copy that is left.
        """
        acknowledged = self._acknowledged
        if (count := int(await pipeline.ask("GET", _COUNTER) or 0)) >= acknowledged:
            return
        if not count:
            raise UnavailableError(
                "this Redis has lost all that it held. Promote a replica that still has it. "
                "If there is none, stop pbig, restore a backup, and start pbig again"
            )
        structlog.get_logger().error(
            "Redis has lost acknowledged writes", batches=acknowledged - count
        )
        self._acknowledged = count

    async def _exchange(self, commands: list[bytes]) -> list[Any]:
        ending = (
            ("EVAL", _COUNT, 2, "pbig:nothing", _COUNTER),
            ("WAIT", self._expected, _WAIT_MILLISECONDS),
            ("INFO", "replication"),
        )
        *replies, count, copies, info = await self._round_trip([*commands, *map(pack, ending)])
        for reply in (count, copies, info):
            if isinstance(reply, ResponseError):
                raise reply
        if copies < self._least:
            raise UnavailableError("the store is unavailable (no replica has the write yet)")
        is_new = (replication_id := _REPLICATION_ID.findall(info)) != self._replication_id
        if is_new or copies < self._expected:
            if await self._may_be_failing_over(is_new):
                raise UnavailableError("the store is unavailable (it may be failing over)")
            self._replication_id, self._expected = replication_id, copies
        else:
            self._short_since = None
        self._expected = max(self._expected, len(_KEEPS_UP.findall(info)))
        self._acknowledged = count
        return replies

    async def _may_be_failing_over(self, is_new: bool) -> bool:
        if self._sentinel_pool:
            address = (self._connection.host, self._connection.port)
            return not await _is_settled_primary(self._sentinel_pool, address)
        if is_new:
            self._short_since = None
            return False
        self._short_since = self._short_since or time.monotonic()
        return time.monotonic() < self._short_since + _FAILOVER_SECONDS


async def _is_settled_primary(pool: Any, address: tuple[str, int]) -> bool:
    """Asks every Sentinel, since at first only the one that leads a failover knows of it."""
    asking = (s.sentinel_master(pool.service_name) for s in pool.sentinel_manager.sentinels)
    replies = await asyncio.gather(*asking, return_exceptions=True)
    views = [view for view in replies if isinstance(view, dict)]
    newest = max((view["config-epoch"] for view in views), default=0)
    views = [v for v in views if (v["config-epoch"], (v["ip"], v["port"])) == (newest, address)]
    return bool(views) and not any("failover_in_progress" in view["flags"] for view in views)
