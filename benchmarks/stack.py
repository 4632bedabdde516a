"""A private pbig on loopback, with a Redis that syncs every write, for the speed benchmarks."""

import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import redis
from release import released_environment

from pbig.runtime.admin_key import read_admin_key


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def running(command, **options):
    process = psutil.Popen(list(map(str, command)), **options)
    try:
        yield process
    finally:
        process.terminate()
        process.wait()


def pbig(home, *arguments, release=False, **options):
    """Runs the `pbig` command of this checkout, or of the last release."""
    environment = {k: v for k, v in os.environ.items() if not k.startswith("PBIG_")}
    environment |= {"PBIG_HOME": home, "PBIG_LOG_LEVEL": "warning"}
    # A simulated person who takes no time to think is quicker than a session's limits allow.
    environment |= {f"PBIG_{name}_PER_MINUTE": "12000" for name in ("CALLS", "IMAGES")}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed pbig has its bytecode.
    environment |= released_environment() if release else {}
    return running([sys.executable, "-m", "pbig_cli", *arguments], env=environment, **options)


class Stack(ExitStack):
    def __init__(self, release=False):
        super().__init__()
        self.release = release

    def __enter__(self):
        super().__enter__()
        # Not in the usual temporary folder, which may be memory, where a sync costs nothing.
        self.home = home = self.enter_context(TemporaryDirectory(dir=".", prefix=".benchmark-"))
        port, redis_port = free_port(), free_port()
        durable = ["--appendonly", "yes", "--appendfsync", "always", "--save", "", "--dir", home]
        command = ["redis-server", "--bind", "127.0.0.1", "--port", redis_port, *durable]
        server = self.enter_context(running(command, stdout=subprocess.DEVNULL))
        self.url, redis_url = f"http://127.0.0.1:{port}", f"redis://127.0.0.1:{redis_port}"
        self.redis = redis.Redis.from_url(redis_url, socket_timeout=60)
        time.sleep(0.5)

        began = time.perf_counter()
        arguments = ["up", "--no-browser", "--port", port, "--redis", redis_url]
        up = self.enter_context(
            pbig(home, *arguments, release=self.release, stdout=subprocess.PIPE)
        )
        if b"ready" not in up.stdout.readline():
            self.close()
            sys.exit("pbig up didn't start")
        self.operator = {"Authorization": f"Bearer {read_admin_key(Path(home))}"}
        self.ready_seconds = time.perf_counter() - began
        self.processes = {child.cmdline()[-2]: child for child in up.children()}
        self.processes |= {"redis": server, "load": psutil.Process()}
        return self

    def cpu_seconds(self):
        return {name: sum(process.cpu_times()[:2]) for name, process in self.processes.items()}

    def megabytes(self):
        return {name: process.memory_info().rss >> 20 for name, process in self.processes.items()}
