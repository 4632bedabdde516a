"""The models that are loaded, and the memory that they and their work take.

Work starts only when there is memory for all of it, its model included. The idle model that was
used longest ago makes room.
"""

import asyncio
import gc
from collections import OrderedDict
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

import torch
from prometheus_client import Counter, Gauge

from pbig.errors import UnavailableError
from pbig.models.folder_model import FolderModel
from pbig.models.memory.footprint import BATCH_BYTES, is_opaque
from pbig.models.memory.plan import PROCESS, Bytes, Limits, Plan, placed
from pbig.models.memory.shortage import within_memory
from pbig.runtime.compute import CPU, best_device, torch_executor
from pbig.runtime.gpu import sharing
from pbig.runtime.memory import MIB, private_bytes, release_freed_memory
from pbig_generator.settings import GeneratorSettings

_BYTES = Gauge("pbig_models_bytes", "The weights of the models that are loaded")
_LOADS = Counter("pbig_model_loads", "Times that a model was read from its folder")
_CODE = 192 * MIB  # The part of `PROCESS` that is libraries' mapped files.

T = TypeVar("T")


@dataclass(eq=False)
class _Loaded:
    plan: Plan
    thread: Executor  # Its own, so that it waits for no other model.
    loading: asyncio.Future[None] = field(init=False)
    model: FolderModel | None = None
    users: int = 0


@dataclass(eq=False)
class _Claim:
    plan: Plan | None
    working: Bytes
    quick: bool = False
    granted: asyncio.Future[None] = field(default_factory=asyncio.Future)
    loaded: _Loaded | None = None
    small: bool = False


class ModelCache:
    """Large claims take turns in order. Small ones pass them, into room that is kept for that.

    A quick one also passes for as long as slow work is running, which delays nobody by much.
    """

    def __init__(
        self, settings: GeneratorSettings, limits: Limits, held: Callable[[], int] = private_bytes
    ) -> None:
        """`held` gives the main memory that the process really holds."""
        self._settings, self._device, self._held = settings, best_device(settings.device), held
        self._capacity, self._headroom = limits.capacity, limits.headroom
        self._models: OrderedDict[str, _Loaded] = OrderedDict()
        self._leaving: set[_Loaded] = set()
        self._waiting: list[_Claim] = []
        self._running: set[_Claim] = set()
        self._unaccounted = placed(0)
        # One thread, since loading a pipeline patches torch for the whole process.
        self._loader = torch_executor(1, settings.torch_threads)

    @property
    def nbytes(self) -> int:
        return sum(loaded.model.nbytes for loaded in self._models.values() if loaded.model)

    def has_room(self, plan: Plan) -> bool:
        """Whether it can be loaded and draw with no other model making room."""
        claim = _Claim(plan, plan.working("pixels", 1))
        return self._fits(claim, list(self._models.values()), list(self._running))

    async def run(
        self,
        plan: Plan,
        working: Bytes,
        work: Callable[[FolderModel], T],
        thread: Executor | None = None,
        quick: bool = False,
    ) -> T:
        """Runs work that takes `working` bytes, by default on the model's own thread."""
        loaded = (claim := await self._claim(_Claim(plan, working, quick))).loaded
        assert loaded

        def with_model() -> T:
            assert loaded.model
            try:
                with sharing(loaded.model.device):
                    return within_memory(partial(work, loaded.model))
            finally:
                if working[0] > BATCH_BYTES:
                    release_freed_memory()

        async def when_loaded() -> T:
            await loaded.loading
            return await _on(thread or loaded.thread, with_model)

        return await self._holding(claim, asyncio.create_task(when_loaded()))

    async def run_alone(self, work: Callable[[int], T]) -> T:
        """Runs work of unknown size in all the room for large models, whose size it is given."""
        self._reckon()
        small = [m.plan.resident for m in self._models.values() if self._is_small(m.plan.resident)]
        room = self._capacity - self._unaccounted - self._headroom - sum(small)
        claim = await self._claim(_Claim(None, room := room.clip(0)))
        return await self._holding(claim, _on(None, lambda: work(int(room[0]))))

    async def _holding(self, claim: _Claim, work: asyncio.Future[T]) -> T:
        """A thread goes on when its caller is cancelled, so its memory stays claimed."""
        work.add_done_callback(lambda _: self._release(claim))
        return await asyncio.shield(work)

    async def _claim(self, claim: _Claim) -> _Claim:
        self._waiting.append(claim)
        self._grant()
        try:
            await claim.granted
        except asyncio.CancelledError:
            if claim.loaded and not claim.loaded.loading.done():
                claim.loaded.loading.add_done_callback(lambda _: self._release(claim))
            else:
                self._release(claim)
            raise
        return claim

    def _release(self, claim: _Claim) -> None:
        self._running.discard(claim)
        if claim.loaded:
            claim.loaded.users -= 1
        self._grant()

    def _grant(self) -> None:
        blocked = False
        for claim in self._waiting:
            if not claim.granted.done():
                claim.small = self._is_small(sum(self._needs(claim)))
                passes = claim.quick and any(not (c.quick or c.small) for c in self._running)
                if claim.small or passes or not blocked:
                    blocked |= not self._try(claim) and not claim.small
        self._waiting = [claim for claim in self._waiting if not claim.granted.done()]

    def _try(self, claim: _Claim) -> bool:
        """Grants a claim, or refuses one that can never fit. If it has to wait, False."""
        if not claim.small:
            self._reckon()
        everything, running = [*self._models.values(), *self._leaving], list(self._running)
        fits = self._fits(claim, everything, running)
        if not fits and self._unaccounted.any() and all(other.small for other in running):
            release_freed_memory()
            self._reckon()
            fits = self._fits(claim, everything, running)
        if fits:
            self._start(claim)
        elif not self._make_room(claim) and not running and not self._leaving:
            claim.granted.set_exception(
                UnavailableError("the generator has too little memory left")
            )
        return claim.granted.done()

    def _start(self, claim: _Claim) -> None:
        claim.working = self._needs(claim)[1]
        if plan := claim.plan:
            if (version := plan.folder.version) not in self._models:
                self._models[version] = self._load(plan)
            self._models.move_to_end(version)
            claim.loaded = self._models[version]
            claim.loaded.users += 1
        self._running.add(claim)
        claim.granted.set_result(None)

    def _needs(self, claim: _Claim) -> tuple[Bytes, Bytes]:
        """What a claim adds for good, and for as long as it runs."""
        if claim.plan and claim.plan.folder.version not in self._models:
            return claim.plan.resident, claim.working.clip(claim.plan.loading)
        return placed(0), claim.working

    def _is_small(self, nbytes: Any) -> bool:
        return bool((nbytes <= self._headroom // 2).all())

    def _fits(self, claim: _Claim, models: list[_Loaded], running: list[_Claim]) -> bool:
        taken = [*(m.plan.resident for m in models), *(other.working for other in running)]
        total, need = self._unaccounted + sum(taken), sum(self._needs(claim))
        if not self._is_small(need):
            total = total + (self._headroom - sum(filter(self._is_small, taken))).clip(0)
        if ((total + need > self._capacity) & (need > 0)).any():
            return False
        if not claim.plan or claim.plan.folder.version in self._models or not models:
            return True
        weights = sum(_weights(plan) for plan in (claim.plan, *(m.plan for m in models)))
        most = self._settings.model_megabytes
        return len(models) < self._settings.max_loaded_models and not (
            most and weights > most * MIB
        )

    def _make_room(self, claim: _Claim) -> bool:
        """Unloads the idle models that stand in a claim's way, if that is enough. Small go last."""
        staying, running = list(self._models.values()), list(self._running)
        wanted = claim.plan and claim.plan.folder.version
        idle = [m for m in staying if not m.users and m.plan.folder.version != wanted]
        idle.sort(key=lambda loaded: self._is_small(loaded.plan.resident))
        for count in range(len(idle) + 1):
            if self._fits(claim, [m for m in staying if m not in idle[:count]], running):
                for loaded in idle[:count]:
                    self._unload(loaded)
                return True
        return False

    def _reckon(self) -> None:
        """Finds what the process holds beyond its plans, such as libraries that models import."""
        if not self._leaving and all(claim.small for claim in self._running):
            planned = sum(m.plan.resident[0] for m in self._models.values()) + PROCESS - _CODE
            small = sum(claim.working[0] for claim in self._running)
            self._unaccounted = placed(max(self._held() - planned - small, 0))

    def _load(self, plan: Plan) -> _Loaded:
        loaded = _Loaded(plan, torch_executor(1, self._settings.torch_threads))
        device = self._device if plan.device == "cuda" else CPU

        def read() -> None:
            with sharing(device):
                loaded.model = within_memory(lambda: FolderModel(plan.folder, device, plan.batches))
            release_freed_memory()

        def ended(loading: asyncio.Future[None]) -> None:
            if loading.cancelled() or loading.exception():
                del self._models[plan.folder.version]
            else:
                _LOADS.inc()
                _BYTES.set(self.nbytes)

        loaded.loading = _on(self._loader, read)
        loaded.loading.add_done_callback(ended)
        return loaded

    def _unload(self, loaded: _Loaded) -> None:
        def free() -> None:
            assert loaded.model
            with sharing(device := loaded.model.device):
                loaded.model = None
                if is_opaque(loaded.plan.folder):  # It may have cycles, frozen at the start.
                    gc.unfreeze()
                    gc.collect()
                    gc.freeze()
                if device.type == "cuda":
                    torch.cuda.empty_cache()
            release_freed_memory()

        def freed(_: object) -> None:
            loaded.thread.shutdown(wait=False)
            self._leaving.remove(loaded)
            self._grant()

        self._leaving.add(self._models.pop(loaded.plan.folder.version))
        _BYTES.set(self.nbytes)
        _on(loaded.thread, free).add_done_callback(freed)


def _weights(plan: Plan) -> int:
    return plan.footprint.weights + plan.footprint.discriminator * plan.folder.has_discriminator


def _on(thread: Executor | None, work: Callable[[], T]) -> asyncio.Future[T]:
    return asyncio.get_running_loop().run_in_executor(thread, work)
