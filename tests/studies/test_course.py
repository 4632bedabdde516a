"""What a participant is shown and may do, from the practice round to the rating."""

import io
import json
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

from tests.support.client import assert_problem
from tests.support.processes import eventually, run_pbig
from tests.support.studies import Study, carefully, contrarily, upload

NO_AIDS = {"undo": False, "estimate": False, "stop": False}


def test_a_token_allows_only_what_the_study_does(http):
    person = Study(http, arms=[{"name": "bare", "aids": NO_AIDS}]).join()
    view = person.answer(0)
    assert (view["estimate"], view["filmstrip"], view["progress"]) == (None, [], None)
    revision = {"revision": view["revision"]}
    refused = [
        *(person.get(path) for path in ("/export", "/estimates")),
        *(
            person.post(f"/{call}", **revision)
            for call in ("undo", "best", "refinements", "adjust", "finish")
        ),
        person.post("/condition", **revision, condition={}),
        person.post("/projections?revision=0"),
    ]
    assert [reply.status_code for reply in refused] == [403] * len(refused)
    assert person.complete().view["result"] is None


def test_the_aids_of_an_arm(http, faces):
    study = Study(http, arms=[{"name": "all", "aids": {"upload": True}}])
    person, file = study.join(), io.BytesIO()
    Image.fromarray(
        wanted := faces.generate(faces.space.sample(1, np.random.default_rng(5)))[0]
    ).save(file, "png")
    before = person.pixels(person.view["estimate"]["image"])
    path = f"{person.path}/projections?revision={person.view['revision']}"
    assert http.post(path, headers=person.headers, content=file.getvalue()).is_success
    after = person.pixels(person.refresh()["estimate"]["image"])
    assert abs(after - wanted).mean() < abs(before - wanted).mean() / 2
    person.answer(0)
    person.do("undo")
    person.do("refinements")
    person.do("adjust", picture=1)
    person.complete()
    rows = [(row["choice"], row["undone"]) for row in study.rows()]
    assert rows == [("0", "true"), ("adjusted", "false"), ("0", "false"), ("0", "false")]


def test_a_semi_viewed_target_is_sent_for_its_time_only(http):
    person = Study(http, mode="semi-viewed", viewing_seconds=1.5, delay_seconds=1.5).join()
    url = person.view["target"]["image"]
    time.sleep(1.6)  # The time runs from the first look.
    assert (person.refresh()["query"], person.stage) == (None, "ready")
    for _ in range(2):
        assert http.get(url).headers["cache-control"] == "no-store"
    assert (person.refresh()["query"], person.stage) == (None, "viewing")
    for stage in ("waiting", "search"):
        eventually(lambda stage=stage: person.refresh()["study"]["stage"] == stage)
        assert person.view["target"] is None
        assert_problem(http.get(url), 403, "is over")
    assert person.complete().ending()["outcome"] == "completed"


def test_practice_has_its_own_target_and_counts_for_nothing(http):
    study = Study(http, practice=2)
    person = study.join()
    practised = person.pixels(person.view["target"]["image"])
    assert (person.stage, person.view["study"]["budget"]) == ("practice", 2)
    person.answer(0)
    view = person.answer(1)
    assert (person.stage, view["answers"], view["can_undo"]) == ("search", 0, False)
    assert abs(person.pixels(view["target"]["image"]) - practised).mean() > 1
    person.complete()
    assert [(row["practice"], row["undone"]) for row in study.rows()] == [("true", "false")] * 2 + [
        ("false", "false")
    ] * 3


def test_the_last_steps_count_once_however_often_they_are_sent(http):
    study = Study(http, answers=1, rating=True, survey_url="https://survey.example/s?lang=en")
    person = study.join()
    last = {"query_id": person.view["query"]["id"], "choice": 1}
    assert_problem(person.post("/rating", likeness=5), 409, "isn't waiting")
    for path, body in (("/answers", last), ("/rating", {"likeness": 5})):
        assert_problem(person.get("/ending"), 409, "hasn't finished")
        with ThreadPoolExecutor(6) as pool:
            replies = [pool.submit(person.post, path, **body) for _ in range(6)]
        assert {reply.result().status_code for reply in replies} == {200}
    assert_problem(person.post("/rating", likeness=1), 409, "isn't waiting")
    assert_problem(person.post("/answers", **last | {"choice": 0}), 409, "different answer")
    assert (len(study.rows()), study.rows("participants")[0]["likeness"]) == (1, "5")
    assert (
        person.ending()["survey_url"] == f"https://survey.example/s?lang=en&participant={person.id}"
    )


@pytest.mark.parametrize("strategy", ["ideal-point", "pbig"])
def test_checks_tell_care_from_its_lack_and_keep_the_target_from_the_search(http, strategy):
    study = Study(
        http,
        answers=16,
        seed=0,
        checks={"attention": 4, "repeats": 4},
        arms=[{"name": "a", "strategy": strategy}],
    )
    careful, careless = study.join().complete(carefully), study.join().complete(contrarily)
    people = {row["participant"]: row for row in study.rows("participants")}
    assert [people[careful.id][k] for k in ("attention_failed", "repeats_failed")] == ["0", "0"]
    assert float(people[careful.id]["reliability"]) > 0.9
    assert people[careless.id]["flags"].split()[:2] == ["attention", "unreliable"]
    rows = study.rows()
    assert len(rows) == 32

    checks = {row["query_id"]: row["check"] for row in rows if row["participant"] == careful.id}
    assert sorted(filter(None, checks.values())) == sorted(
        ["match", "twins", "swapped", "repeat"] * 2
    )
    lines = study.get("/export", table="latents", format="jsonl").text.splitlines()
    latents = [row for row in map(json.loads, lines) if row["participant"] == careful.id]
    (target,) = [row["latent"] for row in latents if row["role"] == "target"]
    assert [checks[r["query_id"]] for r in latents if r["query_id"] and r["latent"] == target] == [
        "match"
    ] * 2


def test_a_rejection_outlasts_undo_and_a_reload(http):
    study = Study(http, mode="free", answers=8, checks={"attention": 4, "reject_after": 2})
    person = study.join("someone", submission="secret")
    while not person.view["query"]["instruction"]:
        person.answer(0)
    person.answer(0)
    person.do("undo")
    person.answer("equal")
    person.complete()
    again = study.join("someone", submission="secret")
    assert (again.view["query"], again.ending()["code"]) == (None, study.codes["rejected"])
    assert [row["correct"] for row in study.rows() if row["check"]] == ["false", "true", "false"]
    assert study.taken == 0


def test_uploaded_targets_and_told_attributes(http):
    person = Study(http, pictures=[upload(http, "red")]).join()
    assert abs(person.pixels(person.view["target"]["image"]) - [255, 0, 0]).max() < 4
    study = Study(http, condition={"glasses": "yes"}, arms=[{"name": "a", "told_attributes": True}])
    condition = study.join().view["condition"]
    assert (sorted(condition), condition["glasses"]) == (["glasses", "hair"], "yes")


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"model": "cats"}, "model: unknown model"),
        ({"pictures": ["../../store.sqlite3"]}, "pictures.0: no picture"),
        (
            {"arms": [{"name": "a", "condition": {"hair": "green"}}]},
            "arms.0.condition: unknown value",
        ),
        ({"mode": "shared", "arms": [{"name": "a", "aids": {"undo": True}}]}, "arms.0.aids.undo"),
        ({"mode": "line-up", "source": "nothing"}, "source: unknown study"),
    ],
)
def test_a_wrong_study_names_its_field(http, fields, cause):
    usual = {"name": "a", "model": "faces", "mode": "viewed", "answers": 3, "participants": 4}
    assert_problem(http.post("/v1/studies", json=usual | fields), 422, cause)


def until_a_check(person):
    while not person.view["query"]["instruction"]:
        person.answer(0)


def test_fine_tuning_skips_no_check(http):
    study = Study(http, answers=12, checks={"attention": 3, "repeats": 3})
    person = study.join()
    person.answer(0)  # A repeat needs a query before it.
    while person.view["query"]:
        if (reply := person.post("/refinements", revision=person.view["revision"])).is_success:
            person.refresh()
            person.do("adjust", picture=1)
        else:
            assert_problem(reply, 403, "answer this question first")
            assert person.post(
                "/adjust", revision=person.view["revision"], picture=1
            ).is_client_error
            person.answer(0)
    (row,) = study.rows("participants")
    assert (row["attention_checks"], row["repeats"]) == ("3", "3")


def test_a_check_fails_once_however_far_back_a_person_goes(http):
    study = Study(http, mode="free", answers=8, checks={"attention": 2, "reject_after": 2})
    person = study.join()
    until_a_check(person)
    person.answer(0)
    person.do("undo")
    person.do("undo")
    until_a_check(person)
    person.answer(0)
    assert person.complete(lambda _: "equal").ending()["outcome"] == "completed"
    (row,) = study.rows("participants")
    assert (row["attention_checks"], row["attention_failed"]) == ("2", "1")


def test_rejecting_after_one_miss_is_warned_of(orchestrator, tmp_path):
    fields = "name: a\nmodel: faces\nmode: free\nanswers: 40\nparticipants: 1\n"
    for misses in (1, 2):
        (tmp_path / "a.yaml").write_text(f"{fields}checks: {{reject_after: {misses}}}")
        result = run_pbig(tmp_path, "studies", "create", "a.yaml", url=orchestrator.url)
        assert result.returncode == 0
        assert ("line 6: checks.reject_after: " in result.stderr) == (misses == 1)
        assert ("Prolific" in result.stderr) == (misses == 1)


def test_the_export_says_how_long_a_target_was_on_screen(http):
    study = Study(http, mode="semi-viewed", viewing_seconds=30)
    reports = {"whole": [1, 99_000, 5], "missed": [0], "silent": []}
    people = {}
    for name, times in reports.items():
        person = study.join(name)
        people[person.id] = name
        assert_problem(person.post("/viewing", milliseconds=1), 403, "no target")
        person.pixels(person.view["target"]["image"])
        assert all(person.post("/viewing", milliseconds=ms).is_success for ms in times)
    seen = {people[row["participant"]]: row["viewed_seconds"] for row in study.rows("participants")}
    assert seen == {"whole": "30.0", "missed": "0.0", "silent": ""}
