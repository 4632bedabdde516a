"""How long each model takes to draw, and so how long to wait for it.

Health checks notice a replica that is dead or frozen. These deadlines are for one that still
answers them but never finishes, so they leave room for a long queue.
"""

from collections import defaultdict, deque
from collections.abc import Mapping
from statistics import median_low

from pbig.rpc.channel import DEADLINE_SECONDS

SLOW_SECONDS = 0.2  # From this time for one picture, a model is slow.
_LOADING_SECONDS = 300  # A large model's weights may have to be fetched and read first.
_MOST_AHEAD = 64  # How many of a slow model's pictures a call may have to wait for.
_BEHIND_SLOW = 4  # The same, for a fast model's call.
_TIMINGS = 5


class Pace:
    def __init__(self) -> None:
        self._listed: dict[str, float] = {}
        self._slowest = 0.0
        self._timed = defaultdict[str, deque[float]](lambda: deque(maxlen=_TIMINGS))

    def note_listed(self, seconds: Mapping[str, float]) -> None:
        """Takes a generator's own figures, by version. It gives 0 for what it hasn't drawn."""
        self._listed |= {version: figure for version, figure in seconds.items() if figure}
        self._slowest = max((self._listed.get(version, 0) for version in seconds), default=0)

    def note_timed(self, version: str, seconds: float) -> None:
        """Takes a caller's figure, which stands in for a version that is no longer listed."""
        self._timed[version].append(seconds)

    def seconds(self, version: str) -> float | None:
        """For one picture. None until one has been drawn."""
        timed = self._timed.get(version)
        return self._listed.get(version) or (median_low(timed) if timed else None)

    def is_slow(self, version: str) -> bool:
        return (self.seconds(version) or 0) >= SLOW_SECONDS

    def is_fast(self, version: str) -> bool:
        """A model that hasn't drawn yet is neither fast nor slow."""
        return self.seconds(version) is not None and not self.is_slow(version)

    def deadline(self, version: str, pictures: int = 1) -> float:
        """The seconds to allow a call that runs this model."""
        if self.is_fast(version) and version in self._listed:
            return DEADLINE_SECONDS + _BEHIND_SLOW * self._slowest
        seconds = max(self.seconds(version) or 0, self._slowest)
        return _LOADING_SECONDS + (_MOST_AHEAD + pictures) * seconds
