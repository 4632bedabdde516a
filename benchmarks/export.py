"""Exports a million answers in each format, while simulated people go on answering.

The study is one real participant's 100 answers, copied 10,000 times into the archive.
"""

import argparse
import asyncio
import json
import time
from pathlib import Path

import aiohttp
import numpy as np
import uvloop
from load import Crowd
from stack import Stack


async def fill(stack, crowd, count):
    body = {
        "name": "Large",
        "model": "faces",
        "mode": "viewed",
        "answers": 100,
        "participants": count,
    }
    study = (await crowd.send("POST", "/v1/studies", json=body))["id"]
    view = await crowd.send("POST", f"/v1/studies/{study}/join", json={"consent": True})
    await crowd.search(view, 0, np.inf, 100)
    while not stack.redis.exists(f"pbig:record:archived:{view['id']}"):
        await asyncio.sleep(0.2)
    folder = Path(stack.home, "artifacts", "sessions", view["id"][:2])
    log, record = (
        folder / f"{view['id']}.jsonl.gz",
        stack.redis.get(f"pbig:record:participant:{view['id']}"),
    )
    pipeline = stack.redis.pipeline(transaction=False)
    for id in (f"{folder.name}{i:022}" for i in range(count - 1)):
        (folder / f"{id}.jsonl.gz").hardlink_to(log)
        pipeline.copy(f"pbig:record:archived:{view['id']}", f"pbig:record:archived:{id}")
        pipeline.set(f"pbig:record:participant:{id}", json.dumps(json.loads(record) | {"id": id}))
        pipeline.zadd(f"pbig:index:participants:{study}", {id: 0})
    pipeline.execute()
    return study


async def measure(stack, given):
    async with aiohttp.ClientSession(stack.url, headers=stack.operator) as http:
        study = await fill(stack, Crowd(http), given.participants)
        for format in given.formats:
            crowd, sizes, length, lines = Crowd(http), [], 0, 0
            views = [await crowd.join(np.inf) for _ in range(given.people)]
            people = [asyncio.create_task(crowd.search(view, 3, np.inf, 10**6)) for view in views]
            began = time.perf_counter()
            async with http.get(f"/v1/studies/{study}/export?format={format}") as reply:
                async for chunk in reply.content.iter_any():
                    length, lines = length + len(chunk), lines + chunk.count(b"\n")
                    if time.perf_counter() - began > len(sizes):
                        sizes.append(stack.processes["orchestrator"].memory_info().rss >> 20)
            seconds = time.perf_counter() - began
            for person in people:
                person.cancel()
            rows = "" if format == "parquet" else f", {lines} lines"
            print(f"{format}: {seconds:.0f} s, {length / 1e6:.0f} MB{rows}")
            print(
                f"  orchestrator MB by quarter: {sizes[:: len(sizes) // 4 or 1]}, most {max(sizes)}"
            )
            wait = 1000 * np.percentile(crowd.waits, 95)
            print(f"  {len(crowd.waits)} answers, p95 {wait:.0f} ms; errors: {dict(crowd.errors)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--participants", type=int, default=10_000)
    parser.add_argument("--people", type=int, default=20)
    parser.add_argument("--formats", nargs="+", default=["csv", "jsonl", "parquet"])
    with Stack() as stack:
        uvloop.run(measure(stack, parser.parse_args()))


if __name__ == "__main__":
    main()
