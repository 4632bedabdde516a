"""Finished and idle sessions leave Redis, and stay readable and erasable."""

import gzip
import json
import sys
from datetime import UTC, datetime, timedelta

import httpx
import pytest

from tests.support.client import Session, assert_problem
from tests.support.processes import Redis, Service, eventually, operator
from tests.support.studies import Study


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

    own_redis.client.delete(*own_redis.client.keys("pbig:record:sessions:idle:*"))
    with start_orchestrator(redis_url=own_redis.url):
        eventually(lambda: not in_redis(own_redis, finished))
    assert in_redis(own_redis, active)
    assert files(home, finished)


def traces(home, text):
    """The files in the archive, whole or not, that hold some text."""
    paths = [path for path in home.glob("artifacts/sessions/**/*") if path.is_file()]
    return [path for path in paths if text.encode() in gzip.decompress(path.read_bytes())]


def test_idle_sessions_leave_redis_and_come_back(home, own_redis, start_orchestrator):
    quick = {"redis_url": own_redis.url, "idle_minutes": 0.01, "reconcile_seconds": 0.1}
    with start_orchestrator(**quick) as first, start_orchestrator(**quick) as second:
        with operator(first.url) as one, operator(second.url) as other:
            session, person = Session(one, user_id="idler"), Study(one).join()
            for count, session.http in enumerate((one, other, one), 1):
                eventually(lambda: not in_redis(own_redis, session))
                assert session.get().json() == session.view
                assert session.pixels(session.view["query"]["images"][0]).any()
                assert session.answer(count % 2)["answers"] == count
            eventually(lambda: not in_redis(own_redis, session))
            assert [event["choice"] for event in session.events("answered")] == [1, 0, 1]
            eventually(lambda: len(list(home.glob(f"**/{session.view['id']}/*"))) == 1)

            assert not in_redis(own_redis, person)
            assert person.complete().ending()["outcome"] == "completed"
            eventually(lambda: list(home.glob(f"**/{person.id}*")) == files(home, person) != [])
            assert one.delete("/v1/sessions?user_id=idler").json() == {"erased": 1}
            assert not list(home.glob(f"**/{session.view['id']}*"))


def test_a_filling_redis_archives_after_a_short_pause(own_redis, start_orchestrator):
    with start_orchestrator(redis_url=own_redis.url, reconcile_seconds=0.1) as service:
        with operator(service.url) as http:
            paused, active = Session(http), Session(http)
            log = f"pbig:log:session:{paused.view['id']}"
            last = json.loads(own_redis.client.lindex(log, -1))
            last["at"] = (datetime.now(UTC) - timedelta(minutes=2)).isoformat()
            own_redis.client.lset(log, -1, json.dumps(last))
            own_redis.client.config_set("maxmemory", 1)
            eventually(lambda: not in_redis(own_redis, paused))
            own_redis.client.config_set("maxmemory", 0)
            assert in_redis(own_redis, active)
            assert paused.answer(0)["answers"] == 1


@pytest.mark.parametrize("store", ["sqlite", "redis"])
def test_a_retention_period_erases_all_but_studies(
    tmp_path, own_redis, generator, reward, start_orchestrator, store
):
    settings = {"retention_days": 2 / 86_400, "reconcile_seconds": 0.1}
    if store == "redis":
        service = start_orchestrator(redis_url=own_redis.url, idle_minutes=0.01, **settings)
    else:
        targets = {"generator_target": generator.target, "reward_target": reward.target}
        service = Service("orchestrator", tmp_path, **settings | targets)
    with service, operator(service.ready().url) as http:
        person = Study(http).join()
        finished, idle = Session(http, user_id="somebody"), Session(http)
        finished.do("finish")
        eventually(lambda: finished.get().status_code == idle.get().status_code == 404)
        assert http.get("/v1/sessions?user_id=somebody").json() == {"sessions": []}
        assert person.complete().ending()["outcome"] == "completed"


# An orchestrator that dies as it is about to give a session's file its name.
DYING = """
import os, pathlib, signal
from pbig_cli.main import main
pathlib.Path.replace = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
main()
"""


def test_erasure_finds_the_file_that_a_crash_left_half_written(home, own_redis, start_orchestrator):
    program = (sys.executable, "-c", DYING)
    with start_orchestrator(redis_url=own_redis.url, program=program) as dying:
        with operator(dying.url) as http:
            session = Session(http, user_id="crash victim")
            session.do("finish")
        assert dying.popen.wait(20) == -9
    assert traces(home, "crash victim")
    with start_orchestrator(redis_url=own_redis.url) as service, operator(service.url) as http:
        assert http.delete("/v1/sessions?user_id=crash victim").json() == {"erased": 1}
        eventually(lambda: not own_redis.client.exists("pbig:index:sessions:to-file"))
    assert not traces(home, "crash victim")


def test_files_that_nothing_lists_are_found(home, own_redis, start_orchestrator):
    """One of an erased session, and a temporary one as 0.2.0 left them."""
    own_redis.client.set("pbig:record:erased:zz1", '{"format":1}')
    strays = [
        home / "artifacts/sessions/zz" / name for name in ("zz1.jsonl.gz", ".a1/zz2.jsonl.gz")
    ]
    for path in strays:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(gzip.compress(b"stray"))
    with start_orchestrator(redis_url=own_redis.url):
        eventually(lambda: not any(path.exists() for path in strays))
