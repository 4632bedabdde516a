"""A third party's strategy of one file, installed by entry point, works everywhere."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.support.client import Session, assert_problem
from tests.support.processes import CHECKOUT, Up, environment, operator, run_pbig
from tests.support.studies import Study

NAME = "hill-climbing"
LIBRARY = f"""
import pbig
search = pbig.Search(pbig.Model.load("faces"), strategy="{NAME}", choices=3, seed=4)
for choice in (1, 2):
    search.tell(query := search.ask(), choice)
assert (search.estimate.latent == query.latents[2]).all()
print(search.estimate.latent.tolist())
"""


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """Its package is on the path of each process that starts, beside one that is broken."""
    site = tmp_path_factory.mktemp("site")
    shutil.copy(CHECKOUT / "examples/hill_climbing.py", site)
    (info := site / "hill_climbing-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: hill-climbing\nVersion: 1.0\n")
    entries = f"[pbig.strategies]\n{NAME} = hill_climbing:SPEC\nbroken = no_such_module:SPEC\n"
    (info / "entry_points.txt").write_text(entries)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(site), prepend=os.pathsep)
        yield site


@pytest.fixture(scope="module")
def up(installed, tmp_path_factory):
    with Up(tmp_path_factory.mktemp("home")) as up:
        yield up.ready()


@pytest.fixture
def http(up):
    with operator(up.url) as client:
        yield client


def test_it_runs_in_the_library_and_the_services_alike(up, http):
    printed = subprocess.check_output(
        [sys.executable, "-c", LIBRARY], env=environment(home=up.folder)
    )
    session = Session(http, strategy=NAME, choices=3, seed=4)
    session.answer(1)
    assert (session.answer(2)["strategy"], session.view["progress"]) == (NAME, None)
    assert session.get("/export").json()["latent"] == json.loads(printed)
    refining = session.post("/refinements", revision=session.view["revision"])
    assert_problem(refining, 422, "offers no refinements")


@pytest.mark.parametrize(
    ("strategy", "status", "cause"),
    [("guess", 422, f"pbig, {NAME}"), ("broken", 500, "No module named 'no_such_module'")],
)
def test_no_other_strategy_stands_in_for_one_that_is_missing(http, strategy, status, cause):
    reply = http.post("/v1/sessions", json={"model": "faces", "strategy": strategy})
    assert_problem(reply, status, cause)


@pytest.mark.parametrize("mode", ["viewed", "shared"])
def test_it_runs_in_a_studys_arm(http, mode):
    arm = {"name": "climb", "strategy": NAME, "settings": {"sigma": 0.3}}
    study = Study(http, mode=mode, arms=[arm])
    person = study.join()
    assert not {"stop", "sliders"} & set(person.view["study"]["aids"])
    assert person.complete().ending()["outcome"] == "completed"
    assert [(row["strategy"], row["embedding"]) for row in study.rows()] == [(NAME, "")] * 3
    assert study.details["frozen"]["arms"][0]["settings"] == {"sigma": 0.3}
    wrong = study.details["spec"] | {"arms": [arm | {"settings": {"sigma": -1}}]}
    assert_problem(http.post("/v1/studies", json=wrong), 422, "arms.0.settings.sigma")


@pytest.mark.parametrize("where", [[], ["--workers"]])
def test_it_runs_in_the_benchmark(up, tmp_path, where):
    quick = ["--judge", "colour", "--answers", 20, "--targets", 2, "--neighbours", 0]
    options = ["--strategy", NAME, "--set", "sigma=0.4", "--out", tmp_path, *quick, *where]
    result = run_pbig(up.folder, "bench", "faces", *options, url=up.url)
    assert result.returncode == 0, result.stderr
    results = json.loads((tmp_path / "results.json").read_text())
    assert results["plan"]["arms"][0]["settings"] == {"sigma": 0.4}
    first, *_, last = results["arms"][0]["curve"]
    assert last["mean"] < first["mean"]


def test_a_study_can_be_exported_after_its_strategy_is_uninstalled(
    installed, tmp_path, monkeypatch
):
    with Up(tmp_path) as up, operator(up.ready().url) as http:
        study = Study(http, arms=[{"name": "climb", "strategy": NAME}])
        study.join().complete()
    monkeypatch.setenv("PYTHONPATH", os.environ["PYTHONPATH"].replace(str(installed), "nowhere"))
    with Up(tmp_path) as up, operator(up.ready().url) as study.http:
        assert [row["strategy"] for row in study.rows()] == [NAME] * 3
        assert len(study.http.get("/v1/studies").json()["studies"]) == 1
        assert_problem(study.knock(), 422, "unknown strategy")
