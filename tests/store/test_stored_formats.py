"""What an earlier release stored still opens whole."""

import hmac
import json
import sqlite3
from contextlib import closing
from functools import partial

import pytest

from pbig.artifacts.local import LocalArtifacts
from pbig.errors import NotFoundError
from pbig.jobs.store import JobStore
from pbig.models.migration import migrate_releases
from pbig.models.releases import Releases
from pbig.runtime.settings import Settings
from pbig.search.registry import find_strategy
from pbig.store.interface import members
from pbig.store.sqlite import SqliteStore
from pbig.studies.logs import read_session
from pbig.studies.tables import ANSWERS, PAYMENTS
from pbig_orchestrator.export import tables
from pbig_orchestrator.repositories.archive import Archive
from pbig_orchestrator.repositories.sessions import SessionRepository
from pbig_orchestrator.repositories.studies import STUDIES, StudyRepository
from pbig_orchestrator.studies.roster import Roster
from pbig_orchestrator.studies.shared import SharedState
from pbig_orchestrator.tokens import Signer, matches
from tests.support.processes import CHECKOUT


@pytest.fixture
async def store(tmp_path):
    with closing(sqlite3.connect(tmp_path / "store.sqlite3")) as db:
        for name in ("store", "studies"):
            db.executescript((CHECKOUT / f"tests/data/{name}-format-1.sql").read_text("utf-8"))
    store = SqliteStore.open(tmp_path / "store.sqlite3")
    yield store
    await store.close()


async def test_a_session_with_every_kind_of_event(store, tmp_path):
    session = await SessionRepository(
        store, Archive(store, LocalArtifacts(tmp_path)), 1 << 20
    ).load("kept")
    assert matches("token", session.created.token_hash)
    assert find_strategy("pbig").parse(session.created.settings).sigma == 0.5
    assert [observation.choice for observation in session.history] == [1, "equal"]
    assert session.space.condition == {"glasses": "yes"}
    assert session.latent(session.best).tolist() == [0.5, -0.5, 1, 0]
    assert session.latent(session.result).tolist() == [4, -4, 0, 1]
    with pytest.raises(NotFoundError, match="deleted"):
        await SessionRepository(store, Archive(store, LocalArtifacts(tmp_path)), 1 << 20).load(
            "gone"
        )


def test_an_undo_that_0_2_0_stored_keeps_the_best_and_drops_a_correction():
    latent = '"AAAAAAAAADw="'
    space = {"prior": "normal", "noise_dim": 2, "attributes": [{"name": "a", "values": ["x", "y"]}]}
    pinned = {"model": "m", "model_version": "", "strategy": "pbig", "settings": {}, "seed": 0}
    rest = {"token_hash": "", "has_discriminator": False, "warm_start": None, "choices": 2}
    shown = f'{{"type":"shown","query_id":"q","estimate":{latent},"latents":[{latent},{latent}]}}'
    log = [
        json.dumps({"type": "created", "space": space} | pinned | rest),
        shown,
        '{"type":"best_marked","event":1,"slot":1}',
        f'{{"type":"adjusted","latents":[{latent},{latent}]}}',
        shown,
        '{"type":"corrected","condition":{"a":"x"}}',
        shown,
        '{"type":"undone","query_id":"r","answers":0}',
    ]
    session = read_session("old", [entry.encode() for entry in log])
    assert (session.best, session.space.condition, session.can_undo) == ((3, 0), {}, False)


async def test_image_urls_stay_valid(store):
    signature = hmac.new(b"only for this test", b"path", "sha256").hexdigest()[:32]
    assert (await Signer.open(store)).verify("path", signature)


async def test_a_job_and_its_warm_start(store, tmp_path):
    (job,) = [job async for job in JobStore(store).jobs()]
    settings, version = Settings(home=tmp_path), job.spec.model_version
    (tmp_path / "artifacts/models" / version).mkdir(parents=True)
    await migrate_releases(store, settings)
    known = (
        Releases(LocalArtifacts(tmp_path / "artifacts")).of_learned("warm-start", version).read()
    )
    assert (job.status, job.result["warm_start"]) == ("succeeded", "c" * 32)
    assert [entry.id for entry in known.history] == ["b" * 32, "c" * 32]


async def test_studies_with_their_participants(store, tmp_path):
    records = StudyRepository(store)
    roster = Roster(
        records, SessionRepository(store, Archive(store, LocalArtifacts(tmp_path)), 1 << 20)
    )
    studies = [await records.study(id) async for id in members(store, STUDIES)]
    judged, kept, shared = sorted(studies, key=lambda study: study.spec.name)

    async def rows(table, columns, study, *names):
        found = [dict(zip(columns, r, strict=True)) async for b in table(study, roster) for r in b]
        return [tuple(row[name] for name in names) for row in found]

    answers = await rows(tables.answers, ANSWERS, kept, "choice", "practice", "check")
    assert answers == [("0", True, None), ("1", False, None), ("equal", False, "twins")]
    added = await rows(tables.answers, ANSWERS, kept, "part", "asked_part", "strategy_revision")
    assert added == [(None, None, 1)] * 3
    paid = await rows(
        partial(tables.people, columns=PAYMENTS), PAYMENTS, kept, "platform_id", "code"
    )
    assert sorted(paid) == [("gone", kept.codes["withdrawn"]), ("someone", "DONE")]
    assert await rows(tables.answers, ANSWERS, judged, "subject_arm") == [("main",)]
    ((_, session),) = [pair async for pair in roster.sessions(kept.id)]
    # A study's targets follow from its seed, so the draw is part of the format.
    assert (kept.target(0) == session.created.target).all()
    assert (session.likeness, (await records.places(kept.id)).returned) == (6, [1])
    (search,) = shared.shared_searches()
    assert (await SharedState.read(store, f"search:{search}")).answers == 1
