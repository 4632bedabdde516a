"""A backup that 0.2.0 wrote, with a model, what was learned for it, and archived sessions.

The model has random weights, and the answers are simulated. The bundled model's files were taken
out. The JSON file beside the backup has what 0.2.0 replied at the time.
"""

import json

import numpy as np
import pytest

import pbig
from pbig.evaluation.results import Results
from pbig.models.catalog import Catalog
from pbig.runtime.settings import Settings
from tests.support.client import Session
from tests.support.launching import FORKED
from tests.support.processes import CHECKOUT, Up, bearer, operator, run_pbig
from tests.support.released import FACES_EMBEDDING

BACKUP = CHECKOUT / "tests/data/learned-0.2.0.zip"
THEN = json.loads(BACKUP.with_suffix(".json").read_text())


@pytest.fixture(scope="module")
def up(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    assert run_pbig(home, "import", BACKUP).returncode == 0
    release = home / f"models/embeddings/{FACES_EMBEDDING.model_version}.json"
    release.parent.mkdir(parents=True)  # Where 0.2.0 kept it.
    release.write_text(json.dumps({"format": 1, "version": FACES_EMBEDDING.id}))
    Catalog(Settings(home=home)).write(FACES_EMBEDDING)  # The bundled model's files are back.
    with Up(home, program=FORKED) as up:
        up.ready().stop()  # A second start must change nothing.
        up.start().wait_until(lambda: up.output.count("is ready") == 2)
        yield up


@pytest.fixture
def http(up):
    with operator(up.url) as client:
        yield client


def test_what_was_published_and_rolled_back_still_is(up, http, monkeypatch):
    published = THEN["published"].copy()
    *earlier, bundled = http.get("/v1/models/faces/embeddings").json()["history"]
    assert earlier == published.pop("faces/embeddings")["history"]
    assert Session(http).events("created")[0]["embedding"] == bundled["id"] != FACES_EMBEDDING.id
    assert {path: http.get(f"/v1/models/{path}").json() for path in published} == published
    assert Session(http, strategy="pbig").events("created")[0]["warm_start"] is None
    monkeypatch.setenv("PBIG_HOME", str(up.folder))
    model = pbig.Model.load("tiny")
    assert model.version == THEN["version"]
    assert Catalog(Settings()).release("tiny").staged == THEN["staged"]
    for strategy, kind in (("ideal-point", "embedding"), ("pbig", "warm-start")):
        session = Session(http, model="tiny", strategy=strategy)
        pinned = session.events("created")[0][kind.replace("-", "_")]
        assert pinned == model.learned[kind].id == published[f"tiny/{kind}s"]["current"]


@pytest.mark.parametrize("then", THEN["sessions"], ids=lambda then: then["status"])
def test_a_session_opens_and_goes_on(http, then):
    path, headers = f"/v1/sessions/{then['id']}", bearer(then["token"])
    view, exported = (http.get(path + end, headers=headers).json() for end in ("", "/export"))
    assert (view["status"], view["answers"]) == (then["status"], then["answers"])
    assert exported["latent"] == then["latent"]
    assert http.get(view["estimate"]["image"]).is_success
    if query := view["query"]:
        answer = {"query_id": query["id"], "choice": 0}
        assert http.post(f"{path}/answers", json=answer, headers=headers).json()["answers"] == 3


def test_an_embedding_file_still_leads_a_search(up, http, monkeypatch):
    monkeypatch.setenv("PBIG_HOME", str(up.folder))
    model, estimates = pbig.Model.load("tiny"), []
    for artifact in ("current", None):
        search = pbig.Search(model, choices=2, seed=1, artifact=artifact)
        for choice in (1, "equal", 0):
            search.tell(search.ask(), choice)
        estimates.append(search.estimate.latent)
    assert not np.allclose(*estimates)


def test_an_archived_participant_and_an_uploaded_target_are_exported(http):
    path = f"/v1/studies/{THEN['study']}/export"
    rows = http.get(path, params={"format": "jsonl"}).text.splitlines()
    assert [json.loads(row)["question"] for row in rows] == ["closest"] * 2
    assert b"targets/0.png" in http.get(path, params={"table": "pictures"}).content


def test_a_benchmarks_results_open():
    stored = (CHECKOUT / "tests/data/results-0.2.0.json").read_text()
    results = Results.model_validate_json(stored)
    assert json.loads(results.model_dump_json()) == json.loads(stored)
    assert all(arm.completed() == arm for arm in results.plan.arms)
