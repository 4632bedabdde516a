import asyncio

import pytest

from pbig.errors import UnavailableError
from pbig.runtime.batching import Batcher

SLOW = 60  # The key whose batches have one row, and end only when the test lets them.


@pytest.fixture
def batches():
    return []


@pytest.fixture
def gate():
    return asyncio.Semaphore(0)


@pytest.fixture
def batcher(batches, gate):
    async def divide(key, rows):
        batches.append((key, rows))
        await (gate.acquire() if key == SLOW else asyncio.sleep(0))
        return [key / row for row in rows]

    return Batcher(divide, lambda key: 1 if key == SLOW else 3, lambda _: 6)


async def started(coroutine):
    task = asyncio.create_task(coroutine)
    for _ in range(10):
        await asyncio.sleep(0)
    return task


async def finish(gate, *tasks):
    for _ in range(20):
        gate.release()
    return await asyncio.gather(*tasks)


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


async def test_a_slow_key_with_a_full_queue_holds_up_no_other(batcher, gate):
    slow = await started(batcher.submit(SLOW, [1] * 6))
    assert (await batcher.submit(12, [2, 3]), slow.done()) == ([6, 4], False)
    await finish(gate, slow)


async def test_requests_for_single_rows_take_turns(batcher, batches, gate):
    first = await started(batcher.submit(SLOW, [1, 2, 3, 4]))
    second = await started(batcher.submit(SLOW, [10, 20]))
    assert await finish(gate, first, second) == [[60, 30, 20, 15], [6, 3]]
    assert [row for _, (row,) in batches] == [1, 2, 10, 3, 20, 4]


async def test_speculation_waits_for_every_key_and_takes_no_room(batcher, batches, gate):
    first = await started(batcher.submit(SLOW, [1]))
    guesses = [await started(batcher.submit(k, [5] * 5, speculative=True)) for k in (12, SLOW)]
    second = await started(batcher.submit(SLOW, [2] * 5))
    assert batches == [(SLOW, [1])]
    await finish(gate, first, second, *guesses)
    assert batches[:6] == [(SLOW, [1]), *[(SLOW, [2])] * 5]
