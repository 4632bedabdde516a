"""Scoring a study's results: the figures, and how its jobs come and go.

The orchestrator's own timers hardly run here. Each test takes their rounds, and a worker's, itself.
"""

import asyncio
import threading
from contextlib import asynccontextmanager
from datetime import timedelta
from functools import partial

import numpy as np
import pytest
from PIL import Image

from pbig.artifacts import layout
from pbig.artifacts.store import open_artifacts
from pbig.evaluation.calibration import calibrate, fit_slope
from pbig.evaluation.identification import LineUp
from pbig.evaluation.judges import load_judge, relative_distances
from pbig.evaluation.people import CalibratedPerson
from pbig.jobs import participant_keys as keys
from pbig.jobs.records import EmbeddingJob, now
from pbig.jobs.store import MAX_LOST_WORKERS, JobStore
from pbig.models.folder_model import FolderModel
from pbig.search.parts import Part
from pbig.store import interface as op
from pbig.store.backup import back_up
from pbig.store.connect import open_store
from pbig.store.restore import restore
from pbig_orchestrator.background import scoring as timer
from pbig_orchestrator.repositories.archive import Archive
from pbig_orchestrator.repositories.sessions import SessionRepository
from pbig_orchestrator.repositories.studies import StudyRepository
from pbig_orchestrator.studies import score_queue
from pbig_orchestrator.studies.roster import Roster
from pbig_worker import runner, scorer, scoring
from pbig_worker.settings import WorkerSettings
from tests.support.client import assert_problem
from tests.support.large_models import custom
from tests.support.processes import Service, eventually, operator, run_pbig
from tests.support.studies import Study, upload

JUDGE = load_judge("colour", 64)
COLOURS = ["red", "green", "blue", "white", "black", "tan"]


class Rig:
    """One replica's timer, and one worker."""

    def __init__(self, store, settings):
        self.store, self.settings, self.jobs = store, settings, JobStore(store)
        sessions = SessionRepository(store, Archive(store, open_artifacts(settings)), 1 << 20)
        self.records = StudyRepository(store)
        self.roster = Roster(self.records, sessions)

    async def round(self):
        """Gives the jobs that there are afterwards."""
        await timer.Scoring(self.roster, self.jobs, asyncio.Event()).submit_due()
        return [job async for job in self.jobs.jobs()]

    async def work(self, job):
        await runner.run_job(job.id, self.store, self.settings, threading.Event())
        return await self.jobs.get(job.id)

    async def drain(self):
        while queued := [job for job in await self.round() if job.status == "queued"]:
            for job in queued:
                assert (job := await self.work(job)).status == "succeeded", job.message

    async def scores(self, *people):
        return [await self.records.scores(person.id) for person in people]


@asynccontextmanager
async def rig_on(**settings):
    async with open_store(settings := WorkerSettings(**settings)) as store:
        yield Rig(store, settings)


@pytest.fixture(scope="module")
def http(start_orchestrator, own_redis):
    with start_orchestrator(redis_url=own_redis.url, reconcile_seconds=600) as service:
        with operator(service.url) as client:
            yield client


@pytest.fixture
async def rig(home, own_redis, http, monkeypatch):
    """Afterwards it deletes the studies, which must leave nothing of their scoring."""
    monkeypatch.setattr(scorer, "keep_freed_memory", lambda: None)  # It would outlast the test.
    async with rig_on(home=home, redis_url=own_redis.url) as rig:
        yield rig
        for study in http.get("/v1/studies").json()["studies"]:
            assert http.delete(f"/v1/studies/{study['id']}").status_code == 204
        assert await rig.round() == []
        assert own_redis.client.keys("*scor*") == []


@pytest.fixture
def tiny(offer, tmp_path):
    """Makes a study of a model whose pictures cost nothing."""
    return partial(Study, model=offer(custom(tmp_path / "tiny", "pass")), judge="colour")


def picture(person, url):
    return person.pixels(url).astype(np.uint8)


def distances(pictures, target, scales, part=None):
    seen = [JUDGE.see(np.stack(pixels), part) for pixels in (pictures, [target])]
    return pytest.approx(relative_distances(*seen, scales)[:, 0].tolist(), abs=2e-3)


async def test_the_scores_are_those_of_the_pictures_that_a_person_saw(rig, http, faces):
    arms, checks = [{"name": "a", "parts": True}], {"attention": 2, "repeats": 2}
    study = Study(http, judge="colour", answers=10, practice=2, arms=arms, checks=checks, seed=1)
    person = study.join()
    for _ in range(2):
        person.answer(0, milliseconds=50_000)
    target = picture(person, person.view["target"]["image"])
    person.answer(1, milliseconds=500)
    person.do("undo")
    estimates, answers = [], []
    while query := person.view["query"]:
        estimates.append(picture(person, person.view["estimate"]["image"]))
        if not query["instruction"]:
            part = query["part"] and Part(**query["part"])
            shown = [picture(person, url) for url in query["images"]]
            answers.append((part, distances(shown, target, calibrate(faces, JUDGE, part), part)))
        person.answer(0, milliseconds=1000)
    estimates.append(picture(person, person.view["result"]["image"]))

    await rig.drain()
    (scores,) = await rig.scores(person)
    assert [e.distance for e in scores.estimates] == distances(
        estimates, target, calibrate(faces, JUDGE)
    )
    assert [(e.answers, e.seconds) for e in scores.estimates] == [
        (n, n + 0.5 if n else 0) for n in range(11)
    ]
    assert (scores.distance, scores.distractors) == (scores.estimates[-1].distance, 500)
    assert [(a.about_part, a.distances) for a in scores.answers] == [
        (part is not None, expected) for part, expected in answers
    ]
    assert (len(answers), {a.about_part for a in scores.answers}) == (8, {True, False})
    assert scores.calibrated_slope == fit_slope(faces, JUDGE, CalibratedPerson()) > 0


async def test_a_result_is_identified_as_in_the_benchmark(rig, http, tiny, tmp_path):
    study, model = tiny(http, answers=16, seed=3), FolderModel(custom(tmp_path / "same", "pass"))
    people, expected, scales = [study.join(), study.join()], [], calibrate(model, JUDGE)
    for person, choose in zip(people, (np.argmin, np.argmax), strict=True):
        target = picture(person, person.view["target"]["image"])
        while query := person.view["query"]:
            shown = [picture(person, url) for url in query["images"]]
            person.answer(int(choose(distances(shown, target, scales).expected)))
        result = picture(person, person.view["result"]["image"])
        expected += LineUp(model, JUDGE).identifies(result[None], target)
    await rig.drain()
    near, far = await rig.scores(*people)
    assert [near.identified, far.identified] == expected == [True, False]
    assert near.distance < 0.5 < 1 < far.distance


async def test_somebody_who_stops_early_is_scored_where_they_stopped(rig, http, tiny, tmp_path):
    person = tiny(http, answers=200, seed=0, checks={"attention": 0, "repeats": 0}).join()
    scales = calibrate(FolderModel(custom(tmp_path / "same", "pass")), JUDGE)
    target = picture(person, person.view["target"]["image"])
    while (person.view["progress"] or {}).get("state") != "settled":
        shown = [picture(person, url) for url in person.view["query"]["images"]]
        person.answer(int(np.argmin(distances(shown, target, scales).expected)), milliseconds=2000)
    given, result = person.view["answers"], picture(person, person.do("finish")["result"]["image"])
    await rig.drain()
    (scores,) = await rig.scores(person)
    points = [(n, 2 * n) for n in (*range(0, given, 10), given)]
    assert [(e.answers, e.seconds) for e in scores.estimates] == points
    assert [scores.distance] == distances([result], target, scales)


async def test_a_picture_from_the_sliders_counts_but_is_no_choice(rig, http):
    person = Study(http, judge="colour", pictures=[upload(http, "red")]).join()
    person.do("refinements")
    person.do("adjust", picture=1)
    person.complete()
    await rig.drain()
    (scores,) = await rig.scores(person)
    assert ([e.answers for e in scores.estimates], len(scores.answers)) == ([0, 1, 2, 3], 2)
    assert (scores.identified, scores.distractors) == (None, 0)


async def test_two_generators_share_one_scale(rig, http, faces, offer, tmp_path):
    other = FolderModel(custom(tmp_path / "other", "pass"))
    arms = [{"name": "a", "model": "faces"}, {"name": "b", "model": offer(other.folder)}]
    pictures = [upload(http, colour) for colour in COLOURS]
    fields = {"arms": arms, "pictures": pictures, "participants": 12, "answers": 1, "seed": 0}
    study = Study(http, judge="colour", **fields)
    own = [calibrate(model, JUDGE) for model in (faces, other)]
    assert np.abs(np.log(np.divide(*own))).max() > 0.3
    scales = np.mean(own, 0).tolist()
    uploads = [np.full((128, 128, 3), Image.new("RGB", (1, 1), c), np.uint8) for c in COLOURS]
    people, hits = [], []
    for number in range(12):
        target = picture(person := study.join(), person.view["target"]["image"])
        people.append((person.complete(), picture(person, person.view["result"]["image"]), target))
        if number in (0, 11):  # The first batch has only one of the generators.
            await rig.drain()
    for person, result, target in people:
        (scores,) = await rig.scores(person)
        assert [scores.distance] == distances([result], target, scales)
        nearest = np.argmin(distances(uploads, result, scales).expected)
        hits.append(np.abs(uploads[nearest] - target.astype(int)).max() < 8)
        assert (scores.identified, scores.distractors) == (hits[-1], 5)
    assert 0 < sum(hits) < 12


async def test_a_condition_holds_for_the_scale_and_the_distractors(rig, http, faces, monkeypatch):
    drawn, generate = [], FolderModel.generate

    def noting(self, latents):
        drawn.extend(latents)
        return generate(self, latents)

    monkeypatch.setattr(FolderModel, "generate", noting)
    study = Study(http, judge="colour", mode="shared", condition={"hair": "ginger"}, seed=0)
    people = [study.join().complete() for _ in range(2)]
    await rig.drain()
    assert all(map(faces.space.given({"hair": "ginger"}).admits, drawn))
    assert len(drawn) >= 64 + 10 + 8
    # Beside each one's target and result, nothing is drawn twice.
    assert len(drawn) - len({latent.tobytes() for latent in drawn}) <= 2

    before = {latent.tobytes() for latent in drawn}
    drawn.clear()
    people.append(study.join().complete())
    await rig.drain()
    # The scale and the distractors were kept, so only the person's own pictures can come again.
    assert sum(latent.tobytes() in before for latent in drawn) <= 1 + 4 + 6
    assert len({scores.distance for scores in await rig.scores(*people)}) == 3


async def test_only_those_who_completed_with_a_target_are_scored(rig, http, tiny, own_redis):
    study, free = tiny(http), tiny(http, mode="free")
    done, active, gone = study.join().complete(), study.join(), study.join().complete()
    gone.post("/withdraw")
    preview = study.join(preview=study.post("/preview").json()["token"]).complete()
    unguided = free.join().complete()
    own_redis.client.delete(f"pbig:index:{keys.UNSCORED}")  # As 0.2.0 left them.
    assert (await rig.round(), study.get("/scoring").json()["waiting"]) == ([], False)

    assert free.post("/scoring").json()["waiting"] is False
    status = study.post("/scoring").json()
    assert (status["waiting"], status["job"]["spec"]["participants"]) == (True, [done.id])
    await rig.drain()
    scored = [s is not None for s in await rig.scores(done, active, gone, preview, unguided)]
    assert scored == [True, False, False, False, False]
    assert any(done.id in member for member in await rig.store.page(keys.CHANGED, study.id))
    idle = {"waiting": False, "job": None, "retry_at": None, "failures": []}
    assert (study.post("/scoring").json(), await rig.round()) == (idle, [])
    assert_problem(http.post("/v1/studies/nowhere/scoring"), 404, "unknown study")


async def test_a_study_has_one_job_queued_and_few_open(rig, http, tiny, monkeypatch):
    monkeypatch.setattr(score_queue, "_BATCH_BYTES", 1)
    study = tiny(http, answers=1, participants=6)
    people = [study.join().complete() for _ in range(6)]
    for count in (1, 2, 3, 4, 4):
        await asyncio.gather(rig.round(), rig.round(), rig.round())
        jobs = await rig.round()
        assert len(jobs) == count
        await rig.jobs.claim(jobs[-1].id, 60)
    assert len({job.spec.participants for job in jobs}) == 4
    for job in jobs:
        await rig.jobs.release(await rig.jobs.get(job.id))
    await rig.drain()
    assert None not in await rig.scores(*people)


async def test_a_long_batch_lets_another_job_in(rig, http, tiny, monkeypatch):
    monkeypatch.setattr(scoring, "TURN_SECONDS", 0)
    study = tiny(http, answers=1)
    people = [study.join().complete() for _ in range(3)]
    (first,) = await rig.round()
    other = await rig.jobs.submit(EmbeddingJob(model_version="0" * 32))
    assert (await rig.work(first)).message == "scored 1 of 3"
    assert [job.spec.kind for job in await rig.round()] == ["embedding", "score"]
    await rig.jobs.delete((await rig.jobs.cancel(other.id)).id)
    await rig.drain()
    assert None not in await rig.scores(*people)


async def test_somebody_erased_while_they_are_scored_stays_erased(rig, http, tiny, monkeypatch):
    study, score = tiny(http), scorer.Scorer.score
    first, second = sorted((study.join().complete() for _ in range(2)), key=lambda p: p.id)

    def erasing(*arguments):
        http.delete(f"{study.path}/participants/{first.id}")
        return score(*arguments)

    monkeypatch.setattr(scorer.Scorer, "score", erasing)
    await rig.drain()
    assert [scores is None for scores in await rig.scores(first, second)] == [True, False]


async def test_somebody_erased_while_they_are_handed_over_stays_erased(
    rig, http, tiny, own_redis, monkeypatch
):
    person, of = tiny(http).join().complete(), score_queue.ToScore.of
    monkeypatch.setattr(score_queue.ToScore, "of", lambda s: person.post("/withdraw") and of(s))
    assert (await rig.round(), own_redis.client.keys("*scor*")) == ([], [])


async def test_bad_participants_are_named_and_hold_nobody_up(rig, http, tiny, own_redis, home):
    ids = [upload(http, colour) for colour in ("pink", "navy", "gold", "teal")]
    study = tiny(http, pictures=ids)
    damaged, no_target, garbled, good = (study.join().complete() for _ in range(4))
    own_redis.client.rpush(log := f"pbig:log:session:{damaged.id}", b"{")
    file = (artifacts := open_artifacts(rig.settings)).read(key := layout.target(ids[1]))
    artifacts.remove(key)
    (job,) = await rig.round()
    await rig.store.commit([op.Put(keys.to_score_key(garbled.id), b"{")])
    assert (await rig.work(job)).message == "scored 1 of 3, and couldn't score 2"
    status = study.get("/scoring").json()
    causes = {failure["participant"]: failure["cause"] for failure in status["failures"]}
    assert "its log is damaged" in causes.pop(damaged.id)
    assert f"target {ids[1]} is missing" in causes.pop(no_target.id)
    assert (list(causes), status["waiting"], await rig.round()) == ([garbled.id], False, [])

    artifacts.write(key, file)
    assert [f["participant"] for f in study.post("/scoring").json()["failures"]] == [damaged.id]
    await rig.drain()
    assert None not in await rig.scores(no_target, garbled, good)
    result = run_pbig(home, "jobs", "score", study.id, url=http.base_url)
    assert (result.returncode, f"{damaged.id}: session" in result.stderr) == (1, True)
    own_redis.client.rpop(log)


async def test_a_failed_job_shows_its_cause_and_is_retried_ever_later(rig, http, monkeypatch, home):
    def offline(*_):
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.hf_hub_download", offline)
    study, clock = Study(http, judge="vgg19", answers=1), now()
    monkeypatch.setattr(timer, "now", lambda: clock)
    study.join().complete()
    for seconds in (30, 60, 120):
        (job,) = await rig.round()
        assert "Set PBIG_JUDGE_WEIGHTS" in (failed := await rig.work(job)).message
        assert await rig.round() == [failed]
        clock += timedelta(seconds=seconds - 1)
        assert await rig.round() == [failed]
        status = study.get("/scoring").json()
        assert (status["waiting"], status["job"]["status"]) == (True, "failed")
        clock += timedelta(seconds=1)
        assert status["retry_at"] == clock.isoformat().replace("+00:00", "Z")
    monkeypatch.setenv("COLUMNS", "200")
    listed = run_pbig(home, "jobs", url=http.base_url).stdout
    assert f"faces, study {study.id}: can't download" in listed
    assert study.post("/scoring").json()["job"]["status"] == "queued"


async def test_a_cancel_pauses_a_study_until_it_is_asked_again(rig, http, tiny):
    person = (study := tiny(http, answers=1)).join().complete()
    cancelled = await rig.jobs.cancel((await rig.round())[0].id)
    study.join().complete()
    assert await rig.round() == [cancelled]
    study.post("/scoring")
    await rig.drain()
    assert await rig.scores(person) != [None]


async def test_whoever_kills_the_workers_is_set_aside(rig, http, tiny, monkeypatch):
    study = tiny(http, answers=1)
    first, second = sorted((study.join().complete() for _ in range(2)), key=lambda p: p.id)
    (job,) = await rig.round()
    for _ in range(MAX_LOST_WORKERS):
        await rig.jobs.claim(job.id, 60)
        await rig.store.commit([op.DeleteRecord(f"job-lease:{job.id}")])
        await rig.jobs.recover(job.id)
    monkeypatch.setattr(timer, "_FIRST_PAUSE", timedelta(0))
    await rig.drain()
    (failure,) = study.get("/scoring").json()["failures"]
    assert (failure["participant"], "died 3 times" in failure["cause"]) == (first.id, True)
    assert await rig.scores(second) != [None]


async def test_a_backup_from_halfway_is_finished_on_sqlite(rig, http, tmp_path, monkeypatch):
    study = Study(http, judge="colour", answers=1, pictures=[id := upload(http, "olive")])
    people = [study.join().complete() for _ in range(3)]
    with monkeypatch.context() as patch:
        patch.setattr(scoring, "TURN_SECONDS", 0)
        await rig.work((await rig.round())[0])
    (running,) = await rig.round()
    await rig.jobs.claim(running.id, 60)
    old = WorkerSettings(home=tmp_path / "old")
    open_artifacts(old).write(key := layout.target(id), open_artifacts(rig.settings).read(key))
    await back_up(rig.store, old, tmp_path / "backup.zip")
    await rig.jobs.release(await rig.jobs.get(running.id))
    await rig.drain()

    (tmp_path / "new").mkdir()
    async with rig_on(home=tmp_path / "new") as restored:
        await restore(restored.store, restored.settings, tmp_path / "backup.zip")
        assert (await restored.scores(*people)).count(None) == 2
        await restored.store.commit([op.DeleteRecord(f"job-lease:{running.id}")])  # It runs out.
        await restored.jobs.recover(running.id)
        await restored.drain()
        assert await restored.scores(*people) == await rig.scores(*people)
        assert await restored.round() == []


async def test_celery_workers_score_by_themselves_and_one_may_die(
    rig, http, own_redis, home, offer, tmp_path, start_orchestrator
):
    gate = tmp_path / "gate"
    waiting = f"while pathlib.Path({str(gate)!r}).exists(): time.sleep(0.01)"
    study = Study(http, model=offer(custom(tmp_path / "gated", waiting)), judge="colour", answers=1)
    people = [study.join().complete() for _ in range(3)]
    gate.touch()

    def job():
        return study.get("/scoring").json()["job"] or {"message": ""}

    with (
        Service("worker", home, redis_url=own_redis.url, lease_seconds=2) as worker,
        start_orchestrator(redis_url=own_redis.url, reconcile_seconds=0.1),
    ):
        eventually(lambda: job()["message"] == "participant 1 of 3: calibrating the judge", 120)
        worker.kill()
        gate.unlink()
        worker.start()
        result = run_pbig(home, "jobs", "score", study.id, "--wait", url=http.base_url)
        assert result.stdout == "Nobody is left to score.\n", result.stderr
        people.append(study.join().complete())
        eventually(lambda: not study.get("/scoring").json()["waiting"])
        eventually(lambda: http.get("/v1/jobs").json()["jobs"] == [])
    assert None not in await rig.scores(*people)
