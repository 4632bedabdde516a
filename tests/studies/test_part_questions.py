"""Arms whose queries and answers may be about one part of the pictures."""

import io

import pytest
from pyarrow import parquet

from pbig.models.folder import read_folder
from tests.support.client import assert_problem
from tests.support.processes import eventually
from tests.support.studies import Study

ARMS = [{"name": "a", "parts": True, "choices": 4}]


def test_only_an_arm_with_parts_has_them(http):
    study = Study(http, arms=[*ARMS, {"name": "b"}])
    frozen = [arm["parts"] for arm in study.get("/export", table="study").json()["frozen"]["arms"]]
    assert [bool(parts) for parts in frozen] == [True, False]
    assert sorted((study.join().view["parts"] for _ in range(2)), key=len) == frozen[::-1]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"arms": [ARMS[0] | {"strategy": "pbig"}]}, "the pbig strategy can't ask about parts"),
        ({"mode": "line-up", "source": "s1"}, "mode line-up has no search"),
        ({"model": "unlearned"}, "this arm's search on unlearned has no embedding with parts"),
    ],
)
def test_an_arm_that_could_ask_about_no_part_is_refused(http, offer, variant, fields, cause):
    manifest = variant / "model.json"
    manifest.write_text(manifest.read_text().replace('"faces"', '"unlearned"'))
    offer(read_folder(variant))
    usual = {"name": "A", "model": "faces", "mode": "free", "answers": 3, "participants": 1}
    reply = http.post("/v1/studies", json=usual | {"arms": ARMS} | fields)
    assert_problem(reply, 422, f"arms.0.parts: {cause}")


@pytest.mark.parametrize("mode", ["free", "viewed", "shared"])
def test_the_export_has_the_part_and_the_pairs_have_whole_pictures_alone(http, mode):
    checks = {"attention": 0, "repeats": 0}
    fields = {"answers": 12, "practice": 1, "checks": checks, "training_consent": "Yes?", "seed": 0}
    study = Study(http, mode=mode, arms=ARMS, **fields)
    person, expected = study.join(training=True), []
    while query := person.view["query"]:
        asked = query["part"]["name"] if query["part"] else ""
        named = "hair" if len(expected) in (0, 3) else None
        choice = "unsure" if len(expected) == 3 else 1
        person.answer(choice, part=named)
        part = named or asked
        expected.append((str(choice), "part" if part else "closest", part, asked, "2"))
    rows, columns = study.rows(), ("choice", "question", "part", "asked_part", "strategy_revision")
    assert [tuple(row[name] for name in columns) for row in rows] == expected
    assert any(row["asked_part"] for row in rows)

    pairs = parquet.read_table(io.BytesIO(study.get("/export", table="pairs").content))
    whole = {row["query_id"] for row in rows[1:] if not row["part"]}
    assert set(pairs["query_id"].to_pylist()) == whole
    if mode == "shared":
        assert eventually(lambda: study.get("/progress").json()["searches"][0]["answers"] == 12)
