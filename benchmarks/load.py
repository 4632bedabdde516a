"""Simulated people who use pbig as its page does, with the last release beside it.

Each run starts its own pbig. People think, answer at random, and get every picture. A wait runs
from sending an answer to the arrival of the last picture, repeats after errors included. A run
ends only when every wait has, so a stall can't drop out of the figures.
"""

import argparse
import asyncio
import random
import secrets
import time
from collections import Counter

import aiohttp
import numpy as np
import uvloop
from release import NAME
from stack import Stack

MOST_TRIES = 30
SERVICES = ("orchestrator", "reward", "generator", "redis")


class Crowd:
    """`release` leaves out what that release's page doesn't ask for."""

    def __init__(self, http, choices=4, previews=True, release=False):
        self.http, self.waits, self.refusals, self.errors = http, [], [], Counter()
        self.received, self.answered_at = 0, []  # Bytes, and when each wait began.
        self.prefer = {"Prefer": "previews"} if previews and not release else {}
        body = {"model": "faces", "choices": choices} | ({} if release else {"parts": True})
        self.door = "/v1/sessions", body

    async def send(self, method, url, **options):
        for _ in range(MOST_TRIES):
            try:
                async with self.http.request(method, url, **options) as reply:
                    if reply.ok:
                        self.received += len(body := await reply.read())
                        return body if ".png" in url else await reply.json()
                    self.errors[reply.status] += 1
            except (aiohttp.ClientError, TimeoutError) as error:
                self.errors[type(error).__name__] += 1
            await asyncio.sleep(1)
        raise SystemExit(f"a request failed {MOST_TRIES} times: {dict(self.errors)}")

    async def join(self, until):
        """A new session's view, or None if there was no room by then."""
        path, body = self.door
        while (began := time.perf_counter()) < until:
            async with self.http.post(path, json=body, headers=self.prefer) as reply:
                view = await reply.json()
            if reply.status != 503:
                reply.raise_for_status()
                await self.look(view)
                return view
            self.refusals.append(time.perf_counter() - began)
            await asyncio.sleep(int(reply.headers["Retry-After"]) * random.uniform(1, 1.25))
        return None

    async def look(self, view):
        urls = [*(view["query"] or {"images": []})["images"], view["estimate"]["image"]]
        if lacking := [url for url in urls if url not in view.get("previews", ())]:
            await asyncio.gather(*(self.send("GET", url) for url in lacking))

    async def search(self, view, think, until, answers):
        path, headers = f"/v1/sessions/{view['id']}/answers", bearer(view) | self.prefer
        for _ in range(answers):
            await asyncio.sleep(think * random.uniform(0.5, 1.5))
            if (began := time.perf_counter()) > until:
                return
            query = view["query"]
            answer = {"query_id": query["id"], "choice": random.randrange(len(query["images"]))}
            view = await self.send("POST", path, json=answer, headers=headers)
            await self.look(view)
            self.waits.append(time.perf_counter() - began)
            self.answered_at.append(began)


def bearer(view):
    return {"Authorization": f"Bearer {view['token']}"}


async def leave_idle(stack, crowd, count):
    """Copies a real session of 100 answers, and opens each copy once, which fills the caches."""
    view = await crowd.join(np.inf)
    await crowd.search(view, 0, np.inf, 100)
    key, ids = f"pbig:log:session:{view['id']}", [secrets.token_hex(12) for _ in range(count)]
    before, pipeline = stack.redis.info()["used_memory"], stack.redis.pipeline(transaction=False)
    for id in ids:
        pipeline.copy(key, f"pbig:log:session:{id}").zadd("pbig:index:sessions", {id: 0})
    pipeline.execute()
    each = (stack.redis.info()["used_memory"] - before) / count
    print(f"{count} idle sessions of 100 answers: {each / 1000:.0f} kB of Redis each")
    for done, id in enumerate(ids, 1):
        await crowd.send("GET", f"/v1/sessions/{id}", headers=bearer(view))
        if done in (count // 10, count):
            print(f"  {done} opened: orchestrator {stack.megabytes()['orchestrator']} MB")


async def measure(stack, given):
    """The figures of one run, by their column's heading."""
    connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=60)
    async with aiohttp.ClientSession(
        stack.url, headers=stack.operator, connector=connector
    ) as http:
        page = http, given.choices, not given.png, stack.release
        if given.idle:
            await leave_idle(stack, Crowd(*page), given.idle)
        crowd = Crowd(*page)
        if given.study:
            people = given.people + given.newcomers
            body = {"name": "Load", "model": "faces", "answers": 200, "participants": people}
            body |= {"mode": given.study, "arms": [{"name": "only", "choices": given.choices}]}
            study = await crowd.send("POST", "/v1/studies", json=body)
            crowd.door = f"/v1/studies/{study['id']}/join", {"consent": True}
        views = [await crowd.join(np.inf) for _ in range(given.people)]
        began, cpu, crowd.received = time.perf_counter(), stack.cpu_seconds(), 0
        until, crowd.refusals = began + given.seconds, []

        async def person(view):
            await asyncio.sleep(given.think * random.random())
            await crowd.search(view, given.think, until, given.answers)

        async def newcomer():
            await asyncio.sleep(10 * random.random())
            if view := await crowd.join(until):
                await crowd.search(view, given.think, until, given.answers)
            return bool(view)

        *joined, _ = await asyncio.gather(
            *(newcomer() for _ in range(given.newcomers)), asyncio.gather(*map(person, views))
        )
    waits = 1000 * np.array(crowd.waits)
    # The middle half of the answers leaves out people's arriving and leaving.
    rate = len(waits) / 2 / np.ptp(np.percentile(crowd.answered_at, [25, 75]))
    used = {name: 1000 * (stack.cpu_seconds()[name] - cpu[name]) / len(waits) for name in SERVICES}
    figures = {"Answers a second": f"{rate:.0f}", "Errors": crowd.errors.total()}
    figures |= {f"p{q}, ms": f"{np.percentile(waits, q):.0f}" for q in (50, 90, 95, 99)}
    figures |= {"CPU, ms": f"{sum(used.values()):.1f}"}
    figures |= {name.title(): f"{milliseconds:.1f}" for name, milliseconds in used.items()}
    figures |= {"kB": crowd.received // 1000 // len(waits), "MB": sum(stack.megabytes().values())}
    if given.newcomers:
        quick = f"{1000 * np.percentile(crowd.refusals, 95):.0f}" if crowd.refusals else ""
        figures |= {"Newcomers let in": sum(joined), "Refusals' p95, ms": quick}
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=200)
    parser.add_argument(
        "--think", type=float, default=3, help="mean seconds, from half to 1.5 times"
    )
    parser.add_argument("--choices", type=int, default=4, help="pictures in a query")
    parser.add_argument("--png", action="store_true", help="fetch PNGs, and ask for no previews")
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--answers", type=int, default=10**6, help="the most for each person")
    parser.add_argument("--idle", type=int, default=0, help="sessions to store beforehand")
    parser.add_argument("--newcomers", type=int, default=0, help="who arrive in the first 10 s")
    parser.add_argument("--study", choices=["viewed", "shared"], help="join one of this mode")
    parser.add_argument("--alone", action="store_true", help=f"leave {NAME} out")
    parser.add_argument("--rounds", type=int, default=1, help="runs of each, in turn")
    given = parser.parse_args()
    versions = [False] if given.alone else [True, False]
    for run, release in enumerate(given.rounds * versions):
        random.seed(run // len(versions))
        with Stack(release) as stack:
            figures = {"Code": NAME if release else "This"} | uvloop.run(measure(stack, given))
        for row in [figures, ["---"] * len(figures)] * (run == 0) + [figures.values()]:
            print("|", " | ".join(map(str, row)), "|", flush=True)


if __name__ == "__main__":
    main()
