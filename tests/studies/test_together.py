"""Shared searches and line-ups, where people's answers meet."""

import pytest

from tests.support.client import assert_problem
from tests.support.processes import eventually
from tests.support.studies import Study, carefully, contrarily, distance, upload


def settled(study):
    def search():
        (found,) = study.get("/progress").json()["searches"]
        return not found["catching_up"] and found

    return eventually(search)


def test_a_shared_search_learns_from_the_careful_and_forgets_the_erased(http):
    study = Study(http, mode="shared", answers=24, checks={"attention": 4, "repeats": 0}, seed=3)
    people = [study.join() for _ in range(4)]
    first = people[0]
    target, before = (first.pixels(first.view[name]["image"]) for name in ("target", "estimate"))
    ways = [carefully] * 3 + [contrarily]
    for _ in range(24):
        for person, way in zip(people, ways, strict=True):
            person.answer(way(person))
    search = settled(study)
    assert search["answers"] == 3 * 20
    assert distance(first.pixels(search["image"]), target) < 0.7 * distance(before, target)
    assert len(study.rows()) == 4 * 24

    for left, person in zip((40, 20, 0), people, strict=False):
        person.post("/withdraw")
        assert settled(study)["answers"] == left


@pytest.mark.parametrize("strategy", ["ideal-point", "pbig"])
def test_a_lone_participant_never_sees_a_query_twice(http, strategy):
    study = Study(http, mode="shared", answers=6, arms=[{"name": "a", "strategy": strategy}])
    study.join().complete()
    latents = [row["latent"] for row in study.rows("latents") if row["role"] == "choice"]
    assert len(set(latents)) == len(latents) == 12
    assert settled(study)["answers"] == 6


def line_up(http, source, **fields):
    return Study(http, mode="line-up", source=source.id, **{"answers": 2} | fields)


def test_line_ups_give_the_identification_rate_of_each_arm(http):
    """One target has a near twin among its decoys, so the makers need many answers."""
    arms = [{"name": "good", "told_attributes": True}, {"name": "bad"}]
    source = Study(http, arms=arms, answers=50, checks={"attention": 0, "repeats": 0}, seed=2)
    for i in range(4):
        maker = source.join(f"maker {i}")
        maker.complete(carefully if maker.view["condition"] else contrarily)
    study = line_up(http, source)
    assert_problem(study.knock("maker 0"), 409, "can't also judge")
    for _ in range(2):
        judge = study.join()
        assert (len(judge.view["query"]["images"]), judge.view["target"]) == (6, None)
        judge.complete(carefully)
    rates = {
        r["arm"]: (r["hits"], r["tries"]) for r in study.get("/progress").json()["identification"]
    }
    assert rates == {"good": (2, 2), "bad": (0, 2)}
    rows = study.rows()
    assert (
        len({row["subject"] for row in rows})
        == len({(r["participant"], r["target"]) for r in rows})
        == 4
    )
    assert all(row["correct"] == str(row["subject_arm"] == "good").lower() for row in rows)
    assert_problem(http.delete(source.path), 409, "line-up study first")


def test_an_erased_result_leaves_a_line_up_that_is_open(http):
    pictures = [upload(http, colour) for colour in ("red", "blue")]
    source = Study(http, mode="viewed", pictures=pictures, answers=1)
    makers = [source.join().complete() for _ in range(2)]
    fields = {
        "name": "a",
        "model": "faces",
        "mode": "line-up",
        "source": source.id,
        "participants": 1,
    }
    assert_problem(http.post("/v1/studies", json=fields | {"answers": 3}), 422, "has results for 2")
    assert_problem(http.post("/v1/studies", json=fields | {"answers": 1}), 422, "needs 6 of them")
    study = line_up(http, source, arms=[{"name": "a", "choices": 2}])
    judge = study.join()
    colours = sorted(int(judge.pixels(url)[0, 0].argmax()) for url in judge.view["query"]["images"])
    assert colours == [0, 2]
    makers[0].post("/withdraw")
    assert http.get(judge.view["estimate"]["image"]).status_code == 404
    judge.refresh()
    assert judge.complete().ending()["outcome"] == "completed"
    assert [row["subject"] for row in study.rows()] == [makers[1].id]


@pytest.mark.parametrize("uploaded", [False, True])
def test_joining_a_line_up_twice_singles_out_no_picture(http, uploaded):
    colours = ("red", "blue", "green", "black", "white", "grey", "pink", "teal", "gold")
    source = Study(http, answers=1, pictures=[upload(http, c) for c in colours if uploaded])
    source.join().complete()
    first, second = (line_up(http, source, answers=1) for _ in range(2))
    judges = [first.join(), first.join(), first.join(), second.join()]
    seen = [[judge.pixels(url) for url in judge.view["query"]["images"]] for judge in judges]
    for other in seen[1:]:
        assert all(min(abs(a - b).max() for b in other) <= 1 for a in seen[0])


def test_one_slow_step_doesnt_cost_a_shared_search_its_lease(http, reward, redis_server):
    study = Study(http, mode="shared")
    person = study.join()
    settled(study)
    with reward.frozen():
        person.answer(0)
        (key,) = eventually(lambda: redis_server.client.keys(f"*search-lease:{study.id}*"))
        holder, least = redis_server.client.get(key), redis_server.client.pttl(key)
        eventually(lambda: redis_server.client.pttl(key) < least - 300)
        eventually(lambda: redis_server.client.pttl(key) > least - 300, 4)
        assert redis_server.client.get(key) == holder
    assert settled(study)["answers"] == 1
