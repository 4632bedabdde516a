"""`pbig serve`: one service in the foreground."""

import importlib
import os
import signal
import sys
import threading
import time
from enum import StrEnum
from typing import Annotated

import typer

from pbig.runtime.logs import configure_logs
from pbig.runtime.settings import load_settings
from pbig.runtime.tracing import configure_tracing
from pbig_cli.startup import loading

_ORPHAN_GRACE_SECONDS = 3


class Service(StrEnum):
    ORCHESTRATOR = "orchestrator"
    GENERATOR = "generator"
    REWARD = "reward"
    WORKER = "worker"


def serve(
    service: Service,
    host: Annotated[str | None, typer.Option(help="The address to listen on.")] = None,
    port: Annotated[int | None, typer.Option(help="The HTTP or gRPC port.")] = None,
    metrics_port: Annotated[int | None, typer.Option(help="The Prometheus port.")] = None,
    supervised: Annotated[bool, typer.Option(hidden=True)] = False,
) -> None:
    """Run one service. Every setting is also a PBIG_* variable."""
    if supervised:
        threading.Thread(target=_stop_with_supervisor, daemon=True).start()
    # Only this service is imported: the orchestrator runs where torch isn't installed.
    with loading():
        module = importlib.import_module(f"pbig_{service}.service")
    kind = getattr(module, f"{service.title()}Settings")
    settings = load_settings(kind, host=host, port=port, metrics_port=metrics_port)
    configure_logs(service, settings.log_level)
    configure_tracing(service)
    module.run(settings)


def _stop_with_supervisor() -> None:
    """The supervisor holds the other end of standard input, which closes however it dies."""
    while os.read(sys.stdin.fileno(), 1):
        pass
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(_ORPHAN_GRACE_SECONDS)
    os._exit(1)
