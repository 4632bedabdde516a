"""How a job publishes when the store or the worker fails at its last step, or a rival comes."""

import asyncio
import threading
from types import SimpleNamespace

import pytest

from pbig.errors import UnavailableError
from pbig.jobs.records import MamlJob, TrainingJob
from pbig.jobs.store import JobStore
from pbig.models.catalog import Catalog
from pbig.runtime.settings import Settings
from pbig.store.sqlite import SqliteStore
from pbig_worker import runner, tasks
from pbig_worker.settings import WorkerSettings


class Death(BaseException):
    pass


@pytest.fixture
async def job(tmp_path, monkeypatch, faces):
    """Its training is over at once, and leaves a checkpoint."""

    def train(spec, folder, settings, report):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "checkpoint").touch()
        trained.append(spec)
        return tasks.Outcome("added mine", {"model_version": Catalog(settings).store(faces.folder)})

    trained = []
    monkeypatch.setattr(tasks, "_training", train)
    store = SqliteStore.open(tmp_path / "store.sqlite3")
    jobs, settings = JobStore(store), WorkerSettings(home=tmp_path)
    id = (await jobs.submit(TrainingJob(name="mine", dataset="0" * 32))).id
    yield SimpleNamespace(
        id=id,
        trained=trained,
        store=store,
        jobs=jobs,
        run=lambda: runner.run_job(id, store, settings, threading.Event()),
        is_named=lambda: "mine" in Catalog(Settings(home=tmp_path)).current(),
        checkpoint=tmp_path / "artifacts/jobs" / id / "checkpoint",
    )
    await store.close()


@pytest.mark.parametrize("applied", [False, True])
async def test_one_failed_commit_of_its_success_is_repeated(job, monkeypatch, applied):
    commit, named_by_then = job.store.commit, []

    async def failing_once(writes, when=()):
        if not named_by_then and b"succeeded" in getattr(writes[0], "value", b""):
            named_by_then.append(job.is_named())
            if applied:
                await commit(writes, when)
            raise UnavailableError("the store is unavailable")
        return await commit(writes, when)

    monkeypatch.setattr(job.store, "commit", failing_once)
    await job.run()
    assert ((await job.jobs.get(job.id)).status, named_by_then) == ("succeeded", [True])


async def test_a_death_before_the_model_is_named_is_no_success(job, monkeypatch):
    def die(*_):
        raise Death

    with monkeypatch.context() as patch, pytest.raises(Death):  # noqa: PT012
        patch.setattr(tasks, "publish", die)
        await job.run()
    held = await job.jobs.cancel(job.id)  # It is too late for that.
    assert (held.status, job.checkpoint.exists()) == ("running", True)
    await job.jobs.release(held)
    await job.run()
    assert ((await job.jobs.get(job.id)).status, job.is_named()) == ("succeeded", True)
    assert (len(job.trained), (await job.jobs.get(job.id)).message) == (1, "added mine")


async def test_a_job_that_is_cancelled_as_it_ends_publishes_nothing(job, monkeypatch):
    perform, loop = tasks.perform, asyncio.get_running_loop()

    def cancelled_meanwhile(*arguments):
        asyncio.run_coroutine_threadsafe(job.jobs.cancel(job.id), loop).result()
        return perform(*arguments)

    monkeypatch.setattr(tasks, "perform", cancelled_meanwhile)
    await job.run()
    assert ((await job.jobs.get(job.id)).status, job.is_named()) == ("cancelled", False)


async def test_a_warm_start_meets_a_new_rival_and_is_published_once(job, tmp_path, monkeypatch):
    settings, rivals = WorkerSettings(home=tmp_path), []
    file = Catalog(settings).learned_release("warm-start", "0" * 32)

    def compare(*_):
        rivals.append(file.read().version)
        if len(rivals) == 1:
            file.update(lambda release: release.offering("rival"))
        return tasks.Outcome("", {"warm_start": "new", "compared_with": rivals[-1]})

    monkeypatch.setattr(tasks, "_maml", compare)
    id = (await job.jobs.submit(MamlJob(model_version="0" * 32))).id
    await runner.run_job(id, job.store, settings, threading.Event())
    ended = await job.jobs.get(id)
    assert (rivals, ended.status, file.read().version) == ([None, "rival"], "succeeded", "new")

    file.update(lambda release: release.rolling_back("new", "warm start"))
    assert tasks.publish(ended, ended.result, settings)  # As a frozen worker that wakes would.
    assert file.read().version == "rival"
