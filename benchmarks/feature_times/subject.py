"""One version of pbig with a home of its own, and the clock that times it."""

import statistics
import subprocess
import time
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import httpx
import psutil
from stack import Stack, pbig


class Row(NamedTuple):
    feature: str
    through: str
    input: str
    seconds: float


def cpu_seconds():
    """Of this process and all below it, whether they still run or not."""
    total, own = 0, psutil.Process()
    for process in (own, *own.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


class Subject(ExitStack):
    def __init__(self, released, cpu):
        super().__init__()
        self.released, self.clock = released, cpu_seconds if cpu else time.perf_counter
        self.folder = Path(self.enter_context(TemporaryDirectory(dir=".", prefix=".benchmark-")))
        self.home = str(self.folder / "home")

    @cached_property
    def stack(self):
        """The servers. Commands use their home from here on."""
        stack = self.enter_context(Stack(release=self.released))
        self.home = stack.home
        return stack

    @cached_property
    def http(self):
        client = httpx.Client(base_url=self.stack.url, headers=self.stack.operator, timeout=300)
        client.event_hooks["response"] = [httpx.Response.raise_for_status]
        return self.enter_context(client)

    def start(self, *arguments, **options):
        return pbig(self.home, *arguments, release=self.released, **options)

    def run(self, *arguments):
        pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
        # The process has ended by the time that `start` comes to stop it.
        with suppress(psutil.NoSuchProcess), self.start(*arguments, **pipes) as process:
            errors = process.communicate()[1]
        if process.returncode:
            raise SystemExit(f"pbig {arguments[0]} failed: {errors.decode()}")

    def time(self, action, *arguments, repeats=1, prepare=lambda: None):
        """The median seconds. `prepare` runs before each repeat, and isn't counted."""
        seconds = []
        for _ in range(repeats):
            prepare()
            began = self.clock()
            action(*arguments)
            seconds.append(self.clock() - began)
        return statistics.median(seconds)

    def time_command(self, *arguments, repeats=1):
        return self.time(self.run, *arguments, repeats=repeats)
