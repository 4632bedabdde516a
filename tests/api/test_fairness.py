"""One caller can't take the generator, the store or a key's quota from the rest."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.client import Session, assert_problem
from tests.support.processes import (
    Redis,
    bearer,
    eventually,
    free_port,
    operator,
    within_one_minute,
)
from tests.support.studies import Study

HAIRS = ["black", "ginger"]


def drawn(generator):
    return generator.metric("pbig_batch_size_sum")


def test_pictures_that_a_session_never_waits_for_pile_up_nowhere(http, generator):
    greedy, other = Session(http, choices=9), Session(http)
    for session in (greedy, other):
        session.pixels(session.view["estimate"]["image"])
    before = drawn(generator)
    with generator.frozen():
        for i in range(30):
            greedy.do("condition", condition={"hair": HAIRS[i % 2]})
        other.answer(0)
    for session in (other, greedy):
        assert session.pixels(session.view["query"]["images"][0]).any()
    # The batch that was under way, one that waited, the picture above, and the other's three.
    assert drawn(generator) - before <= 10 + 10 + 1 + 3


def test_a_flood_of_slider_values_waits_behind_itself(start_orchestrator, generator):
    with start_orchestrator() as service, operator(service.url) as http:
        url, rng = Session(http).do("refinements")["refinements"]["images"][0], random.Random(0)
        missed = service.metric(series := 'pbig_images_total{source="missed"}')
        with ThreadPoolExecutor(60) as pool:
            with generator.frozen():
                flood = [pool.submit(http.get, f"{url}&slider={rng.random()}") for _ in range(60)]
                eventually(lambda: service.metric(series) == missed + 60)
            assert Session(http).answer(0)["answers"] == 1  # A newcomer finds room.
        assert {reply.result().status_code for reply in flood} == {200}


@pytest.fixture(scope="module")
def strict(start_orchestrator):
    limits = {"calls_per_minute": 30, "images_per_minute": 10, "max_events": 12}
    with start_orchestrator(**limits) as service, operator(service.url) as http:
        yield http


def test_calls_and_images_have_rates_of_their_own(strict):
    session, other = Session(strict), Session(strict)
    within_one_minute(10)
    images = [strict.get(session.view["estimate"]["image"]) for _ in range(11)]
    assert [reply.status_code for reply in images] == [200] * 10 + [429]
    calls = [session.get() for _ in range(31)]
    assert [reply.status_code for reply in calls] == [200] * 30 + [429]
    assert_problem(calls[-1], 429, "the limit is 30 a minute")
    assert other.pixels(other.answer(0)["estimate"]["image"]).any()


def test_a_full_log_takes_only_what_ends_it(strict):
    session = Session(strict)
    while session.view["revision"] < 12:
        session.do("best", choice=session.view["revision"] % 2)
    assert_problem(session.post("/best", revision=12), 403, "limit of 12 events")
    reply = session.post("/answers", query_id=session.view["query"]["id"], choice=0)
    assert_problem(reply, 403, "finish it")
    assert session.do("finish")["status"] == "finished"

    person = Study(strict, answers=5, rating=True).join()
    while person.answer(0)["revision"] < 12:
        person.do("undo")
    assert_problem(person.post("/undo", revision=person.view["revision"]), 403, "only answers")
    person.complete().post("/rating", likeness=4)
    assert person.ending()["outcome"] == "completed"


@pytest.fixture(scope="module")
def own(start_orchestrator, tmp_path_factory):
    with Redis(tmp_path_factory.mktemp("redis")) as redis:
        with start_orchestrator(redis_url=redis.url, reconcile_seconds=600) as service:
            with operator(service.url) as http:
                yield redis, service, http


def test_a_full_store_is_not_ready_says_why_once_and_lets_the_operator_delete(own):
    redis, service, http = own
    greedy, other = Session(http, user_id="greedy"), Session(http)
    redis.client.config_set("maxmemory", 1)
    try:
        assert_problem(http.get("/readyz"), 503, "the store is full")
        for _ in range(3):
            assert_problem(greedy.post("/best", revision=2), 503, "the store is full")
        assert service.output.count("the store is full") == 1
        assert http.delete(greedy.path).status_code == 204
    finally:
        redis.client.config_set("maxmemory", 0)
    assert_problem(greedy.get(), 404, "deleted")
    assert http.get("/v1/sessions?user_id=greedy").json() == {"sessions": []}
    assert (http.get("/readyz").status_code, other.answer(0)["answers"]) == (200, 1)


def test_only_sessions_that_start_count_against_a_quota(own, start_orchestrator):
    redis, _, http = own
    key = bearer(http.post("/v1/keys", json={"app": "shop", "quota": 3}).json()["key"])

    def start(http):
        return http.post("/v1/sessions", json={"model": "faces"}, headers=key).status_code

    with start_orchestrator(
        redis_url=redis.url, reward_target=f"127.0.0.1:{free_port()}"
    ) as cut_off:
        with operator(cut_off.url) as failing:
            assert [start(failing) for _ in range(3)] == [503] * 3
    redis.client.config_set("maxmemory", 1)
    assert start(http) == 503
    redis.client.config_set("maxmemory", 0)
    with ThreadPoolExecutor(6) as pool:
        assert sorted(pool.map(start, [http] * 6)) == [201] * 3 + [429] * 3
