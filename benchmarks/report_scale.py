"""Times a study's report on 1,000 and 10,000 participants, and watches the orchestrator's memory.

Twelve simulated people take part and are scored. Their records are then copied, with a target for
each pair of copies, so that every report reads records of a real size from Redis.
"""

import argparse
import asyncio
import json
import statistics
import time
from itertools import cycle

import aiohttp
import numpy as np
import uvloop
from load import Crowd
from stack import Stack

REAL, ANSWERS = 12, 40  # The report draws the results of the first twelve.


async def fill(stack, crowd, count, answers=ANSWERS):
    body = {"name": "Large", "model": "faces", "mode": "viewed", "judge": "colour", "seed": 0}
    body |= {"answers": answers, "participants": count, "arms": [{"name": "a"}, {"name": "b"}]}
    study, real = (await crowd.send("POST", "/v1/studies", json=body))["id"], {"a": [], "b": []}
    for _ in range(REAL):
        view = await crowd.send("POST", f"/v1/studies/{study}/join", json={"consent": True})
        await crowd.search(view, 0, np.inf, answers)
        while not (scores := stack.redis.get(f"pbig:record:scores:{view['id']}")):
            await asyncio.sleep(0.2)
        record = json.loads(stack.redis.get(f"pbig:record:participant:{view['id']}"))
        record["summary"]["quality"]["flags"] = []  # They click at random, but stand for anybody.
        stack.redis.set(f"pbig:record:participant:{view['id']}", json.dumps(record))
        real[record["arm"]].append((record, scores))
    pipeline, originals = (
        stack.redis.pipeline(transaction=False),
        [*zip(*real.values(), strict=True)],
    )
    for target, pair in zip(range(REAL // 2, count // 2), cycle(originals)):
        for record, scores in pair:
            id = f"{record['arm']}{study[1:]}{target:07}"
            record["summary"]["quality"]["flags"] = ["fast"] * (target % 10 == 9)
            copy = record | {"id": id, "target": target}
            pipeline.set(f"pbig:record:participant:{id}", json.dumps(copy))
            pipeline.set(f"pbig:record:scores:{id}", scores)
            pipeline.zadd(f"pbig:index:participants:{study}", {id: 0})
    pipeline.execute()
    return study


async def timed(stack, http, path):
    """The seconds that a call takes, and the orchestrator's most megabytes meanwhile."""

    async def fetch():
        async with http.get(path, raise_for_status=True) as reply:
            await reply.read()
        return time.perf_counter() - began

    began, call, most = time.perf_counter(), asyncio.create_task(fetch()), 0
    while not call.done():
        most = max(most, stack.processes["orchestrator"].memory_info().rss >> 20)
        await asyncio.sleep(0.02)
    return call.result(), most


async def measure(stack, given):
    async with aiohttp.ClientSession(stack.url, headers=stack.operator) as http:
        studies = {count: await fill(stack, Crowd(http), count) for count in given.participants}
        paths = {count: f"/v1/studies/{study}/report" for count, study in studies.items()}
        await timed(stack, http, f"{paths[min(paths)]}/report.zip")  # It loads the libraries.
        print("| Participants | Figures, s | Page and files, s | Orchestrator's peak, MB |")
        print("| --- | --- | --- | --- |")
        for count, path in paths.items():
            assert (await Crowd(http).send("GET", path))["everyone"]["people"] == count
            runs = [
                [await timed(stack, http, path + file) for _ in range(given.repeats)]
                for file in ("", "/report.zip")
            ]
            figures, files = (statistics.median(seconds for seconds, _ in run) for run in runs)
            most = max(megabytes for run in runs for _, megabytes in run)
            print(f"| {count:,} | {figures:.2f} | {files:.2f} | {most} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--participants", type=int, nargs="+", default=[1000, 10_000])
    parser.add_argument("--repeats", type=int, default=3)
    given = parser.parse_args()
    with Stack() as stack:
        uvloop.run(measure(stack, given))


if __name__ == "__main__":
    main()
