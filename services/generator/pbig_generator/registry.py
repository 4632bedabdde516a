"""What this replica knows of each model version: that it is whole, how it fits, and its speed."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial

import structlog
from cachetools import TTLCache

from pbig.errors import FaultError, InvalidInputError
from pbig.models.catalog import Catalog
from pbig.models.folder import ModelFolder
from pbig.models.memory.footprint import Footprint, is_opaque
from pbig.models.memory.measuring import count, measure_apart
from pbig.models.memory.plan import Limits, Plan, TooLargeError, plan_for
from pbig.rpc.pace import SLOW_SECONDS
from pbig.runtime.compute import CPU, best_device
from pbig.search.space import SearchSpace
from pbig_generator.model_cache import ModelCache
from pbig_generator.settings import GeneratorSettings

_REMEMBERED_BATCHES = 16
_RETRY_SECONDS = 60
_KEEP_SECONDS = 3600  # A version that is remembered holds on to its files in the disk cache.


@dataclass(eq=False)
class Served:
    plan: Plan
    seconds_per_picture: float = 0  # Until it is known.
    _batches: int = 0

    @cached_property
    def space(self) -> SearchSpace:
        return self.plan.folder.space

    @property
    def is_slow(self) -> bool:
        """A model counts as slow until it has drawn."""
        return not 0 < self.seconds_per_picture < SLOW_SECONDS

    def note_batch(self, seconds_each: float) -> None:
        """Keeps a running mean. The second batch replaces the first, which sets things up."""
        if self._batches > 1:  # One stall doesn't make a model slow.
            seconds_each = min(seconds_each, 4 * self.seconds_per_picture)
        weight = 1 / min(max(self._batches, 1), _REMEMBERED_BATCHES)
        self.seconds_per_picture += weight * (seconds_each - self.seconds_per_picture)
        self._batches += 1


@dataclass
class _Version:
    task: asyncio.Task[Served] = field(init=False)
    folder: ModelFolder | None = None  # As far as it is known while the task runs.
    planned: asyncio.Event = field(default_factory=asyncio.Event)
    retry_at: float = float("inf")


class Registry:
    """Each version is fetched, measured if it hasn't been, and verified, off the event loop."""

    def __init__(
        self, catalog: Catalog, settings: GeneratorSettings, limits: Limits, models: ModelCache
    ) -> None:
        self._catalog, self._limits, self._models = catalog, limits, models
        self._device = best_device(settings.device)
        self._versions: TTLCache[str, _Version] = TTLCache(float("inf"), _KEEP_SECONDS)

    async def served(self, version: str) -> Served:
        task = self._known(version).task
        if not task.done():
            await asyncio.wait([task])
        if error := task.exception():
            raise error.with_traceback(None)  # It would otherwise grow with each call.
        return task.result()

    async def on_offer(self, version: str, patience: float) -> tuple[ModelFolder, float] | None:
        """Its folder as it is served, and its seconds for a picture. None while it is fetched.

        It waits for no large folder's hash. Raises if the version is damaged, gone or too large.
        """
        known = self._known(version)
        if not known.planned.is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(known.planned.wait(), patience)
            known.planned.set()  # Only the first callers wait.
            await asyncio.wait([known.task], timeout=patience / 10)
        if known.task.done():
            try:
                served = await self.served(version)
                return served.plan.folder, served.seconds_per_picture
            except InvalidInputError as error:  # One that can't be run tells its users why.
                if isinstance(error, TooLargeError) or not known.folder:
                    raise
        return (known.folder, 0) if known.folder else None

    def _known(self, version: str) -> _Version:
        known = self._versions.get(version)
        if known is None or time.monotonic() > known.retry_at:
            known = _Version()
            known.task = asyncio.create_task(self._prepare(version, known))
            known.task.add_done_callback(partial(self._ended, version, known))
        self._versions[version] = known  # Each use renews its time.
        return known

    def _ended(self, version: str, known: _Version, task: asyncio.Task[Served]) -> None:
        known.planned.set()
        if task.cancelled() or not (error := task.exception()):
            return
        if known.folder is None:  # Any caller can name a version that doesn't exist.
            self._versions.pop(version, None)
        elif not isinstance(error, TooLargeError):
            known.retry_at = time.monotonic() + _RETRY_SECONDS

    async def _prepare(self, version: str, known: _Version) -> Served:
        known.folder = folder = await asyncio.to_thread(self._catalog.version, version)
        plan = plan_for(folder, await self._footprint(folder), self._limits)
        known.folder = plan.folder
        known.planned.set()
        if plan.note:
            structlog.get_logger().warning(plan.note, model=folder.manifest.name, version=version)
        await _verify(folder)
        return Served(plan)

    async def _footprint(self, folder: ModelFolder) -> Footprint:
        device = self._device if self._limits.device_for(folder) == "cuda" else CPU
        if stored := await asyncio.to_thread(self._catalog.footprint, folder, device.type):
            return stored
        await _verify(folder)
        if is_opaque(folder):
            footprint = await self._models.run_alone(partial(measure_apart, folder, device))
        else:
            footprint = await asyncio.to_thread(count, folder)
        with suppress(OSError):  # The artifacts may be read-only here.
            await asyncio.to_thread(self._catalog.keep_footprint, folder, device.type, footprint)
        return footprint


async def _verify(folder: ModelFolder) -> None:
    try:
        await asyncio.to_thread(folder.verify)
    except OSError as error:
        raise FaultError(f"{folder.path} can't be read: {error.strerror}") from error
