"""A study's exports and its report, and backups."""

import json

import aiohttp
import report_scale
import uvloop
from load import Crowd

from feature_times.http_api import Session
from feature_times.subject import Row

_ANSWERS = 20


def exports(subject):
    url, redis = subject.stack.url, subject.stack.redis.connection_pool.connection_kwargs
    for count in (4, 400):
        study, name = _study_under_way(subject, count), f"{count} people, {_ANSWERS} answers each"
        for feature, query in {
            "Exporting answers as CSV": "table=answers",
            "Exporting latents as Parquet": "table=latents&format=parquet",
        }.items():
            seconds = subject.time(subject.http.get, f"/v1/studies/{study}/export?{query}")
            yield Row(feature, "HTTP", name, seconds)
        seconds = subject.time_command("export", study, "--out", subject.folder, "--url", url)
        yield Row("`export`, every usual table", "CLI", name, seconds)

        backup, servers = subject.folder / f"{count}.zip", subject.home
        store = ["--redis", f"redis://{redis['host']}:{redis['port']}"]
        seconds = subject.time_command("export", "--store", backup, *store)
        yield Row("A backup", "CLI", name, seconds)
        subject.home = str(subject.folder / f"restored-{count}")
        yield Row("Restoring it to SQLite", "CLI", name, subject.time_command("import", backup))
        subject.home = servers


def _study_under_way(subject, count):
    """One simulated participant's log, copied in Redis."""
    body = {"name": "Copies", "model": "faces", "mode": "viewed", "answers": 2 * _ANSWERS}
    study = subject.http.post("/v1/studies", json=body | {"participants": count}).json()["id"]
    session = Session(subject.http, f"/v1/studies/{study}/join", consent=True)
    for _ in range(_ANSWERS):
        session.answer()
    record = json.loads(subject.stack.redis.get(f"pbig:record:participant:{session.id}"))
    pipeline = subject.stack.redis.pipeline(transaction=False)
    for id in (f"{session.id[:-6]}{number:06}" for number in range(count - 1)):
        pipeline.copy(f"pbig:log:session:{session.id}", f"pbig:log:session:{id}")
        pipeline.set(f"pbig:record:participant:{id}", json.dumps(record | {"id": id}))
        pipeline.zadd(f"pbig:index:participants:{study}", {id: 0})
    pipeline.execute()
    return study


def reports(subject):
    stack = subject.stack

    async def fill(count):
        async with aiohttp.ClientSession(stack.url, headers=stack.operator) as http:
            return await report_scale.fill(stack, Crowd(http), count, _ANSWERS)

    for count in (report_scale.REAL, 300):
        study, name = uvloop.run(fill(count)), f"{count} people"
        path = f"/v1/studies/{study}/report"
        if count == report_scale.REAL:
            seconds = subject.time(subject.http.get, f"{path}/report.zip")
            yield Row("A replica's first report", "HTTP", name, seconds)
        yield Row("A report's figures", "HTTP", name, subject.time(subject.http.get, path))
        options = ["--out", subject.folder, "--url", stack.url]
        seconds = subject.time_command("studies", "report", study, *options)
        yield Row("`studies report`", "CLI", name, seconds)
