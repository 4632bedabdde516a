"""Consent, places, resuming, leaving and previews."""

import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.support.client import assert_problem
from tests.support.processes import eventually
from tests.support.studies import Participant, Study

ARMS = [{"name": "a"}, {"name": "b", "choices": 3}]


def test_the_smallest_study_from_link_to_code(http):
    study = Study(http)
    assert study.details["link"] == f"/?study={study.id}"
    person = study.join("someone")
    assert_problem(person.get("/ending"), 409, "hasn't finished")
    assert study.codes["completed"] not in person.get().text + study.get("/invitation").text
    person.complete()
    assert (person.view["status"], person.view["answers"]) == ("finished", 3)
    code = study.codes["completed"]
    assert (
        person.ending()["completion_url"]
        == f"https://app.prolific.com/submissions/complete?cc={code}"
    )
    assert [row["number"] for row in study.rows()] == ["1", "2", "3"]
    (row,) = study.rows("participants")
    assert (row["status"], row["consent_version"]) == (
        "completed",
        study.details["consent_version"],
    )


def test_nothing_is_stored_without_consent(http, redis_server):
    study = Study(http, debrief="Why we asked")
    assert_problem(study.knock("shy-person", consent=False), 422, "consent")
    assert_problem(study.knock("shy-person", consent_version="old"), 422, "consent_version")
    assert study.post("/resume", participant="shy-person").json() is None
    ending = study.post("/decline", participant="shy-person").json()
    assert (ending["code"], ending["debrief"]) == (study.codes["declined"], "Why we asked")
    assert (study.taken, study.rows("payments")) == (0, [])
    stored = b"".join(file.read_bytes() for file in redis_server.folder.rglob("*.aof"))
    assert study.id.encode() in stored
    assert b"shy-person" not in stored


def test_the_quota_holds_for_a_crowd_on_two_replicas(http, start_orchestrator):
    study = Study(http, participants=40, arms=ARMS, targets=5)
    with start_orchestrator() as other, httpx.Client(timeout=120) as client:
        urls = [str(http.base_url), other.url]

        def join(i):
            body = {"participant": f"person {i % 150}", "submission": "same", "consent": True}
            while (
                reply := client.post(f"{urls[i % 4 // 2]}{study.path}/join", json=body)
            ).status_code == 503:
                time.sleep(0.5)
            return reply

        with ThreadPoolExecutor(100) as pool:
            replies = list(pool.map(join, range(200)))
    assert len({reply.json()["id"] for reply in replies if reply.is_success}) == 40
    assert {reply.json()["detail"] for reply in replies if reply.is_error} == {"this study is full"}
    cells = Counter((row["arm"], row["target"]) for row in study.rows("participants"))
    assert (len(cells), set(cells.values())) == (10, {4})


def test_only_the_whole_link_reopens_a_session(http):
    study = Study(http, participants=1)
    first = study.join("someone", submission="secret")
    first.answer(0)
    again = study.join(" someone ", submission="secret")
    assert (again.id, again.token, again.view["answers"]) == (first.id, first.token, 1)
    for guess in ({}, {"submission": "other"}):
        assert_problem(study.knock("someone", **guess), 409, "already taken part")
        assert_problem(study.post("/resume", participant="someone", **guess), 409, "already")
    assert Study(http).join("someone").id != first.id


@pytest.mark.parametrize(
    ("participant", "cause"),
    [
        ("{{%PROLIFIC_PID%}}", "hasn't filled"),
        (None, "needs a link"),
        ("a\nb", "control"),
        ("a" * 129, "128"),
    ],
)
def test_a_broken_link_is_refused(http, participant, cause):
    assert_problem(Study(http, anonymous=False).knock(participant), 422, cause)


def test_pausing_and_closing_stop_only_newcomers(http):
    study = Study(http, draft=True)
    assert_problem(study.knock(), 409, "hasn't opened")
    study.post("/open")
    person = study.join()
    study.post("/pause")
    assert_problem(study.knock(), 409, "paused")
    study.post("/open")
    study.join()
    study.post("/close")
    assert_problem(study.knock(), 409, "closed")
    assert_problem(study.post("/open"), 409, "stays closed")
    assert person.complete().ending()["outcome"] == "completed"


def test_an_abandoned_place_goes_to_somebody_with_another_id(http):
    study = Study(http, participants=1, arms=ARMS, abandon_minutes=0.04)
    gone = study.join("first")
    gone.answer(0)
    eventually(lambda: study.taken == 0)
    gone.answer(1)  # It was still free.
    assert study.taken == 1
    eventually(lambda: study.taken == 0)
    late = study.join("second").complete()
    assert late.id != gone.id
    assert_problem(
        gone.post("/answers", query_id=gone.view["query"]["id"], choice=0), 409, "no answers"
    )
    assert (gone.ending()["outcome"], gone.ending()["code"]) == ("abandoned", None)
    rows = study.rows()
    assert Counter(row["status"] for row in rows) == {"abandoned": 2, "completed": 3}
    assert len({row["arm"] for row in rows}) == 1


def test_withdrawing_erases_answers_and_keeps_what_paying_needs(http):
    study = Study(http)
    person = study.join("someone", submission="secret").complete()
    for _ in range(2):
        assert person.post("/withdraw").json()["code"] == study.codes["withdrawn"]
    assert http.get(person.view["estimate"]["image"]).status_code == 404
    assert (study.rows(), study.taken) == ([], 0)
    assert [(r["platform_id"], r["status"]) for r in study.rows("payments")] == [
        ("someone", "withdrawn")
    ]
    assert_problem(study.knock("someone", submission="secret"), 404, "deleted")


def test_erasing_leaves_nothing_and_frees_the_place(http, home, redis_server):
    study = Study(http)
    person = study.join("a/b c", submission="secret").complete()
    eventually(lambda: list(home.rglob(f"{person.id}*")))
    assert http.delete(f"{study.path}/participants/a%2Fb%20c").status_code == 204
    assert (study.rows(), study.rows("payments"), study.taken) == ([], [], 0)
    assert not list(home.rglob(f"{person.id}*"))
    eventually(
        lambda: (
            redis_server.client.keys(f"*{person.id}*")
            == [f"pbig:record:erased:{person.id}".encode()]
        )
    )
    assert_problem(study.knock("a/b c", submission="secret"), 409, "already taken part")


def test_a_preview_leaves_no_data(http):
    study = Study(http, draft=True, mode="shared", arms=ARMS)
    token = study.post("/preview", arm="b", minutes=0.1).json()["token"]
    assert_problem(study.knock(preview=token.replace("1-", "0-", 1)), 403, "wrong")
    person = Participant(http, study.knock(preview=token))
    assert (len(person.view["query"]["images"]), person.view["study"]["preview"]) == (3, True)
    assert person.complete().ending()["code"] == study.codes["completed"]
    withdrawn = Participant(http, study.knock(preview=token))
    assert withdrawn.post("/withdraw").is_success
    assert (study.rows(), study.rows("payments"), study.taken) == ([], [], 0)
    assert study.get("/progress").json()["searches"] == []
    eventually(lambda: person.get().status_code == person.get("/ending").status_code == 404)
    eventually(lambda: withdrawn.get("/ending").status_code == 404)
    assert_problem(study.knock(preview=token), 403, "expired")


def test_deleting_a_study(http, redis_server):
    study = Study(http, mode="shared")
    person = study.join().complete()
    assert http.delete(study.path).status_code == 204
    assert_problem(study.knock(), 404, "unknown study")
    assert_problem(person.get(), 404, "deleted")
    eventually(lambda: redis_server.client.keys(f"*{study.id}*") == [])
