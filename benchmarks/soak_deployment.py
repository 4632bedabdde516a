"""Two replicas of each service, and three Redis servers under three Sentinels, on loopback."""

import asyncio
import json
import multiprocessing
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from itertools import islice
from pathlib import Path

import aiohttp
import psutil
from redis.asyncio import Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import RedisError

SERVICES = ("generator", "reward", "orchestrator", "worker")
TINY_MODEL, CHEAP_STRATEGY = "tiny", "hill-climbing"
PRIMARY = "pbig"  # The Sentinels' name for it.
_PORTS = range(31_000, 32_768)  # Below those that Linux gives to outgoing connections.
_REDIS = 'appendonly yes\nappendfsync always\nsave ""\nrepl-diskless-sync-delay 0\n'
_SENTINEL = f"""sentinel monitor {PRIMARY} 127.0.0.1 {{port}} 2
sentinel down-after-milliseconds {PRIMARY} 2000
sentinel failover-timeout {PRIMARY} 10000
"""


class StuckError(Exception):
    """The deployment didn't recover, so the run can't go on."""


async def until(condition, what, seconds=300):
    deadline = time.monotonic() + seconds
    while True:
        with suppress(aiohttp.ClientError, RedisError, TimeoutError):
            if result := await condition():
                return result
        if time.monotonic() > deadline:
            raise StuckError(f"gave up after {seconds} s of waiting for {what}")
        await asyncio.sleep(0.2)


class Process:
    def __init__(self, name, command, folder, ledger, environment=None):
        self.name, self.kind, self.log = name, name.split("-")[0], folder / f"{name}.log"
        self._command, self._folder, self._environment = command, folder, environment
        self._ledger, self.running, self.ready = ledger, None, False

    async def start(self):
        self._folder.mkdir(exist_ok=True)
        with self.log.open("a") as log:
            self.running = psutil.Popen(
                # The kernel kills it when this process ends, however that happens.
                ["setpriv", "--pdeathsig", "KILL", *map(str, self._command)],
                env=self._environment,
                cwd=self._folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                process_group=0,
            )
        self._charged = 0

        async def started():
            self.require_alive()
            return await self._answers()

        await until(started, f"{self.name} to start")
        self.charge()
        self.ready = True

    def require_alive(self):
        if (status := self.running.poll()) is not None:
            raise StuckError(f"{self.name} ended by itself with status {status}: see {self.log}")

    def charge(self):
        """Adds the CPU time that it has used since the last call to the ledger."""
        used = sum(self.running.cpu_times()[:4])
        self._ledger.count("cpu", self.kind if self.ready else "starts", used - self._charged)
        self._charged = used

    def kill(self):
        if self.running and self.running.poll() is None:
            self.charge()
            os.killpg(
                self.running.pid, signal.SIGKILL
            )  # With any child, as when its machine fails.
            self.running.wait()
        self.ready = False


class Service(Process):
    def __init__(self, name, port, metrics_port, folder, ledger, environment):
        kind, self.address = name.split("-")[0], f"127.0.0.1:{port}"
        command = [sys.executable, "-m", "pbig_cli", "serve", kind]
        command += ["--metrics-port", metrics_port, *["--port", port] * (kind != "worker")]
        super().__init__(name, command, folder, ledger, environment)
        self._probe = f"http://127.0.0.1:{port if kind == 'orchestrator' else metrics_port}/readyz"

    async def _answers(self):
        async with aiohttp.request("GET", self._probe) as reply:
            return reply.ok


class RedisServer(Process):
    def __init__(self, name, port, settings, folder, ledger):
        (folder := folder / name).mkdir(exist_ok=True)
        # A failover rewrites this file, and a restart must find it so.
        if not (config := folder / "redis.conf").exists():
            config.write_text(f"bind 127.0.0.1\nport {port}\n{settings}")
        command = ["redis-server", config, *["--sentinel"] * name.startswith("sentinel")]
        super().__init__(name, command, folder, ledger)
        self.port = port
        self.client = Redis(host="127.0.0.1", port=port, retry=Retry(NoBackoff(), 1))

    async def _answers(self):
        return await self.client.ping()


class Deployment:
    def __init__(self, folder, ledger):
        self.key, ports = secrets.token_hex(16), iter(_ports(folder))
        self.redis, self.sentinels, first = [], [], None
        for number in (1, 2, 3):
            settings = _REDIS + (f"replicaof 127.0.0.1 {first}\n" if first else "")
            self.redis.append(RedisServer(f"redis-{number}", next(ports), settings, folder, ledger))
            settings = _SENTINEL.format(port=(first := self.redis[0].port))
            self.sentinels.append(
                RedisServer(f"sentinel-{number}", next(ports), settings, folder, ledger)
            )
        hosts = ",".join(f"127.0.0.1:{sentinel.port}" for sentinel in self.sentinels)
        environment = {k: v for k, v in os.environ.items() if not k.startswith("PBIG_")} | {
            "PYTHONPATH": os.pathsep.join(
                filter(None, [str(_install_strategy(folder)), os.environ.get("PYTHONPATH")])
            ),
            "PBIG_HOME": str(folder / "home"),
            "PBIG_REDIS_URL": f"redis+sentinel://{hosts}/{PRIMARY}/0",
            "PBIG_ADMIN_KEY": self.key,
            "PBIG_DEVICE": "cpu",
            "PBIG_LOG_LEVEL": "warning",
            # People who take no time to think are an overload, which would keep newcomers out.
            "PBIG_MAX_LOAD": "10000",
        }
        self.services = {}
        for kind in SERVICES:
            # A worker's log says when it has a job.
            own = environment | {"PBIG_LOG_LEVEL": "info"} if kind == "worker" else environment
            self.services[kind] = pair = [
                Service(f"{kind}-{number}", next(ports), next(ports), folder / "logs", ledger, own)
                for number in (1, 2)
            ]
            if kind in ("generator", "reward"):
                addresses = ",".join(service.address for service in pair)
                environment = environment | {f"PBIG_{kind.upper()}_TARGET": f"ipv4:{addresses}"}
        self.processes = [*(s for pair in self.services.values() for s in pair), *self.redis]
        self.processes += self.sentinels

    async def start(self):
        for servers in (self.redis, self.sentinels):
            await asyncio.gather(*(server.start() for server in servers))
        await self.settled()
        await asyncio.gather(*(s.start() for pair in self.services.values() for s in pair))

    def kill(self):
        for process in self.processes:
            process.kill()

    async def primary(self):
        """The server that all Sentinels name, or None while they differ."""
        named = {(await s.client.sentinel_master(PRIMARY))["port"] for s in self.sentinels}
        return next((server for server in self.redis if named == {server.port}), None)

    async def settled(self):
        """Waits until Redis could survive another fault, and returns its primary."""

        async def whole():
            if not (primary := await self.primary()):
                return None
            for sentinel in self.sentinels:
                seen = await sentinel.client.sentinel_slaves(PRIMARY)
                seen = [
                    r for r in seen if r["flags"] == "slave" and r["master-link-status"] == "ok"
                ]
                peers = (await sentinel.client.sentinel_master(PRIMARY))["num-other-sentinels"]
                if (len(seen), peers) != (2, 2):
                    return None
            info = await primary.client.info("replication")
            online = [info.get(f"slave{n}", {}).get("state") for n in (0, 1)] == ["online"] * 2
            return online and primary

        return await until(whole, "a primary with two replicas")


def add_tiny_model(folder):
    """In a process of its own, so that the one that plays the people never loads torch."""
    if not (added := folder / "tiny" / "added").exists():
        (child := multiprocessing.Process(target=_add_tiny_model, args=(folder,))).start()
        child.join()
        if child.exitcode:
            sys.exit("the tiny model couldn't be added")
        added.touch()


def _add_tiny_model(folder):
    from pbig.models.catalog import Catalog
    from pbig.models.folder import read_folder
    from pbig.models.manifest import Manifest
    from pbig.models.weights import build, write_folder
    from pbig.runtime.settings import Settings

    architecture, path = {"kind": "dcgan", "generator_channels": (4, 3)}, folder / "tiny"
    manifest = Manifest(name=TINY_MODEL, architecture=architecture, noise_dim=8, image_size=8)
    write_folder(path, manifest, build(manifest, path), "Random weights.")
    for name in [name for name in os.environ if name.startswith("PBIG_")]:
        del os.environ[name]
    Catalog(Settings(home=folder / "home")).add(TINY_MODEL, read_folder(path))


def _install_strategy(folder):
    """The example strategy as an installed package, in a folder for the services' path."""
    (info := folder / "site" / "hill_climbing-1.0.dist-info").mkdir(parents=True, exist_ok=True)
    shutil.copy(Path(__file__).parents[1] / "examples" / "hill_climbing.py", info.parent)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: hill-climbing\nVersion: 1.0\n")
    entry = f"[pbig.strategies]\n{CHEAP_STRATEGY} = hill_climbing:SPEC\n"
    (info / "entry_points.txt").write_text(entry)
    return info.parent


def _ports(folder):
    """A folder keeps its ports, since Redis and the Sentinels have stored them."""
    if not (file := folder / "ports.json").exists():
        file.write_text(json.dumps(list(islice(filter(_is_free, _PORTS), 6 + 4 * len(SERVICES)))))
    ports = json.loads(file.read_text())
    if taken := [port for port in ports if not _is_free(port)]:
        sys.exit(f"port {taken[0]} is in use: is another run still going?")
    return ports


def _is_free(port):
    with suppress(OSError), socket.create_server(("127.0.0.1", port)):
        return True
    return False
