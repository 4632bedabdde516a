"""When there is too little room, newcomers wait, and people who have begun go on."""

from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from pbig.runtime.load import Load
from tests.support.client import Session, assert_problem
from tests.support.processes import Redis, eventually


def newcomer(http):
    return http.post("/v1/sessions", json={"model": "faces"})


def test_load_is_an_average_over_time():
    now = 0
    load = Load(2, clock=lambda: now)
    with load.holding(10):
        now = 2
        assert (load.now, load.average()) == (10, pytest.approx(6.32, abs=0.01))
    now = 4
    assert (load.now, load.average()) == (0, pytest.approx(2.33, abs=0.01))


def test_a_backlog_turns_newcomers_away_until_it_clears(start_orchestrator, reward):
    with (
        start_orchestrator(max_load=1) as service,
        httpx.Client(base_url=service.url, timeout=60) as http,
    ):
        sessions = [Session(http) for _ in range(3)]
        with ThreadPoolExecutor(3) as pool:
            with reward.frozen():
                answers = [pool.submit(session.answer, 0) for session in sessions]
                eventually(lambda: service.metric("pbig_orchestrator_load") > 1.2)
                assert_problem(reply := newcomer(http), 503, "too many people")
            assert reply.headers["Retry-After"] == "4"
            assert [answer.result()["answers"] for answer in answers] == [1, 1, 1]
        eventually(lambda: newcomer(http).status_code == 201)


def test_a_filling_redis_turns_newcomers_away_first(start_orchestrator, tmp_path):
    with (
        Redis(tmp_path, "--maxmemory", "40mb") as redis,
        start_orchestrator(redis_url=redis.url, reconcile_seconds=0.1) as service,
        httpx.Client(base_url=service.url, timeout=60) as http,
    ):
        session = Session(http)
        for i in range(35):
            redis.client.set(f"ballast:{i}", bytes(1_000_000))
        eventually(lambda: service.metric("pbig_store_fullness") > 0.85)
        assert_problem(newcomer(http), 503, "no room")
        assert session.answer(0)["answers"] == 1
        redis.client.delete(*redis.client.keys("ballast:*"))
        eventually(lambda: newcomer(http).status_code == 201)
