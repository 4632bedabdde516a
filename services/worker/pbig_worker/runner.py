"""One attempt at a job: claims it, holds its lease while it runs, and records how it ended."""

import asyncio
import shutil
import threading
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

import structlog
from opentelemetry.trace import SpanKind
from prometheus_client import Counter

from pbig.errors import FaultError, NotFoundError, PbigError, UnavailableError
from pbig.jobs.board import Board
from pbig.jobs.published import History, read_history
from pbig.jobs.records import EmbeddingJob, Job, MamlJob, TrainingJob, TrialJob
from pbig.models.catalog import Aid, Catalog
from pbig.runtime.logs import begin_request, log_failure
from pbig.runtime.tracing import span
from pbig.search.embedding import encode_embedding
from pbig.store.backup import is_backing_up
from pbig.store.interface import Condition, Store, Write
from pbig_worker import tasks
from pbig_worker.settings import WorkerSettings

_log = structlog.get_logger()
_ATTEMPTS = Counter("pbig_job_attempts", "Attempts at jobs, by how they ended", ["kind", "outcome"])

_UNRECORDED_SECONDS, _RETRY_SECONDS = 600, 1

_T = TypeVar("_T")


class _InterruptedError(Exception):
    """The job was cancelled or given away, or this worker is stopping."""


async def run_job(
    id: str, store: Store, settings: WorkerSettings, stopping: threading.Event
) -> None:
    board = Board(store)
    with suppress(NotFoundError):
        if job := await board.claim(id, settings.lease_seconds):
            begin_request(job.id)
            _log.info("job started", kind=job.spec.kind, attempt=job.attempt)
            with span(f"job {job.spec.kind}", SpanKind.CONSUMER, job.trace):
                outcome = await _Attempt(job, store, settings, stopping).run()
            _ATTEMPTS.labels(job.spec.kind, outcome).inc()
            _log.info("job ended", outcome=outcome)
    await _sweep(store, settings)


async def _sweep(store: Store, settings: WorkerSettings) -> None:
    """Removes the files of jobs that have ended."""
    for folder in list((settings.home / "jobs").glob("*")):
        with suppress(FileNotFoundError, FaultError):
            try:
                over = (await Board(store).get(folder.name)).ended
            except NotFoundError:  # It was deleted, or its record is about to be written.
                over = time.time() - folder.stat().st_mtime > _UNRECORDED_SECONDS
            if over and not await is_backing_up(store):
                shutil.rmtree(folder, ignore_errors=True)


class _Attempt:
    def __init__(
        self, job: Job, store: Store, settings: WorkerSettings, stopping: threading.Event
    ) -> None:
        self._job, self._store, self._settings, self._stopping = job, store, settings, stopping
        self._board, self._catalog, self._held = Board(store), Catalog(settings.home), True
        self._progress, self._message = job.progress, "starting"

    async def run(self) -> str:
        try:
            return await self._run_to_its_end()
        except _InterruptedError:
            with suppress(UnavailableError):  # Its lease will run out.
                await self._board.release(self._job)
            return "interrupted"

    async def _run_to_its_end(self) -> str:
        try:
            match spec := self._job.spec:
                case MamlJob():
                    await self._maml(spec)
                case EmbeddingJob():
                    await self._embedding(spec)
                case TrialJob():
                    await self._trial(spec)
                case TrainingJob():
                    await self._training(spec)
        except _InterruptedError:
            raise
        except Exception as error:
            if not isinstance(error, PbigError):
                _log.exception("job failed")
            reason = str(error) if isinstance(error, PbigError) else repr(error)
            await self._settle({"status": "failed", "message": reason[:1000]})
            return "failed"
        return "succeeded"

    async def _trial(self, spec: TrialJob) -> None:
        result = await self._work(tasks.trial, spec)
        await self._settle(_success("", result))

    async def _training(self, spec: TrainingJob) -> None:
        """The name is a file, which no transaction covers.

        So the job first becomes one that can't be cancelled, and succeeds once the name has moved.
        After a death in between, the next attempt resumes from the checkpoint and names it.
        """
        work = self._settings.home / "jobs" / self._job.id
        folder, measured = await self._work(tasks.training, spec, work)
        result = {"model_version": folder.version} | (
            {} if isinstance(measured, str) else vars(measured)
        )
        message = f"added {spec.name}, version {folder.version}. {measured}"
        if not await self._settle({"finishing": True}):
            raise _InterruptedError
        self._catalog.add(spec.name, folder)
        await self._settle(_success(message, result))

    async def _embedding(self, spec: EmbeddingJob) -> None:
        learned = await self._work(tasks.embedding, spec)
        file = encode_embedding(learned.embedding, spec.model_version)
        id = self._catalog.write("embedding", file)
        changes = _success(
            f"published {id}: it explains {learned.explained:.0%} of held-out features",
            {"embedding": id, "explained": learned.explained},
        )
        while True:
            known = await self._history("embedding", spec.model_version)
            publish = known.adding(id, self._job.id)
            if await self._settle(changes, [publish], [known.unchanged]):
                return
            await self._renew()
            self._report(self._progress, "publishing")

    async def _history(self, aid: Aid, version: str) -> History:
        shipped = self._catalog.shipped(aid, version)
        return await self._patiently(lambda: read_history(self._store, aid, version, shipped))

    async def _settle(
        self, changes: dict[str, Any], writes: Sequence[Write] = (), when: Sequence[Condition] = ()
    ) -> bool:
        return await self._patiently(lambda: self._board.settle(self._job, changes, writes, when))

    async def _patiently(self, call: Callable[[], Awaitable[_T]]) -> _T:
        """An outage of the store says nothing about the job, so it is waited out."""
        while True:
            try:
                return await call()
            except UnavailableError as error:
                log_failure("waiting for the store", error)
            if self._stopping.is_set():
                raise _InterruptedError
            await asyncio.sleep(_RETRY_SECONDS)

    async def _maml(self, spec: MamlJob) -> None:
        """If the current warm start changes meanwhile, the new one is compared with that."""
        folder = self._settings.home / "jobs" / self._job.id
        while True:
            known = await self._history("warm-start", spec.model_version)
            contest = await self._work(tasks.maml, spec, known.current, folder)
            id, writes = None, []
            if contest.distance < contest.current_distance:
                id = self._catalog.write("warm-start", contest.file)
                writes = [known.adding(id, self._job.id)]
            result = {
                "warm_start": id,
                "distance": contest.distance,
                "compared_with": known.current,
                "its_distance": contest.current_distance,
                "resumed_at_step": contest.resumed_at,
                "real_sessions": contest.real_sessions,
            }
            message = (
                f"{f'published {id}' if id else 'not published'}: simulated held-out distance "
                f"{contest.distance:.3f}, against {contest.current_distance:.3f}"
            )
            changes = _success(message, result)
            if await self._settle(changes, writes, [known.unchanged]):
                return

    async def _work(self, task: Callable[..., _T], *arguments: object) -> _T:
        """Runs a task on a thread, and renews the lease until it is done."""
        await self._renew()
        running = asyncio.ensure_future(
            asyncio.to_thread(task, *arguments, self._settings, self._report)
        )
        period = min(1.0, self._settings.lease_seconds / 4)
        while (await asyncio.wait([running], timeout=period))[1]:
            await self._renew()
        return running.result()

    async def _renew(self) -> None:
        with suppress(UnavailableError):  # The store may be back before the lease runs out.
            self._held = await self._board.renew(
                self._job, self._settings.lease_seconds, self._progress, self._message
            )

    def _report(self, progress: float, message: str) -> None:
        if not self._held or self._stopping.is_set():
            raise _InterruptedError
        self._progress, self._message = max(self._progress, progress), message


def _success(message: str, result: dict[str, Any]) -> dict[str, Any]:
    return {"status": "succeeded", "progress": 1.0, "message": message, "result": result}
