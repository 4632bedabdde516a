"""Strategies that were in use lately, by the hash of the history that each has learned."""

import threading
from contextlib import suppress

from cachetools import TTLCache
from prometheus_client import Gauge

from pbig.search.strategy import Strategy

_BYTES = Gauge("pbig_reward_cache_bytes", "Memory held by cached strategies")


class StrategyCache:
    """A step takes a strategy out and puts it back, so no two threads ever share one."""

    def __init__(self, max_bytes: int, seconds: float) -> None:
        self._lock = threading.Lock()
        self._entries: TTLCache[bytes, Strategy] = TTLCache(
            max_bytes, seconds, getsizeof=lambda strategy: strategy.nbytes
        )
        _BYTES.set_function(self._size)

    def take(self, key: bytes) -> Strategy | None:
        with self._lock:
            return self._entries.pop(key, None)

    def put(self, key: bytes, strategy: Strategy) -> None:
        with self._lock, suppress(ValueError):  # It is larger than the whole cache.
            self._entries[key] = strategy

    def _size(self) -> float:
        with self._lock:
            return self._entries.currsize
