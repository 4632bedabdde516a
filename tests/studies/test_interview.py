"""Arms whose searches begin with questions in words."""

import io
import json

import pytest
from pyarrow import parquet

from pbig.studies.checks import schedule
from pbig.studies.logs import begin_session
from pbig.studies.session import ParticipantSession
from pbig.studies.to_score import ToScore
from tests.support.client import assert_problem
from tests.support.labelled import labelled
from tests.support.studies import Study

ARM = {"name": "a", "interview": True}


def stored(redis_server, person):
    entries = redis_server.client.lrange(f"pbig:log:session:{person.id}", 0, -1)
    created, *rest = map(ParticipantSession.codec.decode, entries)
    return begin_session(person.id, created).extend(rest)


def test_only_its_arm_has_an_interview_and_an_open_study_keeps_it(http):
    study = Study(http, arms=[ARM, {"name": "b"}])
    assert study.get("/invitation").json()["outline"]["interview"]
    views = [study.join().view for _ in range(2)]
    asked = {view["interview"]: view["query"]["attribute"] for view in views}
    assert (asked[True]["name"], asked[False]) == ("hair", None)
    assert_problem(study.edit(arms=[{"name": "a"}, {"name": "b"}]), 422, "arms: it can't change")


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"arms": [ARM | {"strategy": "pbig"}]}, "the pbig strategy can't ask in words"),
        ({"arms": [ARM | {"told_attributes": True}]}, "told_attributes leaves nothing"),
        ({"mode": "line-up", "source": "s1"}, "in mode line-up nobody has their own search"),
        ({"mode": "shared"}, "in mode shared nobody has their own search"),
        ({"condition": {"hair": "grey", "glasses": "no"}}, "this arm's search on faces has no"),
    ],
)
def test_an_arm_that_could_ask_nothing_is_refused(http, fields, cause):
    usual = {"name": "A", "model": "faces", "mode": "viewed", "answers": 3, "participants": 1}
    reply = http.post("/v1/studies", json=usual | {"arms": [ARM]} | fields)
    assert_problem(reply, 422, f"arms.0.interview: {cause}")


def test_answers_in_words_count_but_are_no_choices_among_pictures(http, redis_server):
    fields = {"answers": 8, "practice": 1, "rating": True, "training_consent": "Yes?", "seed": 0}
    study = Study(http, arms=[ARM], checks={"attention": 1, "repeats": 3}, **fields)
    person = study.join(training=True)
    assert person.view["query"]["attribute"] is None  # Practice is for comparing pictures.
    person.answer(0)
    while query := person.view["query"]:
        words = query["attribute"]
        person.answer(len(words["values"]) - 1 if words else 0, milliseconds=9 if words else 900)
    session = stored(redis_server, person)
    person.post("/rating", likeness=4)

    _, *rows = study.rows()
    words = [row for row in rows if row["question"] == "attribute"]
    assert (len(rows), words) == (8, rows[: len(words)])
    assert [words[0][name] for name in ("choice", "attribute", "value")] == ["5", "hair", "grey"]
    assert [bool(row["check"]) for row in words] == [False] * len(words)
    assert sum(bool(row["check"]) for row in rows) == 4
    assert {row["attribute"] + row["value"] for row in rows[len(words) :]} == {""}

    quality = study.get(f"/participants/{person.id}").json()["summary"]["quality"]
    assert (quality["evidence"]["answers"], quality["top_side_share"]) == (8 - len(words), 1)
    assert quality["evidence"]["fast_answers"] == 0
    assert len(ToScore.of(session).answers) == 8 - len(words) - 1
    pairs = parquet.read_table(io.BytesIO(study.get("/export", table="pairs").content))
    compared = {row["query_id"] for row in rows if row not in words and not row["check"]}
    assert set(pairs["query_id"].to_pylist()) == compared
    samples = {row["query_id"] for row in study.rows("latents") if row["role"] == "sample"}
    assert samples == {row["query_id"] for row in words}

    for in_words in range(5):
        assert min(due := schedule(session.assignment, True, 0, in_words)) >= in_words
        assert len(due) == 4


def test_every_format_names_the_value_and_a_spreadsheet_runs_none(http, offer, tmp_path):
    model = offer(labelled(tmp_path / "sums", "@sum", ["=1+1", "unsure", "-2"]))
    study = Study(http, model=model, arms=[ARM])
    person = study.join()
    for choice in (0, 1, "unsure"):
        person.answer(choice)
        person.do("undo")
    first = study.rows()[0]
    assert (first["attribute"], first["value"]) == ("'@sum", "'=1+1")
    lines = study.get("/export", format="jsonl").text.splitlines()
    table = parquet.read_table(io.BytesIO(study.get("/export", format="parquet").content))
    for rows in (map(json.loads, lines), table.to_pylist()):
        given = [(row["choice"], row["value"]) for row in rows]
        assert given == [("0", "=1+1"), ("1", "unsure"), ("unsure", None)]


def test_a_starting_picture_can_follow_words_but_not_pictures(http):
    person = Study(http, answers=9, arms=[ARM | {"aids": {"upload": True}}]).join()
    photo = http.get(person.view["target"]["image"]).content

    def upload():
        path = f"{person.path}/projections?revision={person.view['revision']}"
        return http.post(path, content=photo, headers=person.headers)

    assert person.answer(0)["study"]["can_upload"]
    assert upload().status_code == 200
    assert (person.refresh()["answers"], person.view["query"]["attribute"]) == (1, None)
    assert not person.answer(0)["study"]["can_upload"]
    assert_problem(upload(), 409, "before the first answer about pictures")
