"""The interview job, on a real Celery worker and a real Redis."""

import pytest

import pbig
from pbig.models.catalog import Catalog
from pbig.models.releases import Release
from pbig.runtime.settings import Settings
from tests.support.client import Session, assert_problem
from tests.support.processes import Service, eventually, run_pbig

QUICK = ["--set=searches=8", "--set=screens=2", "--set=steps=20", "--set=batch_size=64"]


@pytest.fixture
def worker(home, own_redis, faces):
    with Service("worker", home, redis_url=own_redis.url) as service:
        yield service.ready()
    release = Catalog(Settings(home=home)).learned_release("interviewer", faces.version)
    release.update(lambda _: Release())


def test_the_winner_is_published_once_and_sessions_keep_theirs(own_http, worker, home, monkeypatch):
    def command(*arguments):
        done = run_pbig(home, *arguments, "--url", str(own_http.base_url))
        assert done.returncode == 0, done.stderr
        return done.stdout

    def asks():
        return Session(own_http, interview=True).view["query"]["attribute"] is not None

    before = Session(own_http, interview=True)
    # For people who take a minute over any question in words, it is best to ask none.
    job = ("jobs", "interview", "faces", "--person=question_seconds=60", *QUICK, "--wait")
    assert "(no interview)" in command(*job)
    result = own_http.get("/v1/jobs?newest_first=true").json()["jobs"][0]["result"]
    seconds = result["seconds"]
    assert {"success", "hand-designed", "discriminator"} < set(seconds)
    assert seconds["information gain"] > seconds["no interview"] + 100
    eventually(lambda: not asks())
    monkeypatch.setenv("PBIG_HOME", str(home))
    assert pbig.Search(pbig.Model.load("faces"), interview=True).ask().attribute is None
    before.answer(0)
    before.do("undo")
    assert before.view["query"]["attribute"]["name"] == "hair"

    assert "not published" in command(*job)
    assert result["interviewer"] in command("models", "rollback", "faces", "--interviewer")
    eventually(asks)


def test_a_job_that_could_learn_nothing_is_refused(http, conditioned, offer):
    offer(conditioned("text"))
    job = {"kind": "interview", "model": "text"}
    assert_problem(http.post("/v1/jobs", json=job), 422, "needs an attribute")
    impossible = job | {"model": "faces", "person": {"wrong": 0.6, "unsure": 0.6}}
    assert_problem(http.post("/v1/jobs", json=impossible), 422, "at most 1")
