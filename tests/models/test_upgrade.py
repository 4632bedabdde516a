"""Which `faces` embedding is current after an upgrade from 0.2.0."""

import json

import pytest

from pbig.artifacts.store import open_artifacts
from pbig.models.catalog import Catalog
from pbig.models.migration import migrate_releases
from pbig.models.releases import Releases
from pbig.runtime.settings import Settings
from pbig.store import interface as op
from pbig.store.sqlite import SqliteStore
from tests.support.released import FACES_EMBEDDING

OLD, JOBS = FACES_EMBEDDING.id, "b" * 32


@pytest.fixture
def bundled(faces):
    return next(a.id for a in faces.folder.learned() if a.kind == "embedding")


@pytest.mark.parametrize("orchestrator_first", [False, True])
@pytest.mark.parametrize(
    ("recorded", "current"),
    [
        ([], "bundled"),
        ([{"id": OLD}, {"id": JOBS, "job": "a job"}], JOBS),
        ([{"id": OLD, "rolled_back": True}], None),
        ([{"id": OLD}, {"id": JOBS, "job": "a job", "rolled_back": True}], "bundled"),
    ],
)
async def test_only_the_one_that_was_shipped_is_replaced(
    tmp_path, faces, bundled, recorded, current, orchestrator_first
):
    settings = Settings(home=tmp_path)
    file = Releases(open_artifacts(settings)).of_learned("embedding", faces.version)
    (tmp_path / "models/embeddings").mkdir(parents=True)
    (tmp_path / f"models/{file.name}.json").write_text(json.dumps({"format": 1, "version": OLD}))
    (tmp_path / "artifacts/models" / faces.version).mkdir(parents=True)
    store = SqliteStore.open(tmp_path / "store.sqlite3")
    if recorded:
        record = json.dumps({"format": 1, "entries": recorded}).encode()
        await store.commit([op.Put(f"embeddings:{faces.version}", record)])
    if not orchestrator_first:
        Catalog(settings)
    await migrate_releases(store, settings)
    await store.close()

    expected = bundled if current == "bundled" else current
    assert Catalog(settings).current_id("embedding", faces.version) == expected
    assert file.read().reinstating(bundled, "embedding").version == bundled


def test_a_rollback_to_the_old_one_outlasts_a_restart(tmp_path, faces, bundled):
    settings = Settings(home=tmp_path)
    file = Releases(open_artifacts(settings)).of_learned("embedding", faces.version)
    file.update(lambda release: release.offering(OLD))
    assert Catalog(settings).current_id("embedding", faces.version) == bundled
    file.update(lambda release: release.rolling_back(bundled, "embedding"))
    assert Catalog(settings).current_id("embedding", faces.version) == OLD
