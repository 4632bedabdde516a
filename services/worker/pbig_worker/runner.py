"""One attempt at a job: claims it, holds its lease while it runs, and records how it ended."""

import asyncio
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import structlog
from opentelemetry.trace import SpanKind
from prometheus_client import Counter

from pbig.artifacts.interface import ArtifactsUnavailableError, off_loop
from pbig.artifacts.migration import adopt_jobs
from pbig.artifacts.store import open_artifacts
from pbig.artifacts.workspace import Workspace, jobs_with_files
from pbig.errors import FaultError, NotFoundError, PbigError, UnavailableError
from pbig.jobs import sources
from pbig.jobs.records import Job, is_older
from pbig.jobs.store import JobStore
from pbig.runtime.logs import begin_request, log_failure
from pbig.runtime.tracing import span
from pbig.store.backup import is_backing_up
from pbig.store.interface import Store
from pbig_worker import tasks
from pbig_worker.settings import WorkerSettings

_log = structlog.get_logger()
_ATTEMPTS = Counter("pbig_job_attempts", "Attempts at jobs, by how they ended", ["kind", "outcome"])

_UNRECORDED_SECONDS, _RETRY_SECONDS = 600, 1
_PUSH_SECONDS = 1
_T = TypeVar("_T")


class _InterruptedError(Exception):
    """The job was cancelled or given away, or this worker is stopping."""


async def run_job(
    id: str, store: Store, settings: WorkerSettings, stopping: threading.Event
) -> None:
    jobs = JobStore(store)
    with suppress(NotFoundError):
        if job := await jobs.claim(id, settings.lease_seconds):
            begin_request(job.id)
            _log.info("job started", kind=job.spec.kind, attempt=job.attempt)
            with span(f"job {job.spec.kind}", SpanKind.CONSUMER, job.trace):
                outcome = await _Attempt(job, store, settings, stopping).run()
            _ATTEMPTS.labels(job.spec.kind, outcome).inc()
            _log.info("job ended", outcome=outcome)
    try:
        await _sweep(store, settings)
    except (OSError, PbigError) as error:  # The sweep after the next job tries again.
        log_failure("can't remove the files of jobs that have ended", error)


async def _sweep(store: Store, settings: WorkerSettings) -> None:
    """Removes the files of jobs that have ended, and the sources that they imported."""
    artifacts, jobs = open_artifacts(settings), JobStore(store)
    for id in await off_loop(jobs_with_files, artifacts, settings.home):
        with suppress(FaultError):
            try:
                over = (await jobs.get(id)).ended
            except NotFoundError:  # It was deleted, or its record is about to be written.
                over = is_older(id, _UNRECORDED_SECONDS)
            if over and not await is_backing_up(store):
                await off_loop(Workspace(artifacts, settings.home, id).remove)
    for id in await sources.unneeded(artifacts, jobs):
        if not await is_backing_up(store):
            await off_loop(sources.remove, artifacts, id)


class _Attempt:
    def __init__(
        self, job: Job, store: Store, settings: WorkerSettings, stopping: threading.Event
    ) -> None:
        self._job, self._settings, self._stopping = job, settings, stopping
        self._jobs, self._held = JobStore(store), True
        self._progress, self._message = job.progress, "starting"
        self._artifacts = open_artifacts(settings)
        self._workspace = Workspace(self._artifacts, settings.home, job.id)

    async def run(self) -> str:
        try:
            return await self._run_to_its_end()
        except _InterruptedError:
            with suppress(UnavailableError):  # Its lease will run out.
                await self._jobs.release(self._job)
            return "interrupted"
        finally:
            await off_loop(self._workspace.discard)

    async def _run_to_its_end(self) -> str:
        try:
            await self._perform_and_publish()
        except _InterruptedError:
            raise
        except Exception as error:
            if not isinstance(error, PbigError):
                _log.exception("job failed")
            reason = str(error) if isinstance(error, PbigError) else repr(error)
            await self._settle({"status": "failed", "message": reason[:1000]})
            return "failed"
        return "succeeded"

    async def _perform_and_publish(self) -> None:
        """A release is a file, which no transaction of the store covers.

        So the job first records its result, and can't be cancelled from then on. It succeeds once
        the result is published. After a death in between, the next attempt only publishes.
        """
        job, outcome = self._job, None
        if job.finishing and job.result is not None:
            outcome = tasks.Outcome(job.summary, job.result)
        while True:
            if outcome is None:
                outcome = await self._work()
                await self._record(finishing=True, result=outcome.result, summary=outcome.message)
            if await self._leased(tasks.publish, job, outcome.result, self._settings):
                break
            await self._record(finishing=False, result=None, summary="")
            outcome = None
        await self._settle({"status": "succeeded", "progress": 1.0, "message": outcome.message})

    async def _record(self, **changes: Any) -> None:
        if not await self._settle(changes):
            raise _InterruptedError

    async def _settle(self, changes: dict[str, Any]) -> bool:
        """An outage of the store says nothing about the job, so it is waited out."""
        while True:
            try:
                return await self._jobs.settle(self._job, changes)
            except UnavailableError as error:
                log_failure("waiting for the store", error)
            if self._stopping.is_set():
                raise _InterruptedError
            await asyncio.sleep(_RETRY_SECONDS)

    async def _work(self) -> tasks.Outcome:
        await self._renew()
        return await self._leased(self._perform)

    def _perform(self) -> tasks.Outcome:
        """Another thread stores its checkpoints, so that it waits for no upload."""
        adopt_jobs(self._settings, self._artifacts)
        self._workspace.pull()
        done = threading.Event()

        def push_until_done() -> None:
            while not done.wait(_PUSH_SECONDS):
                self._push()

        (pusher := threading.Thread(target=push_until_done)).start()
        try:
            return tasks.perform(self._job, self._workspace.path, self._settings, self._report)
        finally:
            done.set()
            pusher.join()
            if self._stopping.is_set():
                self._push()

    def _push(self) -> None:
        try:
            if self._held:
                self._workspace.push()
        except OSError as error:
            log_failure("a checkpoint isn't stored yet", error)

    async def _leased(self, work: Callable[..., _T], *arguments: object) -> _T:
        """Does work on a thread, and renews the lease until it is done.

        An outage of the artifacts says nothing about the job, so the work is tried again.
        """

        def patiently() -> _T:
            while True:
                try:
                    return work(*arguments)
                except ArtifactsUnavailableError as error:
                    log_failure("waiting for the artifacts", error)
                    self._report(self._progress, f"waiting: {error}")
                time.sleep(_RETRY_SECONDS)

        running = asyncio.ensure_future(asyncio.to_thread(patiently))
        period = min(1.0, self._settings.lease_seconds / 4)
        while (await asyncio.wait([running], timeout=period))[1]:
            await self._renew()
        return running.result()

    async def _renew(self) -> None:
        with suppress(UnavailableError):  # The store may be back before the lease runs out.
            self._held = await self._jobs.renew(
                self._job, self._settings.lease_seconds, self._progress, self._message
            )

    def _report(self, progress: float, message: str) -> None:
        if not self._held or self._stopping.is_set():
            raise _InterruptedError
        self._progress, self._message = max(self._progress, progress), message
