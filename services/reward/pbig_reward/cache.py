"""Searches that were in use lately, by the hash of the history that each has learned."""

import threading
from contextlib import suppress

from cachetools import TTLCache
from prometheus_client import Gauge

from pbig.search.search import Search

_BYTES = Gauge("pbig_reward_cache_bytes", "Memory held by cached searches")


class SearchCache:
    """A step takes a search out and puts it back, so no two threads ever share one."""

    def __init__(self, max_bytes: int, seconds: float) -> None:
        self._lock = threading.Lock()
        self._entries: TTLCache[bytes, Search] = TTLCache(
            max_bytes, seconds, getsizeof=lambda search: search.nbytes
        )
        _BYTES.set_function(self._size)

    def take(self, key: bytes) -> Search | None:
        with self._lock:
            return self._entries.pop(key, None)

    def put(self, key: bytes, search: Search) -> None:
        with self._lock, suppress(ValueError):  # It is larger than the whole cache.
            self._entries[key] = search

    def _size(self) -> float:
        with self._lock:
            return self._entries.currsize
