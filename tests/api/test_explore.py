import base64
import io
import json
import zipfile

import numpy as np
import pytest

from tests.support.client import Session, assert_problem, decode_png
from tests.support.processes import run_pbig
from tests.support.studies import Study


def finished(http, **body):
    session = Session(http, **body)
    session.answer(0)
    session.do("finish")
    session.latent = np.array(session.get("/export").json()["latent"])
    session.named = {"id": session.view["id"], "token": session.token}
    return session


def test_an_interpolation_runs_from_one_result_to_the_other(http):
    ends = [finished(http, seed=seed) for seed in range(2)]
    body = {"sessions": [end.named for end in ends], "steps": 5}
    pictures = http.post("/v1/explore/interpolation", json=body).json()["pictures"]
    assert len(pictures) == 5
    for picture, end in zip(pictures[::4], ends, strict=True):
        drawn = decode_png(base64.b64decode(picture["image"].partition(",")[2]))
        assert abs(drawn - end.pixels(end.view["result"]["image"])).max() <= 1


def test_arithmetic_by_command(http, orchestrator, tmp_path):
    a, b = (finished(http, condition={"glasses": glasses}) for glasses in ("yes", "no"))
    link = f"{orchestrator.url}{b.link}"
    arguments = ["arithmetic", a.view["id"], "--minus", link, "--plus", link]
    result = run_pbig(tmp_path, "explore", *arguments, url=orchestrator.url)
    assert result.stdout == "explored/arithmetic-00.png\n", result.stderr
    saved = json.loads((tmp_path / "explored/arithmetic-00.json").read_text())
    assert saved["latent"] == pytest.approx(a.latent, abs=0.01)


def test_what_cannot_be_mixed(http, offer, conditioned):
    mine, unfinished = finished(http), Session(http)
    for other, status, cause in (
        (finished(http, model=offer(conditioned("text"))).named, 422, "different models"),
        ({"id": unfinished.view["id"], "token": unfinished.token}, 422, "finish it first"),
        ({"id": unfinished.view["id"], "token": mine.token}, 401, "doesn't open"),
    ):
        assert_problem(
            http.post("/v1/explore/consensus", json={"sessions": [mine.named, other]}),
            status,
            cause,
        )
    body = {"sessions": [mine.named, mine.named | {"weight": -1}]}
    assert_problem(http.post("/v1/explore/arithmetic", json=body), 422, "cancel out")


def test_a_study_exports_the_consensus_that_a_participant_may_not_ask_for(http):
    study = Study(http, targets=1, answers=2)
    people = [study.join().complete() for _ in range(2)]
    own = [{"id": person.id, "token": person.token} for person in people]
    assert_problem(http.post("/v1/explore/consensus", json={"sessions": own}), 403, "doesn't allow")
    body = {"sessions": [{"id": person.id} for person in people]}
    (picture,) = http.post("/v1/explore/consensus", json=body).json()["pictures"]
    exported = zipfile.ZipFile(io.BytesIO(study.get("/export", table="pictures").content))
    drawn = decode_png(base64.b64decode(picture["image"].partition(",")[2]))
    assert abs(decode_png(exported.read("consensus/main-0.png")) - drawn).max() <= 1
