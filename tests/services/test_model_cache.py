"""The generator's accounts of memory. The plans name sizes, and the models are really small."""

import asyncio
import gc
import threading
import weakref
from dataclasses import replace

import pytest

from pbig.errors import UnavailableError
from pbig.models.memory.footprint import footprint_in
from pbig.models.memory.plan import Limits, placed, plan_for
from pbig.runtime.memory import GIB, MIB
from pbig_generator.model_cache import ModelCache
from pbig_generator.settings import GeneratorSettings

LIMITS = Limits(3 * GIB)  # It has 2,048 MiB for large models.


@pytest.fixture
def plan(faces):
    small = plan_for(faces.folder, footprint_in(faces.folder, "cpu"), LIMITS)
    return lambda version, megabytes: replace(
        small, folder=replace(faces.folder, version=version), resident=placed(megabytes * MIB)
    )


@pytest.fixture
def gate():
    yield (gate := threading.Event())
    gate.set()


def cache_with(held=0, **settings):
    return ModelCache(GeneratorSettings(device="cpu", **settings), LIMITS, lambda: held)


async def loaded(cache, plan, megabytes=0):
    return await cache.run(plan, placed(megabytes * MIB), lambda model: model)


async def busy(cache, plan, megabytes, gate):
    began = threading.Event()
    task = asyncio.create_task(
        cache.run(plan, placed(megabytes * MIB), lambda _: began.set() or gate.wait())
    )
    await asyncio.to_thread(began.wait, 60)
    return task


@pytest.mark.parametrize(
    ("settings", "kept"),
    [
        ({}, 2),
        ({"model_megabytes": 20}, 2),
        ({"model_megabytes": 1}, 1),
        ({"max_loaded_models": 1}, 1),
    ],
)
async def test_models_take_turns_within_the_settings(faces, plan, settings, kept):
    cache, first = cache_with(**settings), plan("a", 10)
    model, twin = await asyncio.gather(loaded(cache, first), loaded(cache, first))
    await loaded(cache, plan("b", 10))
    assert (model is twin, cache.nbytes) == (True, kept * faces.nbytes)
    assert (await loaded(cache, first) is model) == (kept == 2)


async def test_a_large_model_is_freed_before_another_takes_its_place(plan):
    cache, small = cache_with(), plan("small", 10)
    kept = await loaded(cache, small)
    first = weakref.ref(await loaded(cache, plan("a", 1000), 500))
    gc.disable()
    try:
        assert await cache.run(plan("b", 1000), placed(500 * MIB), lambda _: first()) is None
    finally:
        gc.enable()
    assert await loaded(cache, small) is kept


async def test_large_work_waits_for_memory_and_small_work_passes_it(plan, gate):
    cache = cache_with()
    running = await busy(cache, plan("a", 100), 1940, gate)
    waiting = asyncio.create_task(loaded(cache, plan("b", 100), 500))
    running.cancel()  # Its thread still has the memory.
    await loaded(cache, plan("small", 10), 20)
    assert not waiting.done()
    gate.set()
    await waiting


async def test_a_fast_models_large_batch_passes_slow_work_that_waits(plan, gate):
    cache = cache_with()
    running = await busy(cache, plan("a", 100), 1000, gate)
    waiting = asyncio.create_task(loaded(cache, plan("b", 100), 1000))
    await asyncio.sleep(0)
    await cache.run(plan("fast", 100), placed(200 * MIB), lambda _: None, quick=True)
    assert not waiting.done()
    gate.set()
    await asyncio.gather(running, waiting)


async def test_work_that_fits_together_runs_together(plan, gate):
    cache = cache_with()
    running = await busy(cache, plan("a", 100), 800, gate)
    await loaded(cache, plan("b", 100), 800)
    gate.set()
    await running


async def test_memory_that_no_plan_explains_counts_too(plan):
    cache = cache_with(held=1500 * MIB)
    with pytest.raises(UnavailableError, match="too little memory"):
        await loaded(cache, plan("a", 100), 1000)
    await loaded(cache, plan("a", 100), 500)


async def test_a_failed_load_gives_its_memory_back(plan):
    cache, damaged = cache_with(), plan("a", 2000)
    with pytest.raises(Exception, match="is damaged"):
        await loaded(cache, replace(damaged, folder=replace(damaged.folder, stored=True)))
    assert cache.has_room(plan("b", 2000))
