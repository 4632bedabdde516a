"""`pbig jobs`."""

import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated, Any
from urllib.parse import quote

import typer
from rich.console import Console
from rich.table import Table

from pbig.errors import PbigError, UnavailableError
from pbig.evaluation.people import JudgeName
from pbig.jobs.records import Job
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


@app.command("list")
def list_jobs(url: UrlOption = None) -> None:
    """Show every job, oldest first."""
    table = Table("Id", "Kind", "Status", "Done", "Message", box=None)
    table.columns[0].no_wrap = True
    for job in _all_jobs(Server(url)):
        table.add_row(job.id, job.spec.kind, job.status, f"{job.progress:.0%}", job.message)
    Console(markup=False).print(table)


@app.command()
def show(id: str, url: UrlOption = None) -> None:
    """Print a job's record as JSON."""
    print(read_job(Server(url), id).model_dump_json(indent=2))


@app.command()
def watch(id: str, url: UrlOption = None) -> None:
    """Follow a job until it ends. Ctrl-C leaves it running."""
    conclude(follow(Server(url), id))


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
        raise PbigError(
            f"the job {job.status}: {job.message}" if job.message else "it was cancelled"
        )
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
