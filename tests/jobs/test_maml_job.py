"""The MAML job, on a real Celery worker and a real Redis."""

import httpx
import pytest
from numpy.random import default_rng

from pbig.models.catalog import Catalog
from pbig.models.releases import Release
from pbig.runtime.settings import Settings
from pbig.search.strategies.paper.ensemble import initialise
from pbig.search.strategies.paper.settings import PbigSettings
from pbig.search.strategies.paper.warm_start import encode_warm_start
from pbig.studies.answers_file import answers_path, read_sessions
from tests.support.client import Session, assert_problem
from tests.support.launching import FORKED
from tests.support.processes import Service, Up, eventually, operator, run_pbig
from tests.support.studies import Study

# The judge costs little. The comparison is long enough to tell learning from none.
GOOD = {
    "person": {"judge": "colour"},
    "galleries": 2,
    "session_answers": 64,
    "steps": 150,
    "inner_rate": 0.3,
    "tasks_per_step": 1,
    "held_out_targets": 6,
    "held_out_answers": 50,
}
TINY = GOOD | {"galleries": 1, "steps": 1, "held_out_targets": 3, "held_out_answers": 5}


class Admin:
    def __init__(self, http):
        self.http = http

    def submit(self, fields):
        reply = self.http.post("/v1/jobs", json={"kind": "maml", "model": "faces"} | fields)
        assert reply.status_code == 202, reply.text
        return reply.json()["id"]

    def job(self, id):
        return self.http.get(f"/v1/jobs/{id}").json()

    def until(self, id, condition=lambda job: False):
        """The job, once it meets the condition or has ended."""

        def reached():
            job = self.job(id)
            return (condition(job) or job["status"] not in ("queued", "running")) and job

        return eventually(reached, 180)

    def warm_starts(self):
        return self.http.get("/v1/models/faces/warm-starts").json()


@pytest.fixture(scope="module")
def admin(start_orchestrator, own_redis):
    with start_orchestrator(redis_url=own_redis.url, reconcile_seconds=0.2) as service:
        with operator(service.url) as http:
            yield Admin(http)


@pytest.fixture(scope="module")
def worker(home, own_redis):
    with Service("worker", home, redis_url=own_redis.url, lease_seconds=2) as service:
        yield service.ready()


@pytest.fixture(autouse=True)
def published_for_this_test_only(home, faces):
    file = Catalog(Settings(home=home)).learned_release("warm-start", faces.version)
    before = file.read()
    yield
    file.update(lambda _: before)


def past_a_checkpoint(job):
    return job["message"].startswith("step") and int(job["message"].split()[1].strip(",")) > 50


def warm_start_of(session):
    return session.events("created")[0]["warm_start"]


@pytest.mark.parametrize(
    ("fields", "status", "cause"),
    [
        ({"model": "cats"}, 404, "unknown model"),
        ({"kind": "dream"}, 422, "dream"),
        ({"steps": 0}, 422, "steps"),
        ({"inner_rate": -1}, 422, "inner_rate"),
        ({"galleries": 1000}, 422, "at most 16384"),
        ({"stepz": 5}, 422, "stepz"),
        ({"person": {"judge": "/etc/weights.pt"}}, 422, "judge"),
        ({"person": {"mistakes": 5}}, 422, "mistakes"),
    ],
)
def test_bad_parameters_are_refused_at_submission(admin, fields, status, cause):
    before = admin.http.get("/v1/jobs").json()
    reply = admin.http.post("/v1/jobs", json={"kind": "maml", "model": "faces"} | fields)
    assert_problem(reply, status, cause)
    assert admin.http.get("/v1/jobs").json() == before


def test_jobs_are_for_operators(admin):
    assert_problem(httpx.get(f"{admin.http.base_url}/v1/jobs"), 401, "admin")


def test_a_failed_job_shows_why_and_changes_nothing(admin, worker):
    before = admin.warm_starts()
    job = admin.until(admin.submit(TINY | {"steps": 50, "inner_rate": 1000, "outer_rate": 1000}))
    assert job["status"] == "failed"
    assert "diverged" in job["message"]
    assert admin.warm_starts() == before


def test_a_worse_warm_start_is_not_published(admin, worker):
    before = admin.warm_starts()
    # One huge step leaves weights that a search can't move.
    job = admin.until(admin.submit(TINY | {"outer_rate": 5, "held_out_answers": 15}))
    assert (job["status"], job["result"]["warm_start"]) == ("succeeded", None)
    assert job["result"]["distance"] > job["result"]["its_distance"] + 0.1
    assert admin.warm_starts() == before


def test_a_stopping_worker_hands_its_job_back_and_a_cancel_frees_the_next(admin, worker, home):
    id = admin.submit(TINY | {"steps": 100_000})
    admin.until(id, lambda job: job["message"].startswith("step"))
    assert worker.stop() == 0
    assert (admin.job(id)["status"], admin.job(id)["lost"]) == ("queued", 0)
    worker.start()
    admin.until(id, lambda job: job["attempt"] == 2)
    assert run_pbig(home, "jobs", "cancel", id, url=admin.http.base_url).stdout == "cancelled\n"
    eventually(lambda: worker.metric('pbig_job_attempts_total{kind="maml",outcome="interrupted"'))
    eventually(lambda: not (home / "artifacts/jobs" / id).exists())
    assert admin.job(id)["status"] == "cancelled"


def test_a_job_learns_from_those_in_a_study_who_consented(admin, worker, home):
    study = Study(admin.http, answers=5, training_consent="Train on it")
    study.join().complete()
    body = {"kind": "maml", "model": "faces", "study": study.id}
    assert_problem(admin.http.post("/v1/jobs", json=body), 422, "consented to training")
    willing = study.join(training=True).complete()
    job = admin.until(admin.submit(TINY | {"study": study.id, "outer_rate": 0.5}))
    assert (job["status"], job["result"]["real_sessions"]) == ("succeeded", 1)

    with worker.frozen():
        id = admin.submit(TINY | {"study": study.id})
        (session,) = read_sessions(answers_path(home / "artifacts/jobs" / id))
        assert [observation.choice for observation in session] == [0] * 5
        willing.post("/withdraw")
        assert (admin.job(id)["status"], answers_path(home / "artifacts/jobs" / id).exists()) == (
            "cancelled",
            False,
        )


def test_a_job_gets_no_answer_about_a_part(admin, worker, home):
    arms = [{"name": "parts", "parts": True}]
    study = Study(admin.http, answers=8, training_consent="Train on it", arms=arms)
    willing = study.join(training=True).complete()
    whole = [row for row in study.rows() if not row["part"]]
    with worker.frozen():
        id = admin.submit(TINY | {"study": study.id})
        (session,) = read_sessions(answers_path(home / "artifacts/jobs" / id))
        assert len(session) == len(whole) < 8
        willing.post("/withdraw")


@pytest.fixture
def useless(home, faces):
    """Makes the current warm start one of all zeros, which any training beats."""
    settings, catalog = PbigSettings(), Catalog(Settings(home=home))
    start = initialise(settings.members, [faces.space.dim, *settings.hidden], default_rng(0))
    id = catalog.write(encode_warm_start([0 * p for p in start], faces.version))
    catalog.learned_release("warm-start", faces.version).update(lambda _: Release(version=id))
    return id


def test_a_killed_worker_resumes_and_publishes_exactly_once(admin, worker, home, useless):
    def rollback():
        return run_pbig(home, "models", "rollback", "faces", url=admin.http.base_url).stdout

    earlier = Session(admin.http, strategy="pbig")
    id = admin.submit(GOOD)
    assert admin.until(id, past_a_checkpoint)["status"] == "running"
    worker.kill()
    assert admin.warm_starts()["current"] == useless
    worker.start()

    job = admin.until(id)
    assert (job["status"], job["attempt"], job["progress"]) == ("succeeded", 2, 1)
    assert job["result"]["resumed_at_step"] >= 50
    published = [entry["id"] for entry in admin.warm_starts()["history"] if entry["job"]]
    assert published == [job["result"]["warm_start"]] == [admin.warm_starts()["current"]]

    later = Session(admin.http, strategy="pbig")
    assert (warm_start_of(earlier), warm_start_of(later)) == (useless, published[0])
    assert f"Rolled back {published[0]}" in rollback()
    assert warm_start_of(Session(admin.http, strategy="pbig")) == useless
    assert later.answer(0)["answers"] == 1


@pytest.mark.parametrize("store", ["sqlite", "redis"])
def test_pbig_up_runs_jobs_from_the_command_line(tmp_path, own_redis, store):
    options = ["--redis", own_redis.url.replace("/0", "/1")] if store == "redis" else []
    sets = [f"--set={name}={value}" for name, value in TINY.items() if name != "person"]
    with Up(tmp_path, *options, program=FORKED) as up:
        command = ["jobs", "maml", "faces", "--judge", "edges", "--first-order", "--wait", *sets]
        result = run_pbig(tmp_path, *command, url=up.ready().url)
        assert result.returncode == 0, result.stderr
        assert "simulated held-out distance" in result.stdout
        assert "succeeded" in run_pbig(tmp_path, "jobs", url=up.url).stdout
