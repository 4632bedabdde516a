"""How a training job ends when the store or the worker fails at its last step."""

import threading
from types import SimpleNamespace

import pytest

from pbig.errors import UnavailableError
from pbig.jobs.board import Board
from pbig.jobs.records import TrainingJob
from pbig.models.catalog import Catalog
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
        return faces.folder, "Not measured."

    monkeypatch.setattr(tasks, "training", train)
    store = SqliteStore.open(tmp_path / "store.sqlite3")
    board, settings = Board(store), WorkerSettings(home=tmp_path)
    id = (await board.submit(TrainingJob(name="mine", dataset="0" * 32))).id
    yield SimpleNamespace(
        id=id,
        store=store,
        board=board,
        run=lambda: runner.run_job(id, store, settings, threading.Event()),
        is_named=lambda: "mine" in Catalog(tmp_path).current(),
        checkpoint=tmp_path / "jobs" / id / "checkpoint",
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
    assert ((await job.board.get(job.id)).status, named_by_then) == ("succeeded", [True])


async def test_a_death_before_the_model_is_named_is_no_success(job, monkeypatch):
    def die(*_):
        raise Death

    with monkeypatch.context() as patch, pytest.raises(Death):  # noqa: PT012
        patch.setattr(Catalog, "add", die)
        await job.run()
    held = await job.board.cancel(job.id)  # It is too late for that.
    assert (held.status, job.checkpoint.exists()) == ("running", True)
    await job.board.release(held)
    await job.run()
    assert ((await job.board.get(job.id)).status, job.is_named()) == ("succeeded", True)
