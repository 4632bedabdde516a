"""A real Redis Sentinel, with a real failover."""

from contextlib import ExitStack
from types import SimpleNamespace

import httpx
import pytest
import redis

from tests.support.client import Session, assert_problem
from tests.support.crowd import Crowd
from tests.support.processes import Process, Redis, Service, eventually, free_port, operator

PASSWORD = "a/secret@here"


@pytest.fixture
def cluster(tmp_path):
    with ExitStack() as stack:

        def server(name, *options):
            quick = ("--masterauth", PASSWORD, "--repl-diskless-sync-delay", 0)
            return stack.enter_context(Redis(tmp_path / name, *quick, *options, password=PASSWORD))

        primary = server("primary")
        replicas = [server(name, "--replicaof", "127.0.0.1", primary.port) for name in "ab"]
        eventually(lambda: all(r.client.info()["master_link_status"] == "up" for r in replicas))
        (config := tmp_path / "sentinel.conf").write_text(
            f"bind 127.0.0.1\nport {(port := free_port())}\nrequirepass {PASSWORD}\n"
            f"sentinel monitor main 127.0.0.1 {primary.port} 1\n"
            f"sentinel auth-pass main {PASSWORD}\n"
            "sentinel down-after-milliseconds main 1500\nsentinel failover-timeout main 5000\n"
        )
        stack.enter_context(Process(["redis-server", config, "--sentinel"], tmp_path, "sentinel"))
        sentinel = redis.Redis("127.0.0.1", port, password=PASSWORD)
        eventually(lambda: len(sentinel.sentinel_slaves("main")) == 2)
        hosts = f"127.0.0.1:{free_port()},127.0.0.1:{port}"  # The first is down.
        url = f"redis+sentinel://:a%2Fsecret%40here@{hosts}/main/0"
        yield SimpleNamespace(primary=primary, replicas=replicas, url=url)


def test_a_failover_loses_no_acknowledged_answer_and_jobs_go_on(cluster, start_orchestrator, home):
    with (
        start_orchestrator(redis_url=cluster.url) as service,
        Service("worker", home, redis_url=cluster.url) as worker,
    ):
        with Crowd([service.url]) as crowd:
            worker.ready()
            crowd.goes_on()
            cluster.primary.kill()
            crowd.goes_on(4)
        assert sorted(r.client.info()["role"] for r in cluster.replicas) == ["master", "slave"]

        job = {"kind": "maml", "model": "faces", "person": {"judge": "colour"}, "galleries": 1}
        with operator(service.url) as http:
            id = http.post("/v1/jobs", json=job).json()["id"]
            eventually(lambda: http.get(f"/v1/jobs/{id}").json()["attempt"])


def test_no_answer_is_acknowledged_until_a_replica_has_it(cluster, start_orchestrator):
    with (
        start_orchestrator(redis_url=cluster.url) as service,
        httpx.Client(base_url=service.url, timeout=60) as http,
    ):
        session = Session(http)
        done = {"query_id": session.view["query"]["id"], "choice": 0}
        new = {"query_id": session.answer(0)["query"]["id"], "choice": 1}
        with cluster.replicas[0].frozen(), cluster.replicas[1].frozen():
            for answer in (done, new, new):
                assert_problem(session.post("/answers", **answer), 503, "no replica has the write")
        assert eventually(lambda: session.post("/answers", **new).json().get("answers")) == 2
