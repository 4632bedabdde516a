"""The rules of job records and warm starts."""

import asyncio
from datetime import timedelta

import pytest

from pbig.errors import InvalidInputError, NotFoundError
from pbig.jobs.records import MamlJob, now
from pbig.jobs.store import JobStore
from pbig.store.interface import Put
from pbig.store.sqlite import SqliteStore
from pbig_orchestrator.background.reconciler import _is_due

VERSION = "a" * 32
DONE = {"status": "succeeded"}


@pytest.fixture
async def store(tmp_path):
    store = SqliteStore.open(tmp_path / "store.sqlite3")
    yield store
    await store.close()


@pytest.fixture
def jobs(store):
    return JobStore(store)


@pytest.fixture
async def job(jobs):
    return await jobs.submit(MamlJob(model_version=VERSION))


async def lose_worker(jobs, job):
    held = await jobs.claim(job.id, 0.001)
    await asyncio.sleep(0.01)
    await jobs.recover(job.id)
    return held


async def test_one_worker_claims_a_job_and_its_lease_protects_it(jobs, job):
    claims = await asyncio.gather(*(jobs.claim(job.id, 60) for _ in range(5)))
    assert [claim.attempt for claim in claims if claim] == [1]
    assert await jobs.recover(job.id) is None


async def test_only_the_latest_attempt_publishes(jobs, store, job):
    frozen = await lose_worker(jobs, job)
    fresh = await jobs.claim(job.id, 60)
    assert not await jobs.renew(frozen, 60, 0.5, "")
    assert not await jobs.settle(frozen, DONE, [Put("result", b"frozen")])
    assert await jobs.settle(fresh, DONE, [Put("result", b"fresh")])
    assert not await jobs.settle(fresh, DONE, [Put("result", b"again")])
    assert await store.get("result") == b"fresh"
    assert [open_job async for open_job in jobs.jobs(only_open=True)] == []
    assert (await jobs.cancel(job.id)).status == "succeeded"


async def test_a_cancelled_job_publishes_nothing(jobs, store, job):
    held = await jobs.claim(job.id, 60)
    assert (await jobs.cancel(job.id)).status == "cancelled"
    assert not await jobs.settle(held, DONE, [Put("result", b"late")])
    assert await store.get("result") is None


async def test_a_job_that_keeps_killing_workers_fails_but_a_clean_stop_is_free(jobs, job):
    for _ in range(5):
        await jobs.release(await jobs.claim(job.id, 60))
    statuses = []
    for _ in range(3):
        await lose_worker(jobs, job)
        statuses.append((await jobs.get(job.id)).status)
    assert statuses == ["queued", "queued", "failed"]
    assert "died 3 times" in (await jobs.get(job.id)).message


async def test_only_an_ended_job_can_be_deleted(jobs, job):
    with pytest.raises(InvalidInputError, match="cancel it first"):
        await jobs.delete(job.id)
    await jobs.cancel(job.id)
    await jobs.delete(job.id)
    with pytest.raises(NotFoundError):
        await jobs.get(job.id)


@pytest.mark.parametrize(
    ("queued", "announced", "due"), [(5, 5, 0), (15, 15, 1), (100, 40, 0), (100, 60, 1)]
)
async def test_reminders_to_the_broker_back_off(job, queued, announced, due):
    ages = {"queued_at": queued, "announced_at": announced}
    times = {name: now() - timedelta(seconds=age) for name, age in ages.items()}
    assert _is_due(job.model_copy(update=times)) == due
