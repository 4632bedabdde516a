"""How much work a process has in hand, averaged over the last moments."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Load:
    """A count of work that is waiting or running. Unlike the count itself, its average doesn't
    depend on the instant at which it is read.
    """

    def __init__(self, seconds: float = 2, clock: Callable[[], float] = time.monotonic) -> None:
        self._seconds, self._clock = seconds, clock
        # One tuple, since the metrics thread reads it: the count, its average, and since when.
        self._state = 0, 0.0, clock()

    @property
    def now(self) -> int:
        return self._state[0]

    def average(self) -> float:
        count, average, since = self._state
        return count + (average - count) * math.exp((since - self._clock()) / self._seconds)

    @contextmanager
    def holding(self, count: int = 1) -> Iterator[None]:
        self._state = self.now + count, self.average(), self._clock()
        try:
            yield
        finally:
            self._state = self.now - count, self.average(), self._clock()
