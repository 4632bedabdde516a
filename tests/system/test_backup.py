"""The backup and restore of docs/operations.md."""

import json
import sqlite3
import sys
import threading
import zipfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager

import pytest

from pbig.models.catalog import Catalog
from pbig.runtime.settings import Settings
from tests.support.client import Session, assert_problem
from tests.support.processes import (
    CHECKOUT,
    Process,
    Redis,
    Service,
    bearer,
    eventually,
    operator,
    run_pbig,
)
from tests.support.released import FACES_EMBEDDING
from tests.support.studies import Participant, Study


@pytest.fixture
def serve(faces, home, generator, reward):
    """Runs an orchestrator on a home of its own, and gives an operator's client of it."""
    Catalog(Settings(home=home)).write(FACES_EMBEDDING)  # For what 0.2.0 stored.

    @contextmanager
    def serve(home, **settings):
        (home / "artifacts/models" / faces.version).mkdir(parents=True, exist_ok=True)
        settings |= {"generator_target": generator.target, "reward_target": reward.target}
        with Service("orchestrator", home, reconcile_seconds=0.1, **settings) as service:
            with operator(service.ready().url) as http:
                http.service = service
                yield http

    return serve


@pytest.fixture(params=["sqlite", "redis"])
def store(request, tmp_path):
    """The settings that name it."""
    with ExitStack() as stack:
        if request.param == "sqlite":
            yield {}
        else:
            yield {"redis_url": stack.enter_context(Redis(tmp_path / "redis")).url}


def pbig(home, *arguments, **settings):
    home.mkdir(exist_ok=True)
    result = run_pbig(home, *arguments, **settings)
    assert result.returncode == 0, result.stderr


def refusal(home, *arguments, **settings):
    home.mkdir(exist_ok=True)
    result = run_pbig(home, *arguments, **settings)
    assert result.returncode == 1, result.stdout
    return result.stderr


def test_a_backup_is_whole_while_people_answer_and_withdraw(tmp_path, serve, store):
    old, new, stopping = tmp_path / "old", tmp_path / "new", threading.Event()
    with serve(old, **store, max_load=100) as http, ThreadPoolExecutor(3) as pool:
        study, done = Study(http, answers=2, participants=10_000), []

        def take_part():
            while not stopping.is_set():
                done.append(study.join().complete())
                if len(done) % 3 == 0:
                    done[-2].post("/withdraw")

        crowd = [pool.submit(take_part) for _ in range(3)]
        try:
            eventually(lambda: len(done) > 20, 60)
            before = {person.id for person in done}
            pbig(old, "export", "--store", backup := tmp_path / "backup.zip", **store)
        finally:
            stopping.set()
        assert [people.result() for people in crowd] == [None] * 3

    pbig(new, "import", backup)
    with serve(new) as study.http:
        people, answers = (
            study.rows("participants"),
            Counter(r["participant"] for r in study.rows()),
        )
        assert before <= {row["participant"] for row in people}
        holding = [row for row in people if row["answers"]]  # The rest withdrew.
        assert {row["participant"]: int(row["answers"]) for row in holding} == {
            row["participant"]: answers[row["participant"]] for row in holding
        }
        assert (study.taken, study.get().json()["unreadable"]) == (len(holding), [])


def test_an_erased_file_stays_until_a_backup_is_over(tmp_path, serve):
    with Redis(tmp_path / "redis") as redis, serve(tmp_path, redis_url=redis.url) as http:
        (session := Session(http)).do("finish")
        eventually(lambda: redis.client.keys("pbig:record:archived:*"))
        (file,) = tmp_path.glob("artifacts/sessions/*/*.jsonl.gz")
        redis.client.set("pbig:record:backup", b"somebody's")
        assert "another backup" in refusal(tmp_path, "export", "--store", "a", redis_url=redis.url)
        session.delete()
        assert_problem(session.get(), 404, "deleted")
        assert file.exists()
        redis.client.delete("pbig:record:backup")
        eventually(lambda: not file.exists())


def test_no_backup_is_made_of_the_wrong_store_or_home(tmp_path, serve):
    home, export = tmp_path / "home", ("export", "--store", backup := tmp_path / "backup.zip")
    assert "there is no store" in refusal(home, *export)
    with serve(home) as http:  # A trial, which leaves a SQLite file behind.
        Session(http)
    with Redis(tmp_path / "redis") as redis, serve(home, redis_url=redis.url) as http:
        Session(http).do("finish")
        eventually(lambda: redis.client.keys("pbig:record:archived:*"))
        assert "give --redis URL" in refusal(home, *export)
        assert "never run" in refusal(home, *export, "--redis", redis.url.replace("/0", "/1"))
        assert "set PBIG_HOME" in refusal(tmp_path / "other", *export, "--redis", redis.url)
        assert not backup.exists()
        (tmp_path / "other/artifacts").mkdir()
        assert "lacks 1 archived" in refusal(tmp_path / "other", *export, "--redis", redis.url)

        (home / "jobs/1").mkdir(parents=True)
        (home / "jobs/1/checkpoint").touch()
        redis.client.config_set("maxmemory", 1)  # That is when a backup is wanted most.
        pbig(home, *export, "--redis", redis.url)
    assert "artifacts/jobs/1/checkpoint" in zipfile.ZipFile(backup).namelist()


# An import that dies after its first few writes.
DYING = """
import os, sys
from pbig.store import interface, redis, sqlite
from pbig_cli.main import main
for kind in (redis.RedisStore, sqlite.SqliteStore):
    async def commit(self, writes, when=(), commit=kind.commit):
        await commit(self, writes[:20], when)
        return len(writes) <= 20 or os._exit(9)
    kind.commit = commit
main()
"""
RELEASED = CHECKOUT / "tests/data/backup-0.2.0.zip"


def test_half_of_an_import_is_never_served(tmp_path, serve, store):
    with serve(tmp_path, **store) as http:  # It should have been stopped first.
        dying = Process([sys.executable, "-c", DYING, "import", RELEASED], tmp_path, "i", **store)
        assert dying.popen.wait(60) == 9
        assert http.service.popen.wait(20) == 1
        assert "part of a backup" in http.service.output
    for command in (("serve", "orchestrator"), ("up",)):
        assert "run it again" in refusal(tmp_path, *command, "--port", http.base_url.port, **store)
    pbig(tmp_path, "import", RELEASED, **store)
    with serve(tmp_path, **store) as http:
        study = released_study(http)
        study.join("Active", submission="secret")
        assert Counter(row["platform_id"] for row in study.rows("payments"))["Active"] == 1


def released_study(http):
    study = Study.__new__(Study)
    (brief,) = http.get("/v1/studies").json()["studies"]
    study.http, study.path = http, f"/v1/studies/{brief['id']}"
    study.codes = study.get().json()["codes"]
    return study


def test_a_study_that_was_under_way_in_0_2_0_goes_on(tmp_path, serve, store):
    """0.2.0 wrote the backup, of simulated answers. The bundled model's files were taken out."""
    pbig(tmp_path, "import", RELEASED, **store)
    then = json.loads(RELEASED.with_suffix(".json").read_text())
    with serve(tmp_path, **store) as http:
        study = released_study(http)
        assert study.codes.items() > then["codes"].items()
        assert study.codes == released_study(http).codes
        rows = study.rows()
        assert [{name: row[name] for name in then["answers"][0]} for row in rows] == then["answers"]
        for spelling in ("done", "ACTIVE", "erased"):
            assert_problem(study.knock(spelling, submission="other"), 409, "already taken part")

        # The place of the second had gone to the first, and the last has half a link.
        for name, secret in (("aCTIVE", "secret"), ("LockedOut", "secret"), ("half", "%SESSION%")):
            person = Participant(http, study.knock(name, submission=secret))
            assert person.view["answers"] == 1
            assert person.complete().ending()["code"] == then["codes"]["completed"]
        assert study.knock("late").json()["ending"]["code"] == study.codes["turned_away"]
        paid = {
            row["platform_id"]: (row["status"], row["withdrawn"], row["beyond_quota"])
            for row in study.rows("payments")
        }
        assert paid == {
            "Done": ("completed", "false", "false"),
            "Gone": ("withdrawn", "true", "false"),
            "Active": ("completed", "false", "false"),
            "LockedOut": ("completed", "false", "false"),
            "half": ("completed", "false", "true"),
        }

        revisions = Counter(row["strategy_revision"] for row in study.rows())
        assert (revisions["1"], revisions["2"]) == (len(rows) + 3, 3)  # Three were still open.

        headers = bearer(then["key"])
        found = http.get("/v1/sessions?user_id=somebody", headers=headers).json()["sessions"]
        assert sorted((s["status"], s["answers"]) for s in found) == [
            ("active", 1),
            ("finished", 1),
        ]
        assert all(http.get(session["image"]).is_success for session in found)


@pytest.mark.parametrize("status", ["open", "draft"])
def test_newcomers_join_a_study_with_the_settings_of_0_2_0(tmp_path, serve, status):
    """The stored study is given room, and an arm that sets what only 0.2.0 could."""
    pbig(tmp_path, "import", RELEASED)
    opened = '"opened_at":"2027-01-01T05:43:11.124867Z"'
    with closing(sqlite3.connect(tmp_path / "store.sqlite3")) as db, db:
        for old, new in (
            ('"settings":{}', '"settings":{"doubted_drift":0.02}'),
            ('"status":"open","quota":3', f'"status":"{status}","quota":4'),
            (opened, opened if status == "open" else '"opened_at":null'),
        ):
            change = "value = CAST(replace(value, :old, :new) AS BLOB) WHERE instr(value, :old)"
            assert db.execute(f"UPDATE records SET {change}", {"old": old, "new": new}).rowcount
    with serve(tmp_path) as http:
        study = released_study(http)
        assert study.post("/open").status_code == 200
        person = study.join("new").complete()
        assert person.ending()["outcome"] == "completed"
        rows = [row for row in study.rows() if row["participant"] == person.id]
        assert [row["strategy_revision"] for row in rows] == ["2"] * 3
        assert (rows[0]["embedding"] == FACES_EMBEDDING.id) == (status == "open")
