"""Simulated answers through two replicas of everything, under kills and failovers. Linux only.

    python benchmarks/soak.py FOLDER --answers 1000000 --minutes 60

It starts its own pbig on loopback, with a Redis primary and two replicas that sync every write,
under three Sentinels. Most sessions use a tiny model and the example strategy, so that the time
goes into HTTP, gRPC and the store. At the end it reads every session back, compares it with its own
ledger, and writes report.md and memory.png in the folder. It exits with 1 if anything is amiss.

Ctrl-C, `kill` or `kill -9` stops it and all its processes. The same command goes on from there.
"""

import argparse
import asyncio
import itertools
import sys
import time
from pathlib import Path

import aiohttp
import uvloop
from soak_audit import FINDINGS, audit_jobs, audit_sessions
from soak_deployment import Deployment, StuckError, add_tiny_model
from soak_faults import FAULTS, Faults
from soak_ledger import Ledger
from soak_people import Api, People
from soak_report import listed, logged_errors, memory, plot_memory, summary

SAMPLE_SECONDS, SAMPLES_BETWEEN_LINES = 5, 6


class Load:
    """The people, the faults and the measurements, until there are enough answers or minutes."""

    def __init__(self, deployment, api, ledger, given):
        self._deployment, self._api, self._ledger, self._given = deployment, api, ledger, given
        self._sampled_at, self._own_cpu = time.monotonic(), time.process_time()
        self._deadline = self._sampled_at + 60 * given.minutes
        self._over = asyncio.Event()

    async def run(self):
        people = People(self._api, self._ledger, self._given.faces, self._is_over)
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._cause_faults())
            tasks.create_task(self._watch())
            for _ in range(self._given.people):
                tasks.create_task(people.person())

    def _is_over(self):
        if self._ledger.answers >= self._given.answers or time.monotonic() >= self._deadline:
            self._over.set()
        return self._over.is_set()

    async def _goes_on_after(self, seconds):
        try:
            await asyncio.wait_for(self._over.wait(), seconds)
        except TimeoutError:
            return True
        return False

    async def _cause_faults(self):
        faults, kinds = Faults(self._deployment, self._api, self._ledger), self._given.faults
        while kinds and await self._goes_on_after(self._given.pause):
            await faults.cause(kinds[sum(self._ledger.tally("faults").values()) % len(kinds)])

    async def _watch(self):
        ledger, answers = self._ledger, self._ledger.answers
        for number in itertools.count(1):
            goes_on = await self._goes_on_after(SAMPLE_SECONDS)
            seconds = self._sample()
            if not goes_on:
                return
            if number % SAMPLES_BETWEEN_LINES == 0:
                rate = (ledger.answers - answers) / (SAMPLE_SECONDS * SAMPLES_BETWEEN_LINES)
                answers, faults = ledger.answers, sum(ledger.tally("faults").values())
                print(
                    f"{seconds / 60:.1f} min: {answers:,} answers, {rate:.0f} a second; "
                    f"{faults} faults; failed requests: {listed(ledger.tally('errors'))}",
                    flush=True,
                )

    def _sample(self):
        """Returns the seconds under load so far, those of earlier runs included."""
        now, own_cpu = time.monotonic(), time.process_time()
        self._ledger.count("run", "seconds", now - self._sampled_at)
        self._ledger.count("cpu", "people", own_cpu - self._own_cpu)
        self._sampled_at, self._own_cpu = now, own_cpu
        seconds = self._ledger.tally("run")["seconds"]
        for process in self._deployment.processes:
            if process.ready:
                process.require_alive()
                process.charge()
                megabytes = process.running.memory_info().rss / 2**20
                self._ledger.sample(seconds, process.name, process.running.pid, megabytes)
        return seconds


async def soak(folder, ledger, given):
    deployment = Deployment(folder, ledger)
    try:
        await deployment.start()
        ledger.count("run", "starts")
        print(f"Ready, with {ledger.answers:,} answers so far.", flush=True)
        async with aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            timeout=aiohttp.ClientTimeout(20),  # The page's.
            cookie_jar=aiohttp.DummyCookieJar(),
        ) as http:
            api = Api(http, deployment, ledger)
            if given.minutes and ledger.answers < given.answers:
                await Load(deployment, api, ledger, given).run()
            print("Reading every session back.", flush=True)
            await deployment.settled()
            found, jobs = await audit_sessions(api, ledger), await audit_jobs(api, ledger)
            for process in deployment.processes:
                process.require_alive()
            return found, *jobs
    finally:
        deployment.kill()


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("folder", type=Path, help="on a real disk; a million answers take under 1 GB")
    add("--answers", type=int, default=1_000_000, help="in all, with those of earlier runs")
    add("--minutes", type=float, default=60, help="of load in this run; 0 only audits")
    add("--people", type=int, default=128)
    add("--faces", type=float, default=0.02, help="the share of sessions with the page's defaults")
    add("--pause", type=float, default=15, help="seconds from a recovery to the next fault")
    add("--faults", nargs="*", choices=FAULTS, default=FAULTS, help="in turn")
    given = parser.parse_args()

    (folder := given.folder.resolve()).mkdir(parents=True, exist_ok=True)
    add_tiny_model(folder)
    ledger = Ledger(folder / "ledger.sqlite3")
    try:
        found, jobs, taken_over = uvloop.run(soak(folder, ledger, given))
    except* StuckError as stuck:
        sys.exit(f"Stuck after {ledger.answers:,} answers: {stuck.exceptions[0]}")
    except* KeyboardInterrupt:
        sys.exit(f"Stopped after {ledger.answers:,} answers. The same command goes on from there.")
    logged = logged_errors(folder / "logs")
    report = f"{summary(ledger, found, jobs, taken_over, logged)}\n\n{memory(ledger)}\n"
    (folder / "report.md").write_text(report)
    print(f"\n{report}")
    plot_memory(ledger, folder / "memory.png")
    failed = set(jobs) - {"succeeded"} or ledger.sessions("refused")
    sys.exit(1 if failed or any(found[finding] for finding in FINDINGS) else 0)


if __name__ == "__main__":
    main()
