"""Simulated people who think, answer at random, and fetch every image. It starts its own pbig.

A wait runs from sending an answer to the arrival of the last image, repeats after errors included.
The run ends only when every wait has, so a stall can't drop out of the figures.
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
from stack import Stack

MOST_TRIES = 30


class Crowd:
    def __init__(self, http):
        self.http, self.waits, self.refusals, self.errors = http, [], [], Counter()
        self.door = "/v1/sessions", {"model": "faces"}

    async def send(self, method, url, **options):
        for _ in range(MOST_TRIES):
            try:
                async with self.http.request(method, url, **options) as reply:
                    if reply.ok:
                        return await (reply.read() if ".png" in url else reply.json())
                    self.errors[reply.status] += 1
            except (aiohttp.ClientError, TimeoutError) as error:
                self.errors[type(error).__name__] += 1
            await asyncio.sleep(1)
        raise SystemExit(f"a request failed {MOST_TRIES} times: {dict(self.errors)}")

    async def join(self, until):
        """A new session's view, or None if there was no room by then."""
        while (began := time.perf_counter()) < until:
            async with self.http.post(self.door[0], json=self.door[1]) as reply:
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
        await asyncio.gather(*(self.send("GET", url) for url in urls))

    async def search(self, view, think, until, answers):
        path, headers = f"/v1/sessions/{view['id']}/answers", bearer(view)
        for _ in range(answers):
            await asyncio.sleep(think * random.uniform(0.5, 1.5))
            if (began := time.perf_counter()) > until:
                return
            answer = {"query_id": view["query"]["id"], "choice": random.choice([0, 1, "equal"])}
            view = await self.send("POST", path, json=answer, headers=headers)
            await self.look(view)
            self.waits.append(time.perf_counter() - began)


def bearer(view):
    return {"Authorization": f"Bearer {view['token']}"}


async def leave_idle(stack, http, count):
    """Copies a real session of 100 answers, and opens each copy once, which fills the caches."""
    crowd = Crowd(http)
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
    connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=60)
    async with aiohttp.ClientSession(
        stack.url, headers=stack.operator, connector=connector
    ) as http:
        if given.idle:
            await leave_idle(stack, http, given.idle)
        crowd = Crowd(http)
        if given.study:
            people = given.people + given.newcomers
            body = {"name": "Load", "model": "faces", "answers": 200, "participants": people}
            study = await crowd.send("POST", "/v1/studies", json=body | {"mode": given.study})
            crowd.door = f"/v1/studies/{study['id']}/join", {"consent": True}
        views = [await crowd.join(np.inf) for _ in range(given.people)]
        began, cpu = time.perf_counter(), stack.cpu_seconds()
        until = began + given.seconds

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
    waits, seconds = 1000 * np.array(crowd.waits), time.perf_counter() - began
    print(
        f"{len(waits)} answers, {len(waits) / seconds:.1f} a second; errors: {dict(crowd.errors)}"
    )
    print("wait in ms:", *(f"p{q} {np.percentile(waits, q):.0f}" for q in (50, 90, 95, 99, 100)))
    if crowd.refusals:
        quick = 1000 * np.percentile(crowd.refusals, 95)
        print(f"{sum(joined)} newcomers got in; {len(crowd.refusals)} refusals, p95 {quick:.0f} ms")
    used = {name: 1000 * (s - cpu[name]) / len(waits) for name, s in stack.cpu_seconds().items()}
    print("CPU ms for each answer:", *(f"{name} {ms:.1f}" for name, ms in used.items()))
    print("MB:", *(f"{name} {size}" for name, size in stack.megabytes().items()))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=100)
    parser.add_argument(
        "--think", type=float, default=3, help="mean seconds, from half to 1.5 times"
    )
    parser.add_argument("--seconds", type=float, default=300)
    parser.add_argument("--answers", type=int, default=10**6, help="the most for each person")
    parser.add_argument("--idle", type=int, default=0, help="sessions to store beforehand")
    parser.add_argument("--newcomers", type=int, default=0, help="who arrive in the first 10 s")
    parser.add_argument("--study", choices=["viewed", "shared"], help="join one of this mode")
    given = parser.parse_args()
    random.seed(0)
    with Stack() as stack:
        print(f"pbig up was ready after {stack.ready_seconds:.1f} s")
        uvloop.run(measure(stack, given))


if __name__ == "__main__":
    main()
