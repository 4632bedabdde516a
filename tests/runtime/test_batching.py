import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest

from pbig.errors import UnavailableError
from pbig.runtime.batching import Batcher


@pytest.fixture
def batches():
    return []


@pytest.fixture
def batcher(batches):
    def divide(key, rows):
        batches.append((key, rows))
        return [key / row for row in rows]

    with ThreadPoolExecutor(1) as executor:
        yield Batcher(divide, executor, max_batch=3, max_backlog=6)


async def test_requests_merge_by_key_up_to_the_limit(batcher, batches):
    results = await asyncio.gather(
        batcher.submit(12, [1, 2]), batcher.submit(20, [5]), batcher.submit(12, [3, 4])
    )
    assert results == [[12, 6], [4], [4, 3]]
    assert batches == [(12, [1, 2, 3]), (20, [5]), (12, [4])]


async def test_a_failing_row_fails_only_its_request(batcher):
    good, bad, also_good = await asyncio.gather(
        *(batcher.submit(12, [row]) for row in (2, 0, 3)), return_exceptions=True
    )
    assert (good, type(bad), also_good) == ([6], ZeroDivisionError, [4])


async def test_a_full_queue_refuses_and_recovers(batcher):
    taken, refused = await asyncio.gather(
        batcher.submit(1, [1] * 5), batcher.submit(1, [1] * 2), return_exceptions=True
    )
    assert (taken, type(refused)) == ([1] * 5, UnavailableError)
    assert await batcher.submit(1, [1] * 2) == [1, 1]


async def test_a_cancelled_request_costs_no_work(batcher, batches):
    gone = asyncio.create_task(batcher.submit(12, [1]))
    await asyncio.sleep(0)
    gone.cancel()
    assert await batcher.submit(12, [2]) == [6]
    assert batches == [(12, [2])]
