"""A replica's cache of sessions, on a real store."""

import numpy as np
import pytest

from pbig.artifacts.local import LocalArtifacts
from pbig.errors import NotFoundError
from pbig.search.space import SearchSpace
from pbig.sessions import events
from pbig.store.sqlite import SqliteStore
from pbig.studies.logs import begin_session
from pbig_orchestrator.repositories import sessions
from pbig_orchestrator.repositories.archive import Archive

CREATED = events.Created(
    **dict.fromkeys(["token_hash", "model", "model_version", "strategy"], ""),
    has_discriminator=False,
    space=SearchSpace(prior="normal", noise_dim=2),
    settings={},
    warm_start=None,
    choices=2,
    seed=0,
)


def shown():
    estimate, *latents = np.random.default_rng(0).standard_normal((3, 2), np.float32)
    return events.Shown(query_id=events.new_query_id(), estimate=estimate, latents=latents)


async def test_a_replica_parses_only_what_others_wrote(tmp_path, monkeypatch):
    store = SqliteStore.open(tmp_path / "store.sqlite3")
    archive = Archive(store, LocalArtifacts(tmp_path))
    own, other = (sessions.SessionRepository(store, archive, 1 << 20) for _ in range(2))
    await own.create(session := begin_session("id", CREATED).extend([shown()]))
    answered = events.Answered(query_id=session.open_query, choice=1)
    assert await own.append(await own.load("id"), sessions.Change([answered]))
    assert await other.append(await other.load("id"), sessions.Change([shown()]))

    parsed, decode = [], session.codec.decode
    monkeypatch.setattr(sessions, "read_session", None)
    monkeypatch.setattr(
        session.codec, "decode", lambda entry: parsed.append(entry) or decode(entry)
    )
    session = await own.load("id")
    assert await own.append(session, sessions.Change([events.Undone(query_id="q")]))
    session.history.append("a caller's own change")
    session = await own.load("id")
    assert (session.revision, session.history, len(parsed)) == (5, [], 1)

    await other.erase("id", None)
    with pytest.raises(NotFoundError, match="deleted"):
        await own.load("id")
    await store.close()
