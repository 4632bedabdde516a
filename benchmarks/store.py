"""The store alone at the rate of 10,000 people, on Redis and Valkey, with and without a replica.

The entries are those of one real search on the page's default screen. Each answer makes the calls
that an orchestrator's does, through `RedisStore`: a read of the log's end, and two conditional
commits. Answers arrive at random, whether or not earlier ones have ended.
"""

import argparse
import asyncio
import gc
import random
import shutil
import subprocess
import time
from collections import deque
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil
import redis
import uvloop
from stack import Stack, free_port, running

from pbig.client import Client
from pbig.store import interface as op
from pbig.store.redis import RedisStore
from pbig_orchestrator.repositories import session_keys

ANSWERS_BEFORE = 30  # In each log at the start.
AT_ONCE = 1000  # Answers under way while the highest rate is measured.
SYNCED, NO_FILE = ("--appendonly", "yes", "--appendfsync", "always"), ("--appendonly", "no")
SET_UPS = {
    "Redis, synced": ("redis-server", SYNCED, 0),
    "Redis, synced, and a replica": ("redis-server", SYNCED, 1),
    "Redis, a replica and no file": ("redis-server", NO_FILE, 1),
    "Valkey, synced": ("valkey-server", SYNCED, 0),
}


def real_log():
    """A session's entries: `created`, `shown`, and then `answered` and `shown` in turn."""
    with Stack() as stack, Client(stack.url) as pbig:
        session = pbig.start("faces", choices=4, parts=True)
        for number in range(ANSWERS_BEFORE):
            session.answer(number % 4)
        (key,) = stack.redis.keys(f"pbig:log:{session_keys.log('*')}")
        return stack.redis.lrange(key, 0, -1)


def wait_until(condition):
    for _ in range(600):
        with suppress(redis.ConnectionError):
            if condition():
                return
        time.sleep(0.05)
    raise TimeoutError("a server didn't start")


class Server:
    def __init__(self, stack, program, *options):
        # Not in the usual temporary folder, which may be memory, where a sync costs nothing.
        folder = stack.enter_context(TemporaryDirectory(dir=".", prefix=".benchmark-"))
        self.port = free_port()
        command = [program, "--bind", "127.0.0.1", "--port", self.port, "--dir", folder, *options]
        command += ["--save", "", "--auto-aof-rewrite-percentage", 0]
        command += ["--repl-diskless-sync-delay", 0]
        self.process = stack.enter_context(running(command, stdout=subprocess.DEVNULL))
        stack.callback(self.process.kill)
        self.client = redis.Redis("127.0.0.1", self.port, socket_timeout=60)
        wait_until(self.client.ping)

    def wait_for_replica(self):
        wait_until(lambda: self.client.pipeline(False).incr("a").wait(1, 100).execute()[1])


class Crowd:
    """People who take turns to answer, each through one orchestrator's store."""

    def __init__(self, stores, log, people):
        self.log, self.waits = log, []
        self.idle = deque(
            (stores[number % len(stores)], session_keys.log(random.randbytes(12).hex()), len(log))
            for number in range(people)
        )

    async def begin(self):
        people = list(self.idle)
        for start in range(0, len(people), 100):
            await asyncio.gather(
                *(
                    store.commit([op.Append(key, entry) for entry in self.log])
                    for store, key, _ in people[start : start + 100]
                )
            )

    async def answer(self, person, due):
        store, key, length = person
        at = 2 + 2 * random.randrange(ANSWERS_BEFORE)
        assert len(await store.read_log(key, length - 1)) == 1
        for entry in self.log[at : at + 2]:
            assert await store.commit([op.Append(key, entry)], [op.LogLength(key, length)])
            length += 1
        self.waits.append(time.perf_counter() - due)
        self.idle.append((store, key, length))

    async def at_rate(self, rate, goes_on):
        due = time.perf_counter()
        async with asyncio.TaskGroup() as answers:
            while goes_on():
                while due <= time.perf_counter() and self.idle:
                    answers.create_task(self.answer(self.idle.popleft(), due))
                    due += random.expovariate(rate)
                await asyncio.sleep(0.001)

    async def flat_out(self, goes_on):
        async def keep_answering():
            while goes_on():
                await self.answer(self.idle.popleft(), time.perf_counter())

        await asyncio.gather(*(keep_answering() for _ in range(min(AT_ONCE, len(self.idle)))))


def lasting(seconds):
    end = time.perf_counter() + seconds
    return lambda: time.perf_counter() < end


async def measure(name, crowd, server, load):
    """Prints a row for `load`, and gives the bytes that an answer added to memory and the file."""

    def readings():
        info = server.client.info()
        cpu = [sum(process.cpu_times()[:2]) for process in (server.process, psutil.Process())]
        return np.array(
            [time.perf_counter(), *cpu, info["used_memory"], info.get("aof_current_size", 0)]
        )

    crowd.waits, before = [], readings()
    await load
    seconds, cpu, own_cpu, *sizes = readings() - before
    count, waits = len(crowd.waits), 1000 * np.percentile(crowd.waits, [50, 95, 99, 100])
    print(
        f"| {name} | {count / seconds:,.0f} | {' | '.join(f'{wait:.1f}' for wait in waits)} "
        f"| {cpu / seconds:.0%} | {1e6 * cpu / count:.0f} µs | {own_cpu / seconds:.0%} |",
        flush=True,
    )
    return np.array(sizes) / count


async def run(name, server, replicas, log, options):
    """Prints a set-up's rows, and gives its row for the table of sizes."""
    url = f"redis://127.0.0.1:{server.port}"
    stores = [await RedisStore.open(url, replicas=replicas) for _ in range(options.orchestrators)]
    crowd = Crowd(stores, log, options.people)
    await crowd.begin()
    held, rate = server.client.info()["used_memory"], options.people / options.think
    gc.freeze()
    steady = crowd.at_rate(rate, lasting(options.seconds))
    memory, file = await measure(f"{name} | Steady", crowd, server, steady)
    rewrite = ""
    if file:
        rewriting = asyncio.create_task(rewrite_file(server))
        during = crowd.at_rate(rate, lambda: not rewriting.done())
        await measure(f"{name} | Rewriting its file", crowd, server, during)
        rewrite = await rewriting
    await measure(f"{name} | Flat out", crowd, server, crowd.flat_out(lasting(options.seconds / 3)))
    for store in stores:
        await store.close()
    return f"| {name} | {held / 1e6:.0f} MB | {memory:,.0f} B | {file:,.0f} B | {rewrite} |"


async def rewrite_file(server):
    """Takes a second longer than the rewrite, to cover the removal of the old file."""
    began = time.perf_counter()
    await asyncio.to_thread(server.client.bgrewriteaof)
    while (info := await asyncio.to_thread(server.client.info))["aof_rewrite_in_progress"]:
        await asyncio.sleep(0.1)
    assert info["aof_last_bgrewrite_status"] == "ok"
    seconds = time.perf_counter() - began
    await asyncio.sleep(1)
    return f"{seconds:.1f} s, and {info['aof_last_cow_size'] / 1e6:.0f} MB more memory"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=10_000)
    parser.add_argument("--think", type=float, default=3, help="seconds between one's answers")
    parser.add_argument("--orchestrators", type=int, default=24)
    parser.add_argument("--seconds", type=float, default=12)
    parser.add_argument("--only", choices=SET_UPS, action="append")
    options = parser.parse_args()
    log, sizes = real_log(), []
    print(f"An answer adds {sum(map(len, log[2:])) / ANSWERS_BEFORE:,.0f} bytes of entries.\n")
    print(
        "| Set-up | Load | Answers a second | p50, ms | p95 | p99 | Longest | The server's core "
        "| Its CPU for an answer | The clients' core |"
    )
    print("| --- " * 10 + "|")
    tools = Path(__file__).parents[1] / "build" / "tools" / "bin"
    for name in options.only or SET_UPS:
        program, storage, replicas = SET_UPS[name]
        if not (path := shutil.which(program) or shutil.which(program, path=tools)):
            print(f"| {name} | {program} isn't installed |")
            continue
        with ExitStack() as stack:
            server = Server(stack, path, *storage)
            if replicas:
                Server(stack, path, *storage, "--replicaof", "127.0.0.1", server.port)
                server.wait_for_replica()
            sizes.append(uvloop.run(run(name, server, replicas, log, options)))
    print(
        f"\n| Set-up | Memory with {ANSWERS_BEFORE} answers in each log | Memory for an answer "
        "| File for an answer | A rewrite |"
    )
    print("| --- " * 5 + "|", *sizes, sep="\n")


if __name__ == "__main__":
    main()
