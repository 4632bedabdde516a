"""Simulated people who answer at random and at once, and an operator who submits jobs."""

import asyncio
import json
import random
import secrets
import time

import aiohttp
from soak_deployment import CHEAP_STRATEGY, TINY_MODEL, StuckError

CHEAP = {"model": TINY_MODEL, "strategy": CHEAP_STRATEGY}
PAGE_DEFAULTS = {"model": "faces", "choices": 4, "parts": True}  # Without its interview.
LENGTHS, UNDO_SHARE, PNG_SHARE = (20, 60), 0.03, 0.01
_PATHS = {"answered": "answers", "undone": "undo", "finished": "finish"}
_PATIENCE_SECONDS = 120


class RefusedError(Exception):
    """A reply that the page wouldn't repeat its request after."""


class Api:
    """Sends each try to either orchestrator that is up, as a load balancer would."""

    def __init__(self, http, deployment, ledger):
        self._http, self._ledger = http, ledger
        self._key, self._replicas = deployment.key, deployment.services["orchestrator"]

    async def call(self, method, path, token=None, body=None):
        """Repeats a request when `pages/api.js` would, and after the same pauses."""
        headers = {"Authorization": f"Bearer {token or self._key}"}
        if method == "POST":
            headers |= {"Idempotency-Key": secrets.token_hex(16), "Prefer": "previews"}
        deadline, failures, problem = time.monotonic() + _PATIENCE_SECONDS, 0, "no reply"
        while time.monotonic() < deadline:
            replica = random.choice([r for r in self._replicas if r.ready] or self._replicas)
            url, pause = f"http://{replica.address}{path}", 0
            try:
                async with self._http.request(method, url, json=body, headers=headers) as reply:
                    content = await reply.read()
                if reply.ok:
                    return content if "image" in reply.content_type else json.loads(content)
                self._ledger.count("errors", reply.status)
                problem = f"{reply.status} {content.decode():.300}"
                if reply.status <= 500 and reply.status not in (408, 429):
                    raise RefusedError(problem)
                pause = int(reply.headers.get("Retry-After", 0))
            except TimeoutError:
                self._ledger.count("errors", "timed out")
            except aiohttp.ClientError:
                self._ledger.count("errors", "connection lost")
            failures += 1
            await asyncio.sleep((pause or min(0.25 * 2**failures, 3)) * random.uniform(1, 1.25))
        raise StuckError(f"a request failed for {_PATIENCE_SECONDS} s: {problem}")


class People:
    def __init__(self, api, ledger, faces_share, is_over):
        self._api, self._ledger, self._is_over = api, ledger, is_over
        self._faces_share, self._left_open = faces_share, ledger.sessions("open")

    async def person(self):
        """Takes up the sessions that an earlier run left open, and then starts new ones."""
        while not self._is_over():
            session = None
            try:
                if self._left_open:
                    view = await self._resume(session := self._left_open.pop())
                else:
                    body = PAGE_DEFAULTS if random.random() < self._faces_share else CHEAP
                    view = await self._api.call("POST", "/v1/sessions", body=body)
                    session = self._ledger.begin(view, random.randint(*LENGTHS))
                await self._search(session, view)
            except RefusedError as error:
                print(f"session {session.id if session else 'not started'}: {error}", flush=True)
                if session:
                    self._ledger.end(session, "refused")
                await asyncio.sleep(1)

    async def _resume(self, session):
        for step in self._ledger.steps(session):
            if not step.acknowledged:
                await self._send(session, step)
        return await self._api.call("GET", f"/v1/sessions/{session.id}", session.token)

    async def _search(self, session, view):
        while view["status"] == "active":
            if self._is_over():
                return
            query = view["query"]
            if random.random() < PNG_SHARE:
                await self._api.call("GET", random.choice(query["images"]))
            body = {
                "query_id": query["id"],
                "choice": random.choice([*range(len(query["images"]))] * 4 + ["equal"]),
                "milliseconds": random.randrange(500, 10_000),
            }
            view = await self._take(session, "answered", query["id"], body)
            if view["answers"] >= session.length:
                type = "finished"
            elif random.random() < UNDO_SHARE:
                type = "undone"
            else:
                continue
            view = await self._take(session, type, query["id"], {"revision": view["revision"]})
        self._ledger.end(session, "finished")

    async def _take(self, session, type, query_id, body):
        return await self._send(session, self._ledger.intend(session, type, query_id, body))

    async def _send(self, session, step):
        began, path = time.monotonic(), f"/v1/sessions/{session.id}/{_PATHS[step.type]}"
        view = await self._api.call("POST", path, session.token, step.body)
        self._ledger.acknowledge(step, time.monotonic() - began)
        return view


async def submit_job(api, ledger):
    """A short simulated search on a worker."""
    models = (await api.call("GET", "/v1/models"))["models"]
    job = {
        "kind": "trial",
        "model_version": next(m["version"] for m in models if m["name"] == TINY_MODEL),
        "strategy": CHEAP_STRATEGY,
        "settings": {},
        "person": {"judge": "colour", "judge_size": 32},
        "scales": [1, 1, 1, 1],
        "seed": 0,
        "target": random.randrange(1000),
        "answers": 100,
    }
    ledger.add_job((await api.call("POST", "/v1/jobs", body=job))["id"])
