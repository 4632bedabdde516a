"""The backup and restore of docs/operations.md."""

import shutil
import subprocess

import httpx

from tests.support.client import Session
from tests.support.processes import Redis, eventually


def test_a_restored_redis_holds_finished_and_open_sessions(tmp_path, start_orchestrator):
    with Redis(tmp_path / "old") as old, start_orchestrator(redis_url=old.url) as service:
        with httpx.Client(base_url=service.url, timeout=60) as http:
            finished, active = Session(http), Session(http)
            views = [finished.do("finish"), active.answer(0)]
        eventually(lambda: old.client.keys("pbig:record:archived:*"))
        subprocess.run(["redis-cli", "-u", old.url, "--rdb", tmp_path / "pbig.rdb"], check=True)

    (folder := tmp_path / "new").mkdir()
    shutil.copy(tmp_path / "pbig.rdb", folder / "dump.rdb")
    with Redis(folder, "--appendonly", "no") as loading:
        loading.client.config_set("appendonly", "yes")
        eventually(lambda: not loading.client.info()["aof_rewrite_in_progress"])
    with Redis(folder) as new, start_orchestrator(redis_url=new.url) as service:
        with httpx.Client(base_url=service.url, timeout=60) as http:
            finished.http = active.http = http
            assert [finished.get().json(), active.get().json()] == views
            assert finished.pixels(views[0]["result"]["image"]).any()
            assert active.answer(1)["answers"] == 2
