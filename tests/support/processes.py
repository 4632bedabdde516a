"""Starts the product's processes and Redis on loopback, and stops them again."""

import os
import shutil
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile

import httpx
import psutil
import redis

from tests.support.launching import FORKED, PBIG, forked_services, launch

CHECKOUT = Path(__file__).parents[2]
KEY = "a-key-for-these-tests"
_WORKER = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:])
_ports = iter(range(20_000 + 1000 * _WORKER, 21_000 + 1000 * _WORKER))


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def operator(url=""):
    """A client that sends the admin key, unless a request brings another token."""
    return httpx.Client(base_url=url, headers=bearer(KEY), timeout=60)


def free_port():
    """It is below the ports that the system hands out, so nothing takes it before it is used."""
    for port in _ports:
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise AssertionError("no port is left")


def eventually(condition, seconds=20):
    """Polls until `condition()` is true. A refused connection counts as not yet."""
    deadline = time.monotonic() + seconds
    pause = 0.005
    while True:
        with suppress(httpx.TransportError, redis.ConnectionError):
            if result := condition():
                return result
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(pause := min(2 * pause, 0.05))


def within_one_minute(seconds):
    """Rates are counted by the clock's minute. This waits for the next, if too little is left."""
    if (left := 60 - time.time() % 60) < seconds:
        time.sleep(left)


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def environment(**settings):
    settings = {"admin_key": KEY} | settings
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("PBIG_")}
    return inherited | {f"PBIG_{name.upper()}": str(value) for name, value in settings.items()}


def run_pbig(home, *arguments, program=FORKED, **settings):
    command = [*program, *map(str, arguments)]
    with TemporaryFile("w+") as stdout, TemporaryFile("w+") as stderr:
        process = launch(command, environment(home=home, **settings), home, stdout, stderr)
        try:
            status = process.wait(300)
        finally:
            process.kill()
        stdout.seek(0)
        stderr.seek(0)
        return subprocess.CompletedProcess(command, status, stdout.read(), stderr.read())


class Process:
    def __init__(self, command, folder, name, **settings):
        folder.mkdir(parents=True, exist_ok=True)
        self._command, self.folder = list(map(str, command)), folder
        self._environment = environment(home=folder, **settings)
        self._log = folder / f"{name}.log"
        self.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        with self._log.open("a") as log:
            self.popen = launch(self._command, self._environment, self.folder, log, log)
        return self

    @property
    def output(self):
        return self._log.read_text()

    @property
    def children(self):
        return psutil.Process(self.popen.pid).children(recursive=True)

    def wait_until(self, condition):
        def alive_and_true():
            assert self.popen.poll() is None, self.output
            return condition()

        eventually(alive_and_true, 120)  # Starting can mean reading torch from a cold disk.
        return self

    @contextmanager
    def frozen(self):
        self.popen.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.popen.send_signal(signal.SIGCONT)

    def kill(self):
        self.popen.kill()
        self.popen.wait()

    def stop(self):
        self.popen.terminate()
        try:
            return self.popen.wait(30)
        finally:
            self.kill()


class Redis(Process):
    def __init__(self, folder, *options, password=None):
        assert shutil.which("redis-server"), "the tests need redis-server: run `make test`"
        self.port = port = free_port()
        options += ("--requirepass", password) if password else ()
        self.url = f"redis://127.0.0.1:{port}/0"
        self.client = redis.Redis.from_url(self.url, password=password)
        durable = ("--appendonly", "yes", "--appendfsync", "always", "--save", "")
        command = ("redis-server", "--bind", "127.0.0.1", "--port", port, *durable, *options)
        super().__init__(command, folder, "redis")

    def __exit__(self, *_):
        self.kill()  # A new replica ignores SIGTERM while it writes its first append-only file.

    def start(self):
        return super().start().wait_until(self.client.ping)


class Service(Process):
    """One `pbig serve`."""

    def __init__(self, name, folder, program=FORKED, **settings):
        port, self._metrics_port = settings.get("port") or free_port(), free_port()
        self.target, self.url = f"127.0.0.1:{port}", f"http://127.0.0.1:{port}"
        settings.setdefault("local", "admin_key" not in settings)  # As under `pbig up`.
        settings |= {"port": port, "metrics_port": self._metrics_port}
        super().__init__([*program, "serve", name], folder, f"{name}-{port}", **settings)

    def start(self):
        self._starts = getattr(self, "_starts", 0) + 1
        return super().start()

    def ready(self):
        return self.wait_until(lambda: self.output.count('"event": "serving"') >= self._starts)

    def metrics(self):
        return httpx.get(f"http://127.0.0.1:{self._metrics_port}/metrics").text

    def metric(self, series):
        lines = self.metrics().splitlines()
        return sum(float(line.split()[-1]) for line in lines if line.startswith(series))


class Up(Process):
    """One `pbig up`. With `program=FORKED` it starts sooner, and fork servers make its services."""

    def __init__(self, folder, *options, program=PBIG, **settings):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        command = [*program, "up", "--no-browser", "--port", self.port, *options]
        super().__init__(command, folder, "up", **settings)

    def ready(self):
        return self.wait_until(
            lambda: "is ready" in self.output and httpx.get(f"{self.url}/readyz").is_success
        )

    @property
    def children(self):
        return super().children + [process for _, process in forked_services(self.folder)]

    def child(self, service):
        named = [c for c in super().children if not is_gone(c) and service in c.cmdline()]
        (child,) = named + [c for name, c in forked_services(self.folder) if name == service]
        return child
