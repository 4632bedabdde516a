"""The worker process. It runs one job at a time, and hands it back when it is told to stop."""

import asyncio
import os
import signal
import threading
from typing import TYPE_CHECKING

import structlog

from pbig.errors import UnavailableError
from pbig.jobs.broker import RUN_JOB, celery_app
from pbig.jobs.store import JobStore
from pbig.runtime.logs import log_failure
from pbig.runtime.monitoring import serve_monitoring
from pbig.store.connect import open_store
from pbig.store.interface import Store
from pbig_worker.settings import WorkerSettings

if TYPE_CHECKING:
    from celery import Celery

_log = structlog.get_logger()
_POLL_SECONDS = 0.5


def run(settings: WorkerSettings) -> None:
    if settings.niceness:
        os.nice(settings.niceness)
    serve_monitoring(settings).set()
    stopping = threading.Event()
    if app := celery_app(settings):
        _consume(app, settings, stopping)
    else:
        asyncio.run(_poll(settings, stopping))
    _log.info("stopped")


async def _run_job(
    id: str, store: Store, settings: WorkerSettings, stopping: threading.Event
) -> None:
    from pbig_worker.runner import run_job  # A worker loads torch only once it has a job.

    await run_job(id, store, settings, stopping)


def _consume(app: "Celery", settings: WorkerSettings, stopping: threading.Event) -> None:
    from celery import signals  # A worker on SQLite never needs Celery.

    async def attempt(id: str) -> None:
        async with open_store(settings) as store:
            await _run_job(id, store, settings, stopping)

    @app.task(name=RUN_JOB)
    def task(id: str) -> None:
        asyncio.run(attempt(id))

    # A listener for `setup_logging` keeps Celery from replacing our logs.
    signals.setup_logging.connect(lambda **_: None, weak=False)
    signals.worker_ready.connect(lambda **_: _log.info("serving"), weak=False)
    signals.worker_shutting_down.connect(lambda **_: stopping.set(), weak=False)
    # CUDA can't start in a forked child, so the job runs in this process.
    app.Worker(
        pool_cls="solo",
        concurrency=1,
        quiet=True,
        redirect_stdouts=False,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    ).start()


async def _poll(settings: WorkerSettings, stopping: threading.Event) -> None:
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stopping.set())
    async with open_store(settings) as store:
        _log.info("serving")
        while not stopping.is_set():
            try:
                waiting = [job async for job in JobStore(store).jobs(only_open=True)]
                if job := next((job for job in waiting if job.status == "queued"), None):
                    await _run_job(job.id, store, settings, stopping)
                    continue
            except UnavailableError as error:
                log_failure("waiting for the store", error)
            await asyncio.sleep(_POLL_SECONDS)
