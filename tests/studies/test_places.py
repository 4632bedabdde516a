"""The quota governs newcomers only: whoever has begun can finish, and everybody gets a code."""

import time

from tests.support.client import assert_problem
from tests.support.processes import eventually
from tests.support.studies import Study, upload

ARMS = [{"name": "a"}, {"name": "b"}]
BRIEFLY = 0.02  # Minutes


def paid(study):
    rows = study.rows("payments")
    return {row["platform_id"]: (row["code"], row["beyond_quota"]) for row in rows}


def test_unused_places_go_first_and_one_who_was_away_gets_theirs_back(http):
    study = Study(http, participants=100, abandon_minutes=BRIEFLY)
    away = study.join("away")
    away.answer(0)
    eventually(lambda: study.taken == 0)
    assert_problem(away.get("/ending"), 409, "hasn't finished")
    study.join("new").complete()
    assert away.complete().ending()["outcome"] == "completed"
    assert sorted(row["target"] for row in study.rows("participants")) == ["0", "1"]
    assert set(paid(study).values()) == {(study.codes["completed"], "false")}


def test_one_whose_place_was_given_away_finishes_beyond_the_quota(http):
    study = Study(http, participants=1, arms=ARMS, abandon_minutes=BRIEFLY, rating=True)
    away = study.join("away").complete()  # All but the rating.
    eventually(lambda: study.taken == 0)
    study.join("new").complete().post("/rating", likeness=3)
    study.post("/close")
    assert away.post("/rating", likeness=5).status_code == 200
    code = study.codes["completed"]
    assert (away.ending()["code"], study.taken) == (code, 2)
    assert paid(study) == {"new": (code, "false"), "away": (code, "true")}
    beyond = {row["participant"] for row in study.rows() if row["beyond_quota"] == "true"}
    assert (beyond, len({row["arm"] for row in study.rows()})) == ({away.id}, 1)
    away.post("/withdraw")
    assert study.taken == 1


def test_a_delay_is_no_absence_and_nobody_is_locked_out_after_it(http):
    times = {"viewing_seconds": 0.5, "delay_seconds": 5, "replace_minutes": 0.001}
    study = Study(http, mode="semi-viewed", participants=1, abandon_minutes=BRIEFLY, **times)
    person = study.join()
    person.pixels(person.view["target"]["image"])
    time.sleep(4)
    assert_problem(study.knock(), 409, "full")
    eventually(lambda: study.taken == 0)
    study.join()
    assert person.refresh()["study"]["stage"] == "search"
    assert person.complete().ending()["outcome"] == "completed"


def test_a_newcomer_replaces_somebody_who_has_gone_silent(http):
    study = Study(http, participants=1, replace_minutes=0.05)
    silent = study.join("silent")
    assert_problem(study.knock("early"), 409, "full")
    eventually(lambda: study.get("/invitation").json()["unavailable"] is None)
    assert study.taken == 1  # Until somebody needs the place.
    silent.answer(0)
    assert_problem(study.knock("early"), 409, "full")
    eventually(lambda: study.get("/invitation").json()["unavailable"] is None)
    study.join("replacement")
    statuses = {row["platform_id"]: row["status"] for row in study.rows("payments")}
    assert statuses == {"silent": "abandoned", "replacement": "active"}
    assert silent.complete().ending()["outcome"] == "completed"


def test_somebody_who_is_turned_away_gets_a_code_of_their_own(http):
    study = Study(http, participants=1, debrief="Why we asked", codes={"turned_away": "NOROOM"})
    study.join()
    for action, cause in (("/open", "full"), ("/pause", "paused"), ("/close", "closed")):
        study.post(action)
        assert_problem(reply := study.knock("late"), 409, cause)
        ending = reply.json()["ending"]
        assert ending == study.get("/invitation").json()["ending"]
        assert (ending["outcome"], ending["code"], ending["debrief"]) == (
            "turned_away",
            "NOROOM",
            "",
        )
        assert ending["completion_url"].endswith("cc=NOROOM")
    assert len(study.rows("payments")) == 1


def look_and_withdraw(study):
    person = study.join()
    seen = person.pixels(person.view["target"]["image"])
    person.post("/withdraw")
    return seen


def test_withdrawing_gives_no_second_look_at_a_target(http):
    red, blue = upload(http, "red"), upload(http, "blue")
    for fields in (
        {"participants": 1},
        {"participants": 2, "arms": ARMS},
        {"participants": 4, "arms": ARMS, "targets": 2},
        {"participants": 4, "arms": ARMS, "pictures": [red, blue]},
    ):
        study = Study(http, mode="semi-viewed", **fields)
        first, second = look_and_withdraw(study), look_and_withdraw(study)
        assert abs(first - second).mean() > 2, fields
        for _ in range(fields["participants"]):  # No place is lost, and the arms stay paired.
            study.join()
        cells = {
            (r["arm"], r["target"]) for r in study.rows("participants") if r["status"] == "active"
        }
        assert len(cells) == fields["participants"]
        assert len({target for _, target in cells}) == max(fields["participants"] // 2, 1)
