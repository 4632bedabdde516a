"""Makes the broker follow the job records. Every replica runs it, and a repeat is harmless."""

import asyncio
from datetime import timedelta
from typing import TYPE_CHECKING

from prometheus_client import Gauge

from pbig.jobs.broker import RUN_JOB
from pbig.jobs.records import Job, now
from pbig.jobs.store import JobStore
from pbig.runtime.periodic import isolated

if TYPE_CHECKING:
    from celery import Celery

_JOBS = Gauge("pbig_jobs", "Jobs that haven't ended", ["status"])
_FIRST_REMINDER = timedelta(seconds=10)


class Reconciler:
    def __init__(self, jobs: JobStore, broker: "Celery | None") -> None:
        self._jobs, self._broker = jobs, broker
        self.woken = asyncio.Event()

    async def reconcile(self) -> None:
        jobs = [job async for job in self._jobs.jobs(only_open=True)]
        for status in ("queued", "running"):
            _JOBS.labels(status).set(sum(job.status == status for job in jobs))
        for job in jobs:
            with isolated(job.id):
                await self._see_to(job)

    async def _see_to(self, job: Job) -> None:
        if job.status == "running":
            job = await self._jobs.recover(job.id) or job
        if self._broker and job.status == "queued" and _is_due(job):
            await asyncio.to_thread(self._broker.send_task, RUN_JOB, [job.id])
            await self._jobs.note_announced(job.id)


def _is_due(job: Job) -> bool:
    """A message can be lost. Reminders come ever more rarely, so a long queue isn't flooded."""
    if job.announced_at is None:
        return True
    return now() - job.announced_at > max(_FIRST_REMINDER, job.announced_at - job.queued_at)
