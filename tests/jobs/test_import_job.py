"""`pbig models add --worker`, on a real Celery worker and a real Redis."""

from pathlib import Path

import psutil
import pytest
import torch

from pbig.artifacts.store import open_artifacts
from pbig.errors import PbigError
from pbig.jobs import sources
from pbig.models.catalog import Catalog
from pbig.runtime.settings import Settings
from pbig_cli import jobs, main
from tests.support import pipelines
from tests.support.client import Session, assert_problem
from tests.support.processes import KEY, Service, eventually, is_gone, operator

NETWORK = """
from torch import nn
from sizes import SIDE


class Generator(nn.Module):
    prior, noise_dim = "normal", 6

    def __init__(self):
        super().__init__()
        self.dense = nn.Linear(6, 3 * SIDE**2)

    def forward(self, noise):
        return self.dense(noise).tanh().view(-1, 3, SIDE, SIDE)
"""
# Says which process loads it, and then takes for ever.
ENDLESS = (
    "import os, pathlib, time\npathlib.Path({!r}).write_text(str(os.getpid()))\ntime.sleep(600)"
)


@pytest.fixture(scope="module")
def http(start_orchestrator, own_redis):
    with start_orchestrator(redis_url=own_redis.url, reconcile_seconds=0.2) as service:
        with operator(service.url) as client:
            yield client


@pytest.fixture(scope="module")
def worker(home, own_redis, random_resnet):
    settings = {"redis_url": own_redis.url, "lease_seconds": 4, "embedding_weights": random_resnet}
    with Service("worker", home, **settings) as service:
        yield service.ready()


@pytest.fixture
def catalog(home):
    catalog = Catalog(Settings(home=home))
    yield catalog
    catalog.artifacts.remove_folder("releases/mine")


@pytest.fixture
def pbig(home, http, worker, catalog, tmp_path, monkeypatch, capsys):
    """The command, in this process and in a folder that the worker knows nothing of."""
    for name, value in {"HOME": home, "URL": http.base_url, "ADMIN_KEY": KEY}.items():
        monkeypatch.setenv(f"PBIG_{name}", str(value))
    monkeypatch.chdir(tmp_path)
    torch.save(torch.nn.Linear(6, 192).state_dict(prefix="dense."), "weights.pt")

    def run(*arguments):
        capsys.readouterr()
        main.app(list(map(str, arguments)), standalone_mode=False)
        return capsys.readouterr().out

    return run


def last_job(http):
    return http.get("/v1/jobs").json()["jobs"][-1]


def assert_nothing_is_left(home):
    artifacts = open_artifacts(Settings(home=home))
    eventually(
        lambda: not (artifacts.names("sources") or list(home.glob("artifacts/jobs/*/.work")))
    )


def test_a_class_is_imported_as_it_is_locally_and_gets_its_embedding(pbig, http, catalog, home):
    for name, text in {"mine.py": NETWORK, "sizes.py": "SIDE = 8"}.items():
        Path(name).write_text(text)
    command = ("models", "add", "mine", "weights.pt", "--class", "mine:Generator")
    said = pbig(*command, "--worker", "--embedding-samples", 128)
    job, version = last_job(http), catalog.named("mine").version
    assert (job["status"], job["spec"].keys()) == ("succeeded", {"kind", "source"})
    assert (job["result"]["model_version"], job["result"]["embedding_samples"]) == (version, 128)
    assert 'pbig.Model.load("mine")' in said
    session = Session(http, model="mine")
    assert session.events("created")[0]["embedding"]
    assert session.pixels(session.view["query"]["images"][0]).shape == (8, 8, 3)
    assert "128 samples" in pbig("models", "list")
    assert f"version {version}" in pbig(*command)
    assert_nothing_is_left(home)

    catalog.retire("mine")  # The request is of no use to whoever repeats it.
    assert http.post("/v1/jobs", json=job["spec"]).json() == job


def test_a_pipeline_is_staged_and_takes_no_embedding(pbig, http, catalog, home):
    pipelines.stable_diffusion().save_pretrained("pipe")
    said = pbig("models", "add", "mine", "pipe", "--steps", 2, "--worker", "--stage")
    assert "from 256 normal values and a prompt, 2 steps" in said
    assert ("type a prompt" in said, "embedding" in said) == (True, False)
    release = catalog.release("mine")
    assert (release.version, release.staged) == (None, last_job(http)["result"]["model_version"])
    catalog.promote("mine")
    assert "diffusion, 2 steps" in pbig("models", "list")
    eventually(lambda: "mine" in [m["name"] for m in http.get("/v1/models").json()["models"]])
    for kind, what in (("embedding", "embedding"), ("maml", "warm start")):
        reply = http.post("/v1/jobs", json={"kind": kind, "model": "mine"})
        assert_problem(reply, 422, f"a diffusion model takes no {what}")
    assert_nothing_is_left(home)


def test_a_refusal_is_in_the_record(pbig, http, catalog, home):
    torch.save(torch.nn.Linear(2, 2), "whole.pt")
    with pytest.raises(PbigError, match=r"source/whole\.pt .* give --trust"):
        pbig("models", "add", "mine", "whole.pt", "--worker")
    assert (last_job(http)["status"], "mine" in catalog.releases()) == ("failed", False)
    assert_nothing_is_left(home)


def test_a_worker_removes_the_source_of_a_job_that_nobody_follows(http, worker, home):
    artifacts = open_artifacts(Settings(home=home))
    order = sources.Order(name="mine", source="a", options={}, stage=False, embedding=None)
    body = {"kind": "import", "source": sources.upload(artifacts, order, {}, print)}
    with worker.frozen():
        http.post("/v1/jobs", json=body)
        eventually(lambda: last_job(http)["announced_at"])
        http.post(f"/v1/jobs/{last_job(http)['id']}/cancel")
        assert artifacts.names("sources") == [body["source"]]
    assert_nothing_is_left(home)


@pytest.mark.parametrize(
    "fields", [{"source": "/etc/passwd"}, {"trust": True}, {"generator_class": "os:abort"}]
)
def test_a_request_can_name_no_path_and_no_code(http, fields):
    reply = http.post("/v1/jobs", json={"kind": "import", "source": "a" * 32} | fields)
    assert_problem(reply, 422, *fields)


@pytest.mark.parametrize(
    ("fate", "status", "reason"),
    [
        ("cancel", "cancelled", ""),
        ("kill the import", "failed", "killed while loading and checking mine. .* lack of memory"),
        ("kill the worker", "failed", "died while loading and checking mine. .* lack of memory"),
    ],
)
def test_an_import_that_is_cut_short_ends_and_offers_nothing(
    pbig, http, worker, catalog, home, tmp_path, monkeypatch, fate, status, reason
):
    (tmp_path / "endless.py").write_text(ENDLESS.format(str(note := tmp_path / "pid")))
    follow, imports = jobs.follow, []

    def interfere(server, id):
        imports.append(
            psutil.Process(int(eventually(lambda: note.exists() and note.read_text(), 120)))
        )
        eventually(lambda: last_job(http)["message"].startswith("loading"))
        if fate == "cancel":
            pbig("jobs", "cancel", id)
        else:
            (worker if fate == "kill the worker" else imports[0]).kill()  # As the kernel would.
        return follow(server, id)

    monkeypatch.setattr(jobs, "follow", interfere)
    with pytest.raises(PbigError, match=reason or "cancelled"):
        pbig("models", "add", "mine", "weights.pt", "--class", "endless:Generator", "--worker")
    eventually(lambda: is_gone(imports[0]))
    job = last_job(http)
    assert (job["status"], job["attempt"], "mine" in catalog.releases()) == (status, 1, False)
    assert not open_artifacts(Settings(home=home)).names("sources")
    if fate == "kill the worker":
        worker.start()
