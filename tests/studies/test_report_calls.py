"""A report through the API and the command, from real answers that a real worker scores."""

import csv
import io
import time
from zipfile import ZipFile

import httpx
import numpy as np
import pytest

from pbig.errors import PbigError
from pbig.store.connect import StoreSettings, open_store
from pbig_cli import report as command
from pbig_orchestrator.links import Links
from pbig_orchestrator.tokens import Signer
from tests.support.processes import KEY, Service, run_pbig
from tests.support.studies import Study, carefully, upload

COLOURS = ["red", "green", "blue", "white", "black", "tan"]


@pytest.fixture
def http(own_http):
    return own_http


@pytest.fixture
def run(http, monkeypatch, tmp_path):
    """Runs the command in this process, where it can be made less patient."""
    monkeypatch.setenv("PBIG_ADMIN_KEY", KEY)
    monkeypatch.setattr(command, "_WORKER_SECONDS", 0)
    return lambda study, wait: command.report(study.id, tmp_path, wait, str(http.base_url))


def rows(path):
    return list(csv.DictReader(io.StringIO(path.read_text("utf-8"))))


def test_with_no_worker_the_command_says_so_and_can_go_without(http, run, tmp_path, capsys):
    study = Study(http, answers=1, judge="colour", arms=[{"name": "a", "interview": True}])
    study.join().complete()
    with pytest.raises(PbigError, match=r"no worker seems to be running.*--no-wait"):
        run(study, wait=True)
    assert not (tmp_path / "report.html").exists()
    run(study, wait=False)
    assert "Not scored yet: 1 person" in capsys.readouterr().err
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "Not scored yet: 1 person" in page
    assert "It began with questions in words" in page
    http.delete(study.path)


def test_from_answers_to_the_report_and_its_line_ups(http, home, own_redis, tmp_path):
    pictures, arms = [upload(http, c) for c in COLOURS], [{"name": "a"}, {"name": "b"}]
    study = Study(http, arms=arms, pictures=pictures, participants=12, answers=3, judge="colour")
    for i in range(12):
        if i == 8:
            assert http.patch(study.path, json={"debrief": "Thank you"}).status_code == 200
        person = study.join()
        while person.view["query"]:
            person.answer(0, milliseconds=100 if i == 0 else 2000)
    line_up = Study(http, name="=Judges", mode="line-up", source=study.id, answers=4)
    for _ in range(3):
        judge = line_up.join()
        while judge.view["query"]:
            judge.answer(carefully(judge), milliseconds=2000)

    with Service("worker", home, redis_url=own_redis.url):
        result = run_pbig(tmp_path, "studies", "report", study.id, "--out", "o", url=http.base_url)
    assert result.returncode == 0, result.stderr
    report, out = study.get("/report").json(), tmp_path / "o"
    assert result.stdout == f"{report['everyone']['statement']}\no/report.html\n"

    exported = study.rows("participants")
    distances = [row for row in rows(out / "arms.csv") if row["measure"] == "distance"]
    assert len(distances) == 4
    for row in distances:
        kept = [p for p in exported if row["people"] == "everyone" or not p["flags"]]
        own = [float(p["distance"]) for p in kept if p["arm"] == row["arm"]]
        assert float(row["low"]) < float(row["mean"]) == pytest.approx(np.mean(own), abs=1e-3)
    assert sum(int(row["count"]) for row in distances) == 12 + 11
    assert [(v["people"], v["changed"]) for v in report["versions"]] == [(8, []), (4, ["debrief"])]

    (judged,) = report["everyone"]["line_ups"]
    assert line_up.get("/report").json()["everyone"]["line_ups"] == [judged]
    for arm, figure in judged["picked"].items():
        hits = [row["correct"] == "true" for row in line_up.rows() if row["subject_arm"] == arm]
        assert (figure["count"], figure["mean"]) == pytest.approx((len(hits), np.mean(hits)), 1e-3)
    html = (out / "report.html").read_text("utf-8")
    assert html.count("data:image/png") == 6 + 11
    assert html.count("data:image/svg") == len(list((out / "plots").iterdir())) > 8


def test_links_need_no_key_and_cannot_be_altered(http):
    study = Study(http, mode="free")
    study.join().complete()
    links = study.post("/report/downloads").json()
    with httpx.Client(base_url=http.base_url, timeout=60) as anybody:
        page, bundle = anybody.get(links["html"]), anybody.get(links["zip"])
        assert page.headers["content-type"] == "text/html; charset=utf-8"
        assert page.headers["content-security-policy"].startswith("default-src 'none';")
        assert {"report.html", "arms.csv"} < set(ZipFile(io.BytesIO(bundle.content)).namelist())
        expires = links["html"].split("/")[-2]
        assert int(expires) <= time.time() + 60
        assert anybody.get(links["html"].replace(expires, f"{expires}0")).status_code == 403
        for path in ("/report", "/report/report.html"):
            assert anybody.get(study.path + path).status_code == 401
        assert anybody.post(f"{study.path}/report/downloads").status_code == 401
    assert http.get("/v1/studies/unknown/report").status_code == 404


async def test_a_link_expires(http, home, own_redis):
    async with open_store(StoreSettings(home=home, redis_url=own_redis.url)) as store:
        links = Links("", await Signer.open(store))
    path = f"{Study(http).path}/report/downloads/{int(time.time()) - 1}/report.html"
    reply = http.get(links.signed(path))
    assert (reply.status_code, "expired" in reply.json()["detail"]) == (403, True)


def test_a_failed_scoring_is_named(http, home, own_redis, run, monkeypatch):
    study = Study(http, answers=1, judge="colour", pictures=[picture := upload(http, "olive")])
    study.join().complete()
    next((home / "artifacts" / "targets").rglob(f"{picture}*")).unlink()
    monkeypatch.setattr(command, "_WORKER_SECONDS", 120)
    with (
        Service("worker", home, redis_url=own_redis.url),
        pytest.raises(PbigError, match="is missing"),
    ):
        run(study, wait=True)
