"""`pbig studies report`."""

import json
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any
from zipfile import ZipFile

import typer

from pbig.errors import PbigError
from pbig.runtime.progress import progress_bar
from pbig_cli.server import Server, UrlOption, study_path

_WORKER_SECONDS = 30  # A worker that is free takes a job well within this.
_GO_WITHOUT = "For a report without the missing scores, add --no-wait"


def report(
    study: Annotated[str, typer.Argument(help="A study's id.")],
    out: Annotated[
        Path | None, typer.Option(file_okay=False, help="The folder.  [default: STUDY]")
    ] = None,
    wait: Annotated[bool, typer.Option(help="Wait until every result is scored.")] = True,
    url: UrlOption = None,
) -> None:
    """Write a study's report.html, and its figures as CSV."""
    server, path = Server(url), study_path(study)
    id = server.call("GET", path)["id"]
    (out := out or Path(id)).mkdir(parents=True, exist_ok=True)
    scoring = server.call("POST", f"{path}/scoring")
    if wait and scoring["waiting"]:
        scoring = _wait_for_scores(server, path)
    with TemporaryDirectory() as scratch:
        server.download(f"{path}/report/report.zip", bundle := Path(scratch, "report.zip"))
        with ZipFile(bundle) as archive:
            archive.extractall(out)
    figures = json.loads((out / "report.json").read_bytes())
    print(figures["everyone"]["statement"])
    for note in figures["notes"]:
        print(f"note: {note}", file=sys.stderr)
    print(out / "report.html")
    if wait and (failures := scoring["failures"]):
        causes = "; ".join(f"{each['participant']}: {each['cause']}" for each in failures[:5])
        raise PbigError(f"some results couldn't be scored, and the report lacks them. {causes}")


def _wait_for_scores(server: Server, path: str) -> Any:
    """The scoring's status, once nobody waits."""
    with progress_bar() as bar:
        task, attended = bar.add_task("Scoring", total=100), time.monotonic()
        while (scoring := server.call("GET", f"{path}/scoring"))["waiting"]:
            job = scoring["job"] or {"status": "queued", "progress": 0}
            if job["status"] == "failed":
                raise PbigError(f"scoring failed: {job['message']}. {_GO_WITHOUT}")
            if job["status"] == "cancelled":
                raise PbigError(f"scoring was cancelled. {_GO_WITHOUT}")
            if job["status"] == "running":
                doing, attended = f"Scoring a batch: {job['message']}", time.monotonic()
            elif other := _running_job(server):
                doing, attended = f"Scoring waits for job {other}", time.monotonic()
            elif time.monotonic() - attended < _WORKER_SECONDS:
                doing = "Scoring waits for a worker"
            else:
                raise PbigError(
                    "no worker seems to be running, so nothing is being scored. Start one with "
                    f"`pbig serve worker`. {_GO_WITHOUT}"
                )
            bar.update(task, completed=100 * job["progress"], description=doing)
            time.sleep(0.5)
        bar.update(task, completed=100, description="Scored")
    return scoring


def _running_job(server: Server) -> str | None:
    jobs = server.call("GET", "/v1/jobs?newest_first=true&limit=1000")["jobs"]
    return next((job["id"] for job in jobs if job["status"] == "running"), None)
