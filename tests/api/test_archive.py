"""Finished sessions leave Redis, and stay readable and erasable."""

import httpx
import pytest

from tests.support.client import Session, assert_problem
from tests.support.processes import Redis, Service, eventually


def files(home, session):
    return list(home.glob(f"artifacts/sessions/*/{session.view['id']}.jsonl.gz"))


def in_redis(server, session):
    return server.client.exists(f"pbig:log:session:{session.view['id']}")


def test_a_finished_session_reads_the_same_from_the_archive(
    session, home, redis_server, start_orchestrator
):
    answer = {"query_id": session.view["query"]["id"], "choice": 0}
    session.answer(0)
    view, export = session.do("finish"), session.get("/export").json()
    result = session.pixels(view["result"]["image"])
    eventually(lambda: not in_redis(redis_server, session))
    assert len(files(home, session)) == 1

    first = session.http
    with start_orchestrator() as other, httpx.Client(base_url=other.url) as second:
        for session.http in (first, second):
            assert (session.get().json(), session.get("/export").json()) == (view, export)
            assert session.post("/answers", **answer).json() == view
            assert abs(session.pixels(view["result"]["image"]) - result).max() <= 1
        assert session.delete().status_code == 204
    assert not files(home, session)
    assert_problem(first.get(view["result"]["image"]), 404, "deleted")


def test_a_file_that_outlives_its_erasure_is_removed(session, home, redis_server):
    session.do("finish")
    (path,) = eventually(lambda: not in_redis(redis_server, session) and files(home, session))
    content = path.read_bytes()
    session.delete()
    path.write_bytes(content)
    redis_server.client.zadd("pbig:index:sessions:to-file", {session.view["id"]: 0})
    assert_problem(session.get(), 404, "deleted")
    eventually(lambda: not path.exists())


@pytest.fixture
def own_redis(tmp_path):
    with Redis(tmp_path / "redis") as server:
        yield server


def test_only_a_replica_with_the_shared_home_archives_and_it_finds_older_sessions(
    tmp_path, home, own_redis, generator, reward, start_orchestrator
):
    targets = {"generator_target": generator.target, "reward_target": reward.target}
    with Service("orchestrator", tmp_path, redis_url=own_redis.url, **targets) as apart:
        with httpx.Client(base_url=apart.ready().url) as http:
            finished, active = Session(http), Session(http)
            finished.do("finish")
        eventually(lambda: not own_redis.client.exists("pbig:index:sessions:to-file"))
    assert in_redis(own_redis, finished)

    own_redis.client.delete("pbig:record:sessions:swept")
    with start_orchestrator(redis_url=own_redis.url):
        eventually(lambda: not in_redis(own_redis, finished))
    assert in_redis(own_redis, active)
    assert files(home, finished)
