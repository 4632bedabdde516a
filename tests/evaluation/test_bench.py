"""`pbig bench`, and the figures in its report."""

import json

import numpy as np
import pytest

from pbig.evaluation.judges import load_judge, relative_distances
from pbig.evaluation.plan import Arm, suite_arms
from pbig.evaluation.protocol import TrialResult, TrialSpec
from pbig.evaluation.results import Interval, summarise
from pbig.evaluation.trial import calibrate, play
from pbig.models.catalog import Catalog
from pbig.models.settings import PretrainedSettings
from pbig.runtime.settings import Settings
from pbig.search.registry import BUILT_IN
from pbig.search.seeds import Stream
from pbig.search.strategies import paper
from tests.support.client import Session
from tests.support.processes import Service, run_pbig

QUICK = ["faces", "--judge", "colour", "--answers", 6, "--neighbours", 20]


def test_an_interval_covers_two_standard_errors():
    interval = Interval.of([0, 1] * 200)
    assert (interval.low, interval.mean, interval.high) == pytest.approx(
        (0.451, 0.5, 0.549), abs=3e-3
    )


def test_asd_and_ans_count_the_runs_that_never_arrive():
    def runs(*curves):
        return [TrialResult(distances=c, estimates=[], verdicts={"equal": 5}) for c in curves]

    trials = {
        "a": runs([1, 0.6, 0.8], [1, 0.9, 0.8]),
        "b": runs([0.5, 0.6, 0.7], [1, 0.7, 0.7]),
    }
    arm = Arm(
        name="a", strategy="pbig", settings=paper.SPEC.complete(), warm_start=None, versus="b"
    )
    result = summarise(arm, trials, [0, 10, 20], 0.7)
    assert (result.asd.mean, result.ans.mean, result.never) == (0.8, 15, 1)
    assert result.asd_change == Interval(mean=0.1, low=0.1, high=0.1)
    assert (result.ans_change.mean, result.verdicts["equal"]) == (10, 0.25)


def test_each_ablation_changes_one_thing():
    def flat(arm):
        return arm.model_dump(exclude={"name", "versus", "settings"}) | {
            k: str(v) for k, v in arm.settings.items()
        }

    full = Arm(name="full", strategy="pbig", settings=paper.SPEC.complete(), warm_start="a" * 32)
    arms = {arm.name: arm for arm in suite_arms(full, paper.SPEC.suites["paper"], True, True)}
    assert len(arms) == 10
    for arm in list(arms.values())[1:]:
        assert len(flat(arm).items() - flat(arms[arm.versus]).items()) == 1


@pytest.mark.parametrize("strategy", BUILT_IN)
def test_a_trial_is_the_search_that_the_services_run(http, home, faces, strategy):
    judge, version = load_judge("colour"), faces.version
    spec = TrialSpec(
        model_version=version,
        person={"judge": "colour", "tie": 0, "neither": 100, "mistakes": 0},
        scales=calibrate(faces, judge),
        seed=4,
        target=0,
        answers=12,
        strategy=strategy,
        settings={},
        warm_start=Catalog(Settings(home=home)).current_id("warm-start", version),
        embedding=Catalog(Settings(home=home)).current_id("embedding", version),
    )
    target = faces.space.sample(1, Stream.TARGET.rng(4, 0)).astype(np.float16).astype(np.float32)
    wanted, best = judge.see(faces.generate(target)), np.inf
    session = Session(http, strategy=strategy, seed=int(Stream.TRIAL.rng(4, 0).integers(2**53)))
    for _ in range(spec.answers):
        pixels = np.array(
            [session.pixels(url) for url in session.view["query"]["images"]], np.uint8
        )
        distances = relative_distances(judge.see(pixels), wanted, spec.scales)[:, 0]
        if distances.min() < best:
            best = distances.min()
            session.do("best", choice=int(distances.argmin()))
        session.answer(int(distances.argmin()))
    simulated = play(spec, PretrainedSettings(home=home)).estimates[-1]
    np.testing.assert_allclose(session.get("/export").json()["latent"], simulated, atol=0.02)


def test_a_run_resumes_and_workers_give_the_same_results(home, orchestrator, redis_server, http):
    def bench(out, targets, *options):
        result = run_pbig(home, "bench", *QUICK, "--out", out, "--targets", targets, *options)
        assert result.returncode == 0, result.stderr
        assert "Simulated answers, colour judge" in result.stdout
        return json.loads((home / out / "results.json").read_text())

    bench("here", 1)
    (first,) = (home / "here" / "trials").iterdir()
    written = first.stat().st_mtime_ns
    here = bench("here", 3)
    assert first.stat().st_mtime_ns == written
    assert np.shape(here["arms"][0]["distances"]) == (3, 3)
    assert 0 < here["nearest_neighbour"]["mean"] < here["attributes_only"]["mean"] < 1
    report = (home / "here" / "report.html").read_text("utf-8")
    assert "All answers are simulated" in report
    assert "human" not in report

    with Service("worker", home, redis_url=redis_server.url) as worker:
        worker.ready()
        assert bench("there", 3, "--workers", "--url", orchestrator.url) == here
        assert worker.metric('pbig_job_attempts_total{kind="trial"') == 3
    assert not [
        job for job in http.get("/v1/jobs").json()["jobs"] if job["spec"]["kind"] == "trial"
    ]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--set", "drift=wide"], "drift"),
        (["--set", "sigma"], "NAME=VALUE"),
        (["--person", "mistakes=5"], "mistakes"),
        (["--strategy", "guess"], "unknown strategy"),
        (["--strategy", "ideal-point", "--suite", "paper"], "has no suite 'paper'"),
        (["--warm-start", "a" * 32], "ideal-point takes none"),
        (["--suite", "paper", "--arm", "nope"], "no arm 'nope'"),
    ],
)
def test_a_bad_option_is_named(tmp_path, options, cause):
    result = run_pbig(tmp_path, "bench", *QUICK, *options)
    assert (result.returncode, result.stderr[:6]) == (1, "error:")
    assert cause in result.stderr
