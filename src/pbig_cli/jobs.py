"""`pbig jobs`."""

import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated, Any
from urllib.parse import quote

import typer
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from pbig.errors import NotFoundError, PbigError, UnavailableError
from pbig.evaluation.people import JudgeName
from pbig.jobs.records import Job
from pbig.jobs.scoring import ScoreJob
from pbig.runtime.progress import progress_bar
from pbig_cli.options import parse_fields
from pbig_cli.server import Server, UrlOption

app = typer.Typer(help="Queue, follow and cancel background jobs.", rich_markup_mode=None)


@app.callback(invoke_without_command=True)
def _list_by_default(context: typer.Context) -> None:
    if context.invoked_subcommand is None:
        list_jobs()


@app.command()
def maml(
    model: str,
    judge: Annotated[JudgeName, typer.Option(help="How the simulated people see.")] = "vgg16",
    person: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="Such as mistakes=0.2.")
    ] = None,
    parameters: Annotated[
        list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Such as steps=500.")
    ] = None,
    study: Annotated[
        str | None, typer.Option(metavar="ID", help="Also learn from this study's sessions.")
    ] = None,
    first_order: Annotated[bool, typer.Option("--first-order")] = False,
    wait: Annotated[bool, typer.Option(help="Follow the job until it ends.")] = False,
    url: UrlOption = None,
) -> None:
    """Learn a warm start. It is published only if it beats the current one."""
    body = {
        "kind": "maml",
        "model": model,
        "person": {"judge": judge} | parse_fields(person, "--person"),
        "second_order": not first_order,
        "study": study,
    } | parse_fields(parameters, "--set")
    submit(body, wait, url)


@app.command()
def embedding(
    model: str,
    parameters: Annotated[
        list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Such as seconds=600.")
    ] = None,
    wait: Annotated[bool, typer.Option(help="Follow the job until it ends.")] = False,
    url: UrlOption = None,
) -> None:
    """Learn a perceptual embedding, and publish it."""
    submit({"kind": "embedding", "model": model} | parse_fields(parameters, "--set"), wait, url)


@app.command()
def captions(
    model: str,
    parameters: Annotated[
        list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Such as rollouts=16.")
    ] = None,
    wait: Annotated[bool, typer.Option(help="Follow the job until it ends.")] = False,
    url: UrlOption = None,
) -> None:
    """Learn to suggest descriptions. Everybody who uses the model can then see its captions."""
    submit({"kind": "captions", "model": model} | parse_fields(parameters, "--set"), wait, url)


@app.command()
def interview(
    model: str,
    person: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="Such as question_seconds=3.")
    ] = None,
    parameters: Annotated[
        list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Such as searches=800.")
    ] = None,
    wait: Annotated[bool, typer.Option(help="Follow the job until it ends.")] = False,
    url: UrlOption = None,
) -> None:
    """Learn which questions to ask in words. It is published only if it beats the current one."""
    body = {"kind": "interview", "model": model, "person": parse_fields(person, "--person")}
    submit(body | parse_fields(parameters, "--set"), wait, url)


@app.command()
def score(
    study: str,
    wait: Annotated[bool, typer.Option(help="Stay until everybody is scored.")] = False,
    url: UrlOption = None,
) -> None:
    """Score whoever completed a study and has no scores.

    Scoring happens by itself. Use this after a failure or a cancel, or for a study from 0.2.0.
    """
    server, path = Server(url), f"/v1/studies/{quote(study, safe='')}/scoring"
    status = server.call("POST", path)
    with Console(stderr=True).status("") as spinner:
        while wait and status["waiting"]:
            if job := status["job"] and Job.model_validate(status["job"]):
                if job.ended:
                    conclude(job)
                spinner.update(Text(job.message or "waiting for a worker"))
            time.sleep(0.5)
            with suppress(UnavailableError):
                status = server.call("GET", path)
    if failures := status["failures"]:
        lines = "".join(f"\n  {each['participant']}: {each['cause']}" for each in failures)
        raise PbigError(f"some participants couldn't be scored:{lines}")
    print("Scoring is under way." if status["waiting"] else "Nobody is left to score.")


@app.command("list")
def list_jobs(url: UrlOption = None) -> None:
    """Show every job, oldest first."""
    ids = (Column(name, no_wrap=True) for name in ("Id", "Kind", "Status", "Done"))
    table = Table(*ids, Column("Details", overflow="fold"), box=None, pad_edge=False)
    for job in _all_jobs(Server(url)):
        study = getattr(job.spec, "study", None)
        subject = ", ".join(filter(None, [job.model, study and f"study {study}"]))
        details = ": ".join(filter(None, [subject, _message(job)]))
        table.add_row(job.id, job.spec.kind, job.status, f"{job.progress:.0%}", details)
    Console(markup=False).print(table)


def _message(job: Job) -> str:
    if job.status == "cancelled":
        by = {"operator": " by an operator", "erasure": ", because data in its study was erased"}
        return f"it was cancelled{by.get(job.cancelled_by or '', '')}"
    return job.message


@app.command()
def show(id: str, url: UrlOption = None) -> None:
    """Print a job's record as JSON."""
    print(read_job(Server(url), id).model_dump_json(indent=2))


@app.command()
def watch(id: str, url: UrlOption = None) -> None:
    """Follow a job until it ends. Ctrl-C leaves it running."""
    server = Server(url)
    is_scoring = isinstance(read_job(server, id).spec, ScoreJob)
    try:
        conclude(follow(server, id))
    except NotFoundError:
        if not is_scoring:
            raise
        print("The job has ended, and was tidied away.")


def follow(server: Server, id: str) -> Job:
    """The job, once it has ended."""
    job = read_job(server, id)
    with progress_bar() as bar:
        task = bar.add_task("", total=100)
        while not job.ended:
            time.sleep(0.5)
            with suppress(UnavailableError):
                job = read_job(server, id)
            bar.update(task, completed=100 * job.progress, description=job.message or job.status)
    return job


def conclude(job: Job) -> None:
    if job.status != "succeeded":
        raise PbigError(f"the job failed: {job.message}" if job.message else _message(job))
    print(job.message)


@app.command()
def cancel(id: str, url: UrlOption = None) -> None:
    """Stop a job. It publishes nothing afterwards."""
    print(Server(url).call("POST", f"/v1/jobs/{quote(id, safe='')}/cancel")["status"])


def submit(body: dict[str, Any], wait: bool, url: str | None) -> None:
    id = Server(url).call("POST", "/v1/jobs", body)["id"]
    print(id, flush=True)
    if wait:
        watch(id, url)


def read_job(server: Server, id: str) -> Job:
    return Job.model_validate(server.call("GET", f"/v1/jobs/{quote(id, safe='')}"))


def _all_jobs(server: Server) -> Iterator[Job]:
    after = ""
    while page := server.call("GET", f"/v1/jobs?after={after}")["jobs"]:
        yield from map(Job.model_validate, page)
        after = page[-1]["id"]
