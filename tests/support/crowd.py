"""People who keep answering while a test breaks things, behind a stand-in for a load balancer."""

import json
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx

from tests.support.client import Session
from tests.support.processes import eventually, operator
from tests.support.studies import Study


class Crowd:
    """Like the page, a person repeats a request until it is acknowledged.

    `people` have sessions of their own. Two more are in a study of each mode in `studies`.
    No answer may keep anybody waiting for longer than `patience` seconds, repeats included.
    """

    def __init__(self, urls, people=2, studies=("viewed", "shared"), patience=10):
        self.urls, self.errors, self._stopping = list(urls), Counter(), threading.Event()
        self._patience, self._out_until = patience, {}
        self._http = operator(self.urls[0])
        strategies = ["pbig"] + ["ideal-point"] * (people - 1)
        self._sessions = [Session(self._http, strategy=strategy) for strategy in strategies]
        for mode in studies:
            study = Study(self._http, mode=mode, answers=1000, checks={"attention": 0})
            self._sessions += [study.join(), study.join()]
        self._acknowledged = [[] for _ in self._sessions]
        self._pool = ThreadPoolExecutor(len(self._sessions))
        self._running = [self._pool.submit(self._answer, i) for i in range(len(self._sessions))]

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        """Checks that each acknowledged answer is stored, once and in order, and nothing else."""
        self._stopping.set()
        self._pool.shutdown()
        with closing(self._http):
            for running, session, sent in zip(
                self._running, self._sessions, self._acknowledged, strict=True
            ):
                running.result()
                if not failure:
                    stored = self._stored(session)
                    assert [
                        {"query_id": e["query_id"], "choice": int(e["choice"])} for e in stored
                    ] == sent

    def _stored(self, session):
        if study := session.view["study"]:
            export = self._send("GET", f"/v1/studies/{study['id']}/export?format=jsonl")
            rows = map(json.loads, export.text.splitlines())
            return [row for row in rows if row["participant"] == session.id]
        export = self._send("GET", f"{session.path}/export", headers=session.headers)
        return [event for event in export.json()["events"] if event["type"] == "answered"]

    def goes_on(self, answers=2):
        """Waits until everybody has given some more answers."""
        goals = [len(sent) + answers for sent in self._acknowledged]
        eventually(
            lambda: (
                any(running.done() for running in self._running)
                or all(
                    len(sent) >= goal for sent, goal in zip(self._acknowledged, goals, strict=True)
                )
            )
        )
        for running in self._running:
            if running.done():
                running.result()

    def _answer(self, person):
        session, sent = self._sessions[person], self._acknowledged[person]
        while not self._stopping.wait(0.25):
            answer = {"query_id": session.view["query"]["id"], "choice": len(sent) % 2}
            path = f"{session.path}/answers"
            began = time.monotonic()
            session.view = self._send("POST", path, json=answer, headers=session.headers).json()
            sent.append(answer)
            assert session.view["answers"] == len(sent)
            self._send("GET", session.view["query"]["images"][0])
            waited = time.monotonic() - began
            assert waited < self._patience, f"an answer took {waited:.1f} s, with {self.errors}"

    def _send(self, method, path, **options):
        def attempt():
            healthy = [u for u in self.urls if self._out_until.get(u, 0) < time.monotonic()]
            url = random.choice(healthy or self.urls)
            try:
                reply = self._http.request(method, url + path, timeout=5, **options)
            except httpx.TransportError as error:
                if isinstance(error, httpx.TimeoutException):  # As a failed health check would.
                    self._out_until[url] = time.monotonic() + 30
                self.errors[type(error).__name__] += 1
                return None
            assert reply.status_code in (200, 503), reply.text
            if not reply.is_success:
                self.errors[reply.json()["detail"]] += 1
            return reply.is_success and reply

        return eventually(attempt)
