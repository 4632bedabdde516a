import numpy as np
import pytest

from pbig.studies.events import Check
from pbig.studies.progress import identification
from pbig.studies.quality import Reply, assess

CHECKS = ["match", "swapped", "twins", "repeat"] * 2


def person(passes, choices=(0, 1, "equal", 1, 0) * 6, seconds=2):
    checks = [Reply(0, seconds, kind, bool(ok)) for kind, ok in zip(CHECKS, passes, strict=True)]
    return assess([Reply(choice, seconds) for choice in choices] + checks, 2)


def test_no_checks_leave_the_prior():
    quality = assess([], 2)
    assert (quality.reliability, quality.flags, quality.weight) == (0.755, [], 1)


def test_one_slip_and_one_change_of_mind_are_forgiven():
    quality = person([0, 0, 1, 1, 1, 1, 1, 1])
    assert (quality.flags, quality.attention_failed, quality.repeats_failed) == ([], 1, 1)
    assert quality.weight == 1


def test_guessing_loses_all_weight():
    quality = person([0, 0, 0, 1, 1, 0, 0, 0])
    assert (quality.flags, quality.weight) == (["attention", "unreliable"], 0)


@pytest.mark.parametrize(
    ("options", "flags"),
    [
        ({"seconds": 0.1}, ["fast"]),
        ({"choices": [0] * 26 + [1] * 4}, ["side-bias"]),
        ({"choices": [0] * 20 + [1] * 10}, []),
        ({"choices": [0] * 30}, ["side-bias", "same-answer"]),
        ({"choices": ["neither"] * 30}, []),
        ({"choices": [0, "unsure"] * 20}, ["side-bias", "same-answer"]),
        ({"choices": [0, "unsure", "unsure", 1] * 10}, []),
    ],
)
def test_habits(options, flags):
    assert person([1] * 8, **options).flags == flags


def test_one_answer_to_everything_is_flagged_though_it_passes_the_checks():
    replies = [Reply("neither", 2)] * 30 + [Reply("neither", 2, "twins", True)] * 4
    assert assess(replies, 2).flags == ["same-answer"]


@pytest.mark.parametrize(("choice", "passed"), [("equal", True), ("neither", True), (0, False)])
def test_identical_pictures_take_either_verdict(choice, passed):
    assert Check(kind="twins", expected="equal").is_passed_by(choice) == passed


def test_fair_sides_are_seldom_called_a_bias():
    rng = np.random.default_rng(0)
    assert (
        sum(bool(person([1] * 8, rng.integers(2, size=40).tolist()).flags) for _ in range(500)) <= 1
    )


def test_wilsons_interval():
    assert identification("a", 8, 10).interval == pytest.approx((0.490, 0.943), abs=1e-3)
