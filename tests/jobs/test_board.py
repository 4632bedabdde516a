"""The rules of job records and warm starts."""

import asyncio
from datetime import timedelta

import pytest

from pbig.errors import InvalidInputError, NotFoundError
from pbig.jobs.board import Board
from pbig.jobs.published import Published, read_history, roll_back
from pbig.jobs.records import MamlJob, now
from pbig.store.interface import Put, RecordIs
from pbig.store.sqlite import SqliteStore
from pbig_orchestrator.reconciler import _is_due

VERSION = "a" * 32
DONE = {"status": "succeeded"}


@pytest.fixture
async def store(tmp_path):
    store = SqliteStore.open(tmp_path / "store.sqlite3")
    yield store
    await store.close()


@pytest.fixture
def board(store):
    return Board(store)


@pytest.fixture
async def job(board):
    return await board.submit(MamlJob(model_version=VERSION))


async def lose_worker(board, job):
    held = await board.claim(job.id, 0.001)
    await asyncio.sleep(0.01)
    await board.recover(job.id)
    return held


async def test_one_worker_claims_a_job_and_its_lease_protects_it(board, job):
    claims = await asyncio.gather(*(board.claim(job.id, 60) for _ in range(5)))
    assert [claim.attempt for claim in claims if claim] == [1]
    assert await board.recover(job.id) is None


async def test_only_the_latest_attempt_publishes(board, store, job):
    frozen = await lose_worker(board, job)
    fresh = await board.claim(job.id, 60)
    assert not await board.renew(frozen, 60, 0.5, "")
    assert not await board.settle(frozen, DONE, [Put("result", b"frozen")])
    assert await board.settle(fresh, DONE, [Put("result", b"fresh")])
    assert not await board.settle(fresh, DONE, [Put("result", b"again")])
    assert await store.get("result") == b"fresh"
    assert [open_job async for open_job in board.jobs(only_open=True)] == []
    assert (await board.cancel(job.id)).status == "succeeded"


async def test_a_cancelled_job_publishes_nothing(board, store, job):
    held = await board.claim(job.id, 60)
    assert (await board.cancel(job.id)).status == "cancelled"
    assert not await board.settle(held, DONE, [Put("result", b"late")])
    assert await store.get("result") is None


async def test_a_result_whose_premise_changed_is_not_published(board, job):
    held = await board.claim(job.id, 60)
    assert not await board.settle(held, DONE, when=[RecordIs("current", b"the rival")])
    assert (await board.get(job.id)).status == "running"


async def test_a_job_that_keeps_killing_workers_fails_but_a_clean_stop_is_free(board, job):
    for _ in range(5):
        await board.release(await board.claim(job.id, 60))
    statuses = []
    for _ in range(3):
        await lose_worker(board, job)
        statuses.append((await board.get(job.id)).status)
    assert statuses == ["queued", "queued", "failed"]
    assert "died 3 times" in (await board.get(job.id)).message


async def test_only_an_ended_job_can_be_deleted(board, job):
    with pytest.raises(InvalidInputError, match="cancel it first"):
        await board.delete(job.id)
    await board.cancel(job.id)
    await board.delete(job.id)
    with pytest.raises(NotFoundError):
        await board.get(job.id)


@pytest.mark.parametrize(
    ("queued", "announced", "due"), [(5, 5, 0), (15, 15, 1), (100, 40, 0), (100, 60, 1)]
)
async def test_reminders_to_the_broker_back_off(job, queued, announced, due):
    ages = {"queued_at": queued, "announced_at": announced}
    times = {name: now() - timedelta(seconds=age) for name, age in ages.items()}
    assert _is_due(job.model_copy(update=times)) == due


async def test_rollbacks_go_back_to_the_shipped_warm_start_and_then_to_none(store):
    known = await read_history(store, "warm-start", VERSION, "shipped")
    assert known.current == "shipped"
    await store.commit([known.holding([*known.entries, Published(id="new", job="job")])])
    with pytest.raises(InvalidInputError, match="current warm start first: new"):
        await roll_back(store, "warm-start", VERSION, "shipped", "shipped")
    for id, current in (("new", "shipped"), ("new", "shipped"), ("shipped", None)):
        assert (await roll_back(store, "warm-start", VERSION, "shipped", id)).current == current
