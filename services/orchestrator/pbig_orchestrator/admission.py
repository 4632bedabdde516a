"""Whether there is room for another session. People who have begun are never turned away."""

import time

from prometheus_client import Counter, Gauge

from pbig.runtime.load import Load
from pbig.store.interface import Store
from pbig_orchestrator.errors import BusyError
from pbig_orchestrator.settings import OrchestratorSettings

_LOAD = Gauge("pbig_orchestrator_load", "Answers that are being worked on, averaged")
_FULLNESS = Gauge("pbig_store_fullness", "The share of its memory limit that the store uses")
_REFUSALS = Counter("pbig_refusals", "Newcomers who were told to wait", ["cause"])
# A newcomer's load shows only after they have thought, so a dip isn't room.
_HOLD_SECONDS = 4
_BURST = 3
_WAITING_EACH = 4  # People who may wait for one slow model, for each unit of `max_load`.


class Admission:
    def __init__(self, settings: OrchestratorSettings, store: Store) -> None:
        self._settings, self._store = settings, store
        self.load, self.fullness, self._closed_until = Load(), 0.0, 0.0
        _LOAD.set_function(self.load.average)
        _FULLNESS.set_function(lambda: self.fullness)
        for cause in ("busy", "full"):
            _REFUSALS.labels(cause)

    async def measure_store(self) -> None:
        self.fullness = await self._store.fullness()

    @property
    def is_quiet(self) -> bool:
        """Whether there is room for work that nobody has asked for."""
        return self.load.average() < self._settings.max_load / 4

    def admit_to_slow_model(self, waiting: int) -> None:
        """People who wait for a slow model hold up only its own newcomers."""
        if waiting >= _WAITING_EACH * self._settings.max_load:
            _REFUSALS.labels("busy").inc()
            raise BusyError("too many people are waiting for this model just now", _HOLD_SECONDS)

    def admit(self) -> None:
        most = self._settings.max_load
        if self.fullness > self._settings.max_fullness:
            _REFUSALS.labels("full").inc()
            raise BusyError("there is no room for another session just now", 30)
        if self.load.average() > most:
            self._closed_until = time.monotonic() + _HOLD_SECONDS
        if time.monotonic() < self._closed_until or self.load.now > _BURST * most:
            _REFUSALS.labels("busy").inc()
            raise BusyError("too many people are searching just now", _HOLD_SECONDS)
