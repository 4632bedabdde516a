"""`pbig up`: the whole product on this machine."""

import asyncio
import os
import secrets
import signal
import socket
import sys
import threading
import time
import webbrowser
from contextlib import ExitStack
from datetime import datetime
from typing import Annotated, Any

import psutil
import typer

from pbig.errors import PbigError, UnavailableError
from pbig.runtime.memory import MIB, container_limit, memory_limit
from pbig.runtime.network import listen
from pbig.runtime.settings import load_settings
from pbig.store.connect import open_store
from pbig_cli.running import announcing_generator
from pbig_cli.server import Server
from pbig_cli.supervisor import Supervisor
from pbig_orchestrator.settings import OrchestratorSettings

_LOOPBACK = "127.0.0.1"
_START_SECONDS = 180
_OTHERS_MEGABYTES = 1024  # What the other services take of a container.


def up(
    port: Annotated[int | None, typer.Option(help="The page's port.  [default: 7244]")] = None,
    browser: Annotated[bool, typer.Option(help="Open the page.")] = True,
    redis: Annotated[
        str | None, typer.Option(metavar="URL", help="Keep sessions in this Redis, not in SQLite.")
    ] = None,
    share: Annotated[
        bool, typer.Option("--share", help="Also listen on the local network, for guests.")
    ] = False,
    share_hours: Annotated[
        float, typer.Option(min=0.001, max=720, help="How long the guest link starts sessions.")
    ] = 12,
) -> None:
    """Start everything, and open the page. Ctrl-C stops it."""
    settings = load_settings(OrchestratorSettings, host=_LOOPBACK, port=port, redis_url=redis)
    host = "0.0.0.0" if share else _LOOPBACK
    listen(host, settings.port).close()
    asyncio.run(_check_store(settings))
    admin_key = settings.operator_key()
    url = f"http://{_LOOPBACK}:{settings.port}"
    # It stands in for the admin key until this run ends, so that the key itself is never printed.
    server, console_key = Server(url), secrets.token_urlsafe(24)

    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())
    with Supervisor() as supervisor, ExitStack() as stack:
        keys = {"admin_key": admin_key, "console_key": console_key}
        generator = _start_services(supervisor, settings, host, **keys)
        stack.enter_context(announcing_generator(settings.home, generator))
        deadline = time.monotonic() + _START_SECONDS
        while cause := _why_not_ready(server):
            supervisor.require_alive()
            if time.monotonic() > deadline:
                raise PbigError(f"the services weren't ready within {_START_SECONDS} s: {cause}")
            if stopping.wait(0.1):
                return
        if share:
            _print_guest_link(server, settings.port, share_hours)
        where = "Redis" if settings.redis_url else settings.home
        print(
            f"pbig is ready at {url}\n"
            f"Your console, for you alone: {url}/console#key={console_key}\n"
            f"Sessions are kept in {where}. Ctrl-C stops it.",
            flush=True,
        )
        if browser and _has_screen():
            threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
        while not stopping.wait(0.2):
            supervisor.restart_dead()


async def _check_store(settings: OrchestratorSettings) -> None:
    """Refuses an unusable store.

    One that is only full passes, since the orchestrator can make room in it.
    """
    async with open_store(settings):
        pass


def _start_services(
    supervisor: Supervisor, settings: OrchestratorSettings, host: str, **keys: str
) -> str:
    """Returns the generator's address."""
    generator, reward, *metrics = [p for p in _free_ports(7) if p != settings.port]
    shared: dict[str, Any] = {
        "home": settings.home,
        "host": _LOOPBACK,
        "metrics_host": _LOOPBACK,
        "log_level": os.environ.get("PBIG_LOG_LEVEL") or "warning",
        "generator_target": f"{_LOOPBACK}:{generator}",
        "reward_target": f"{_LOOPBACK}:{reward}",
        "redis_url": settings.redis_url.get_secret_value() if settings.redis_url else "",
    }
    supervisor.start(
        "orchestrator",
        **shared | {"host": host},
        port=settings.port,
        metrics_port=metrics[0],
        **keys,
        local=True,
    )
    supervisor.start("reward", **shared, port=reward, metrics_port=metrics[1])
    supervisor.start(
        "generator",
        **shared,
        port=generator,
        metrics_port=metrics[2],
        generator_megabytes=os.environ.get("PBIG_GENERATOR_MEGABYTES") or _generator_megabytes(),
    )
    # People who wait for an image come before a job.
    supervisor.start("worker", **shared, metrics_port=metrics[3], niceness=5)
    return f"{_LOOPBACK}:{generator}"


def _generator_megabytes() -> int:
    """The generator shares a container's memory with the other services."""
    limit, whole = memory_limit() // MIB, container_limit() or psutil.virtual_memory().total
    return min(limit, max(whole // MIB - _OTHERS_MEGABYTES, limit // 2))


def _free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        return [stack.enter_context(listen(_LOOPBACK, 0)).getsockname()[1] for _ in range(count)]


def _why_not_ready(server: Server) -> str | None:
    try:
        server.call("GET", "/readyz")
    except UnavailableError as error:
        return str(error)
    return None


def _has_screen() -> bool:
    """Without one, `webbrowser` would start a text browser in this terminal."""
    names = ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")
    return sys.platform != "linux" or any(os.environ.get(name) for name in names)


def _print_guest_link(server: Server, port: int, hours: float) -> None:
    import segno

    link = server.call("POST", "/v1/guest-links", {"hours": hours})
    links = [f"http://{address}:{port}{link['path']}" for address in _network_addresses()]
    if not links:
        raise PbigError("--share needs a network, and this machine isn't on one")
    segno.make(links[0]).terminal(compact=True, border=2)
    expires = datetime.fromisoformat(link["expires"]).astimezone()
    print(f"Guest link, until {expires:%a %H:%M}: {links[0]}")
    for other in links[1:]:
        print(f"  or, on another of this machine's networks: {other}")


def _network_addresses() -> list[str]:
    """This machine's IPv4 addresses, with those of a usual home or office network first."""
    running = {name for name, stats in psutil.net_if_stats().items() if stats.isup}
    addresses = [
        address.address
        for name, entries in psutil.net_if_addrs().items()
        for address in entries
        if name in running
        and address.family == socket.AF_INET
        and not address.address.startswith("127.")
    ]
    return sorted(addresses, key=lambda a: (not a.startswith("192.168."), not a.startswith("10.")))
