"""Searches that were in use lately, by the hash of the history that each has learned."""

import threading
from contextlib import suppress
from typing import NamedTuple

from cachetools import TTLCache
from prometheus_client import Gauge

from pbig.search.search import QUICK_UNDOS, Search

_BYTES = Gauge("pbig_reward_cache_bytes", "Memory held by cached searches")
_SNAPSHOTS_SHARE = 0.25  # Of the cache. They have their own, so that they displace no search.
_LARGEST_SNAPSHOT = 2 << 20  # Larger ones would fill their share with a few searches.


class _Snapshot(NamedTuple):
    search: Search
    nbytes: int


class SearchCache:
    """A step takes a search out and puts it back, so no two threads ever share one.

    It also keeps snapshots from before each search's last few answers, for an undo.
    """

    def __init__(self, max_bytes: int, seconds: float) -> None:
        self._lock = threading.Lock()
        for_snapshots = int(_SNAPSHOTS_SHARE * max_bytes)
        self._entries: TTLCache[bytes, Search] = TTLCache(
            max_bytes - for_snapshots, seconds, getsizeof=lambda search: search.nbytes
        )
        # For each search's id, the oldest first. Nothing changes them, so threads may share them.
        self._snapshots: TTLCache[str, dict[bytes, _Snapshot]] = TTLCache(
            for_snapshots, seconds, getsizeof=lambda kept: sum(s.nbytes for s in kept.values())
        )
        _BYTES.set_function(self._size)

    def take(self, id: str, key: bytes) -> Search | None:
        with self._lock:
            if (search := self._entries.pop(key, None)) is not None:
                return search
            snapshot = self._snapshots.get(id, {}).get(key)
            return snapshot and snapshot.search.snapshot()

    def put(self, key: bytes, search: Search) -> None:
        with self._lock, suppress(ValueError):  # It is larger than the whole cache.
            self._entries[key] = search

    def keep_snapshot(self, id: str, key: bytes, search: Search) -> None:
        if (nbytes := search.nbytes) > _LARGEST_SNAPSHOT or (twin := search.snapshot()) is None:
            return
        with self._lock, suppress(ValueError):
            others = [item for item in self._snapshots.pop(id, {}).items() if item[0] != key]
            self._snapshots[id] = dict([*others, (key, _Snapshot(twin, nbytes))][-QUICK_UNDOS:])

    def _size(self) -> float:
        with self._lock:
            return self._entries.currsize + self._snapshots.currsize
