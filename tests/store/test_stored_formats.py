"""What an earlier release stored still opens whole."""

import hmac
import json
import sqlite3
from contextlib import closing

import pytest

from pbig.errors import NotFoundError
from pbig.jobs.board import Board
from pbig.jobs.published import read_history
from pbig.search.settings import parse_settings
from pbig.store.sqlite import SqliteStore
from pbig_orchestrator.sessions.archive import Archive
from pbig_orchestrator.sessions.repository import Repository
from pbig_orchestrator.tokens import Signer, matches
from tests.support.processes import CHECKOUT


@pytest.fixture
async def store(tmp_path):
    with closing(sqlite3.connect(tmp_path / "store.sqlite3")) as db:
        db.executescript((CHECKOUT / "tests/data/store-format-1.sql").read_text("utf-8"))
    store = SqliteStore.open(tmp_path / "store.sqlite3")
    yield store
    await store.close()


async def test_a_session_with_every_kind_of_event(store, tmp_path):
    session = await Repository(store, Archive(tmp_path), 1 << 20).load("kept")
    assert matches("token", session.created.token_hash)
    assert parse_settings("pbig", json.dumps(session.created.settings)).sigma == 0.5
    assert [observation.choice for observation in session.history] == [1, "equal"]
    assert session.space.condition == {"glasses": "yes"}
    assert session.latent(session.best).tolist() == [0.5, -0.5, 1, 0]
    assert session.latent(session.result).tolist() == [4, -4, 0, 1]
    with pytest.raises(NotFoundError, match="deleted"):
        await Repository(store, Archive(tmp_path), 1 << 20).load("gone")


async def test_image_urls_stay_valid(store):
    signature = hmac.new(b"only for this test", b"path", "sha256").hexdigest()[:32]
    assert (await Signer.open(store)).verify("path", signature)


async def test_a_job_and_its_warm_start(store):
    (job,) = [job async for job in Board(store).jobs()]
    known = await read_history(store, "warm-start", job.spec.model_version, None)
    assert (job.status, job.result["warm_start"]) == ("succeeded", "c" * 32)
    assert [entry.id for entry in known.entries] == ["b" * 32, "c" * 32]
