"""The captions job, on a real Celery worker and a real Redis."""

from itertools import product

import pytest

import pbig
from pbig.artifacts import layout
from pbig.models.captions.collection import Captions
from pbig.models.catalog import Catalog
from pbig.models.releases import Release
from pbig.runtime.settings import Settings
from tests.support.client import assert_problem
from tests.support.processes import Service, eventually, run_pbig

QUICK = {"likelihood_steps": 150, "discriminator_steps": 2, "seqgan_steps": 2, "batch_size": 16}
# The last word follows from the first, which a search that backs off to one word can't know.
ENDINGS = {"golden": "sphere"} | {f"{letter}ish": f"{letter}oid" for letter in "abcdefhijkl"}
CAPTIONS = [f"{colour} {n} shiny {ENDINGS[colour]}" for colour, n in product(ENDINGS, range(10))]


@pytest.fixture(scope="module")
def worker(home, own_redis):
    with Service("worker", home, redis_url=own_redis.url) as service:
        yield service.ready()


@pytest.fixture
def catalog(home, conditioned, offer):
    catalog, folder = Catalog(Settings(home=home)), conditioned("text")
    offer(folder)
    yield catalog
    catalog.learned_release("caption-generator", folder.version).update(lambda _: Release())


def submit(http, model="text", **fields):
    return http.post("/v1/jobs", json={"kind": "captions", "model": model} | QUICK | fields)


def until(http, submitted, condition=lambda job: False):
    def reached():
        job = http.get(submitted.headers["Location"]).json()
        return (condition(job) or job["status"] not in ("queued", "running")) and job

    return eventually(reached, 120)


def result(http):
    job = until(http, submit(http))
    assert job["status"] == "succeeded", job["message"]
    return job["result"]


def completions(http, text):
    return http.post("/v1/models/text/completions", json={"text": text}).json()["completions"]


def test_only_a_better_result_is_published_and_it_can_be_rolled_back(
    own_http, worker, catalog, home, tmp_path, monkeypatch
):
    def command(*arguments):
        done = run_pbig(home, *arguments)
        assert done.returncode == 0, done.stderr
        return done.stdout

    # Training kept two captions. They stay private until the job has run.
    assert completions(own_http, "a r") == []
    first = result(own_http)
    assert (first["method"], first["captions"]) == ("prefix search", 2)
    assert "a red block" in completions(own_http, "a r")

    (tmp_path / "captions.txt").write_text("\n".join(CAPTIONS))
    assert "Kept 120" in command("models", "captions", "text", tmp_path / "captions.txt")
    second = result(own_http)
    saved = {name: figures["keystrokes_saved"] for name, figures in second["methods"].items()}
    assert saved["maximum likelihood"] > saved["prefix search"] == second["its_keystrokes_saved"]
    assert saved[second["method"]] == max(saved.values())
    assert second["compared_with"] == first["caption_generator"]
    monkeypatch.setenv("PBIG_HOME", str(home))
    assert pbig.Model.load("text").complete("golden sh") == completions(own_http, "golden sh") != []
    published = catalog.completer(catalog.version_of("text"), second["caption_generator"])
    assert set(published.captions) == set(CAPTIONS)

    # The current one has the held-out captions to look up, which must give it no advantage.
    third = result(own_http)
    assert (third["caption_generator"], third["its_keystrokes_saved"]) == (
        None,
        max(saved.values()),
    )

    url = ("--url", str(own_http.base_url))
    said = command("models", "rollback", "text", "--caption-generator", *url)
    assert f"get {first['caption_generator']}" in said
    assert completions(own_http, "golden sh") == []


def test_replaced_captions_are_offered_though_no_method_is_better(own_http, worker, catalog):
    for name in ("Alice", "Alma"):
        captions = Captions(counts={"a red block": 1, f"a block for {name}": 1})
        catalog.keep_captions(catalog.version_of("text"), captions)
        assert result(own_http)["caption_generator"]
        assert completions(own_http, "a block for Al") == [f"a block for {name}"]


def test_a_cancelled_job_publishes_nothing(own_http, worker, catalog):
    version = catalog.version_of("text")
    catalog.keep_captions(version, Captions(counts=dict.fromkeys(CAPTIONS, 1)))
    submitted = submit(own_http, seqgan_steps=10**6)
    assert until(own_http, submitted, lambda job: "SeqGAN" in job["message"])["progress"] >= 0.2
    own_http.post(f"{submitted.headers['Location']}/cancel").raise_for_status()
    worker.wait_until(lambda: "interrupted" in worker.output)
    assert until(own_http, submitted)["status"] == "cancelled"
    assert catalog.current_id("caption-generator", version) is None


def test_a_model_without_text_or_captions_is_refused(own_http, catalog):
    assert_problem(submit(own_http, "faces"), 422, "faces takes no text")
    assert_problem(submit(own_http, captions="captions.txt"), 422, "captions")
    catalog.artifacts.remove(layout.captions(catalog.version_of("text")))
    assert_problem(submit(own_http), 422, "pbig models captions text FILE")
