"""`kill -9` loses no acknowledged answer, with either store."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx
import pytest

from tests.support.client import Session
from tests.support.launching import FORKED
from tests.support.processes import Redis, Up, eventually, is_gone


class Clicker:
    """Answers without pause, and repeats an answer until it is acknowledged."""

    def __init__(self, session):
        self.session, self.acknowledged, self.stopping = session, [], threading.Event()

    def run(self):
        while not self.stopping.is_set():
            answer = {
                "query_id": self.session.view["query"]["id"],
                "choice": len(self.acknowledged) % 2,
            }
            self.session.view = eventually(lambda answer=answer: self._send(answer))
            self.acknowledged.append(answer)
            self.stopping.wait(0.05)

    def _send(self, answer):
        reply = self.session.post("/answers", **answer)
        assert reply.status_code in (200, 503), reply.text
        return reply.is_success and reply.json()


@pytest.mark.parametrize("store", ["sqlite", "redis"])
def test_killing_each_process_and_then_all(tmp_path, store):
    with ExitStack() as stack:
        redis = stack.enter_context(Redis(tmp_path / "redis")) if store == "redis" else None
        options = ["--redis", redis.url] if redis else []
        up = stack.enter_context(Up(tmp_path, *options, program=FORKED)).ready()
        session = Session(stack.enter_context(httpx.Client(base_url=up.url, timeout=60)))
        first_url = session.view["estimate"]["image"]
        first_image = session.pixels(first_url)
        clicker = Clicker(session)
        clicking = stack.enter_context(ThreadPoolExecutor(1)).submit(clicker.run)
        stack.callback(clicker.stopping.set)

        def goes_on():
            up.ready()
            goal = len(clicker.acknowledged) + 2
            eventually(lambda: len(clicker.acknowledged) >= goal or clicking.done())

        def kill(processes):
            for process in processes:
                process.kill()
            eventually(lambda: all(map(is_gone, processes)))

        for service in ("orchestrator", "reward", "generator"):
            goes_on()
            kill([up.child(service)])
        if redis:
            goes_on()
            redis.kill()
            redis.start()

        goes_on()
        children = up.children
        assert len(children) >= 4
        up.popen.kill()
        kill(children)
        up.kill()
        if redis:
            redis.kill()
            redis.start()
        up.start()
        goes_on()

        clicker.stopping.set()
        clicking.result()
        stored = [{k: e[k] for k in ("query_id", "choice")} for e in session.events("answered")]
        assert stored == clicker.acknowledged
        assert session.view["answers"] == len(stored) >= 10
        # A batch of another size can round a level the other way.
        assert abs(session.pixels(first_url) - first_image).max() <= 1
        assert (tmp_path / "store.sqlite3").exists() == (store == "sqlite")
