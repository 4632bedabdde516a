"""All four services, each with an empty home of its own, sharing only Redis and a bucket."""

import json
import zipfile
from contextlib import ExitStack
from itertools import count
from types import SimpleNamespace

import pytest

import pbig
from pbig.models.catalog import Catalog
from pbig.runtime.settings import Settings
from tests.support.client import Session, assert_problem
from tests.support.processes import CHECKOUT, Redis, Service, eventually, operator, run_pbig
from tests.support.studies import Study, upload

ENDED = ("succeeded", "failed")
MAML = {
    "kind": "maml",
    "model": "faces",
    "person": {"judge": "colour"},
    "galleries": 1,
    "session_answers": 8,
    "steps": 800,
    "tasks_per_step": 1,
    "batch_size": 4,
    "second_order": False,
    "held_out_targets": 3,
    "held_out_answers": 5,
}


@pytest.fixture(scope="module")
def pods(s3, tmp_path_factory):
    folder, numbers, url = tmp_path_factory.mktemp("pods"), count(), s3.new_url()

    def new_home():
        (home := folder / str(next(numbers))).mkdir()
        return home

    def start(service, **settings):
        return stack.enter_context(Service(service, new_home(), **shared | settings))

    def cli(*command, **settings):
        result = run_pbig(new_home(), *command, **shared | settings)
        assert result.returncode == 0, result.stderr
        return result.stdout

    with ExitStack() as stack:
        redis = stack.enter_context(Redis(folder / "redis"))
        shared = {"artifacts": url, "redis_url": redis.url, "reconcile_seconds": 0.2}
        shared["generator_target"] = (generator := start("generator")).target
        shared["reward_target"] = (reward := start("reward")).target
        generator.ready(), reward.ready()
        first, second = start("orchestrator"), start("orchestrator")
        shared["url"] = first.ready().url
        yield SimpleNamespace(
            http=stack.enter_context(operator(first.url)),
            other=stack.enter_context(operator(second.ready().url)),  # It has cached no session.
            redis=redis.client,
            url=url,
            start=start,
            cli=cli,
            new_home=new_home,
            keys=lambda prefix: [key for key in s3.keys(url) if key.startswith(prefix)],
        )


def archived(pods, session):
    id = session.view["id"]
    eventually(lambda: pods.redis.exists(f"pbig:record:archived:{id}"))
    return f"sessions/{id[:2]}/{id}"


def test_a_model_is_added_searched_and_learned_for(pods, variant, monkeypatch):
    http, first = pods.http, pods.start("worker", lease_seconds=2)
    pods.cli("models", "add", "mine", variant, "--worker", "--no-embedding")
    session = Session(http, model="mine")
    session.answer(0)
    session.do("finish")
    assert pods.keys(key := archived(pods, session)) == [f"{key}.jsonl.gz"]
    session.http = pods.other
    assert session.pixels(session.get().json()["result"]["image"]).any()

    study = Study(http, answers=3, training_consent="Train on it")
    study.join(training=True).complete()
    id = http.post("/v1/jobs", json=MAML | {"study": study.id}).json()["id"]
    eventually(lambda: pods.keys(f"jobs/{id}/checkpoint"), 180)
    first.kill()
    with pods.start("worker") as second:
        eventually(lambda: http.get(f"/v1/jobs/{id}").json()["status"] in ENDED, 180)
        job = http.get(f"/v1/jobs/{id}").json()
        assert (job["status"], job["attempt"]) == ("succeeded", 2), job
        assert (job["result"]["real_sessions"], job["result"]["resumed_at_step"] >= 50) == (1, True)
        eventually(lambda: not pods.keys("jobs/") + pods.keys("sources/"))
        assert not list(second.folder.glob("work/*"))

    monkeypatch.setenv("PBIG_HOME", str(pods.new_home()))  # A notebook, which has no store.
    monkeypatch.setenv("PBIG_ARTIFACTS", pods.url)
    assert pbig.Model.load("mine").version == session.events("created")[0]["model_version"]


def test_erasure_reaches_the_bucket(pods):
    session = Session(pods.http)
    session.do("finish")
    assert pods.keys(key := archived(pods, session))
    session.delete()
    assert not pods.keys(key)

    study = Study(pods.http, pictures=[upload(pods.http, "blue")], training_consent="Train on it")
    person = study.join(training=True).complete()
    id = pods.http.post("/v1/jobs", json=MAML | {"study": study.id}).json()["id"]
    prefixes = (archived(pods, person), "targets/", f"jobs/{id}/")
    assert all(map(pods.keys, prefixes))
    assert pods.http.delete(study.path).is_success
    assert not pods.keys(prefixes)


def test_people_search_while_the_bucket_is_down(pods, s3):
    old = Session(pods.http)
    old.do("finish")
    archived(pods, old)
    old.http = pods.other
    with s3.relay.down():
        new = Session(pods.http)
        assert new.pixels(new.answer(0)["estimate"]["image"]).any()
        new.do("finish")
        assert_problem(old.get(), 503, "S3 can't be reached")
        assert_problem(pods.http.get("/v1/models/faces/embeddings"), 503, "S3 can't be reached")
        assert Session(pods.http).view["query"]  # By now the generator knows of the outage.
        assert new.get().json()["answers"] == 1
    archived(pods, new)
    assert [eventually(lambda s=s: s.get().json().get("result")) for s in (old, new)]


def test_captions_reach_a_worker_the_api_and_a_backup(pods, conditioned, tmp_path, monkeypatch):
    with pods.start("worker"):
        pods.cli("models", "add", "text", conditioned("text").path, "--worker", "--no-embedding")
        pods.cli("jobs", "captions", "text", "--wait")

    def offered():
        reply = pods.other.post("/v1/models/text/completions", json={"text": "a red b"})
        return reply.json().get("completions")

    assert eventually(offered) == ["a red block"]
    pods.cli("export", "--store", backup := tmp_path / "backup.zip")
    home = pods.new_home()
    assert run_pbig(home, "import", backup).returncode == 0
    monkeypatch.setenv("PBIG_HOME", str(home))
    model = pbig.Model.load("text")
    assert model.complete("a red b") == ["a red block"]
    assert "a red block" in Catalog(Settings(home=home)).captions(model.version).counts


def test_a_backup_goes_from_a_bucket_to_a_folder(pods, tmp_path):
    session = Session(pods.http)
    session.do("finish")
    key = archived(pods, session)
    pods.cli("export", "--store", backup := tmp_path / "backup.zip")
    home = pods.new_home()
    assert run_pbig(home, "import", backup).returncode == 0
    restored = Catalog(Settings(home=home))
    original = Catalog(Settings(home=tmp_path, artifacts=pods.url))
    assert restored.releases() == original.releases()
    assert restored.artifacts.read(f"{key}.jsonl.gz") == original.artifacts.read(f"{key}.jsonl.gz")


def test_a_home_of_0_2_0_moves_to_a_bucket(s3, tmp_path):
    """The way that docs/artifacts.md gives: export with the old home, and import with a new one."""
    released, old, new = CHECKOUT / "tests/data/learned-0.2.0.zip", tmp_path / "a", tmp_path / "b"
    then, url = json.loads(released.with_suffix(".json").read_text()), s3.new_url()
    old.mkdir(), new.mkdir()
    assert run_pbig(old, "import", released, artifacts=tmp_path / "unused").returncode == 0
    with zipfile.ZipFile(released) as archive:
        archive.extractall(old)  # Its files lie as they did in the home.
        stored = [n.removeprefix("artifacts/") for n in archive.namelist() if "artifacts/" in n]
    (old / "jobs/1").mkdir(parents=True)
    (old / "jobs/1/checkpoint.safetensors").write_bytes(b"step 50")

    assert run_pbig(old, "export", "--store", backup := tmp_path / "backup.zip").returncode == 0
    assert run_pbig(new, "import", backup, artifacts=url).returncode == 0
    assert set(s3.keys(url)) > {*stored, "jobs/1/checkpoint.safetensors"}
    catalog = Catalog(Settings(home=tmp_path / "c", artifacts=url))
    catalog.named("tiny").verify()
    release = catalog.release("tiny")
    assert (release.version, release.staged) == (then["version"], then["staged"])
