"""`pbig studies`."""

import sys
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

import typer
from rich.console import Console
from rich.table import Table

from pbig.errors import InvalidInputError, NotFoundError
from pbig.models.images import MAX_PICTURE_BYTES
from pbig.studies.file import StudyFile
from pbig_cli.server import Server, UrlOption

app = typer.Typer(help="Set up and run crowd studies.", rich_markup_mode=None)

_Yes = Annotated[bool, typer.Option("--yes", help="Don't ask first.")]


@app.callback(invoke_without_command=True)
def _list_by_default(context: typer.Context) -> None:
    if context.invoked_subcommand is None:
        list_studies()


@app.command()
def create(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False)],
    draft: Annotated[
        bool, typer.Option("--draft", help="Let nobody in until `pbig studies open`.")
    ] = False,
    url: UrlOption = None,
) -> None:
    """Create a study from a YAML file, and open it."""
    written, server = StudyFile(file), Server(url)
    body = written.spec.model_dump(mode="json", exclude_unset=True)
    try:
        body["pictures"] = [
            _upload(server, body["model"], file.parent / name.replace("\\", "/"), f"pictures.{i}")
            for i, name in enumerate(written.spec.pictures)
        ]
        study = server.call("POST", f"/v1/studies?draft={str(draft).lower()}", body)
    except InvalidInputError as error:
        raise InvalidInputError(written.locate(str(error))) from error
    _print_study(server, study)
    for warning in study["warnings"]:
        print(f"warning: {written.locate(warning)}", file=sys.stderr)


@app.command("list")
def list_studies(url: UrlOption = None) -> None:
    """Show every study, newest first."""
    table = Table("Id", "Name", "Mode", "Status", "Places", box=None)
    table.columns[0].no_wrap = True
    for study in Server(url).call("GET", "/v1/studies")["studies"]:
        places = f"{study['taken']}/{study['participants']}"
        table.add_row(study["id"], study["name"], study["mode"], study["status"], places)
    Console(markup=False).print(table)


@app.command()
def show(id: str, url: UrlOption = None) -> None:
    """Print a study's link, codes and progress."""
    server = Server(url)
    _print_study(server, server.call("GET", study_path(id)))
    progress = server.call("GET", f"{study_path(id)}/progress")
    for arm in progress["arms"]:
        people = ", ".join(f"{count} {status}" for status, count in arm["statuses"].items())
        print(f"{arm['name']}: {people or 'nobody yet'}; {arm['flagged']} flagged")
    for rate in progress["identification"]:
        print(f"Results of {rate['arm']}: identified in {rate['hits']} of {rate['tries']} line-ups")


@app.command()
def preview(
    id: str,
    arm: Annotated[str | None, typer.Option(help="By default the first.")] = None,
    url: UrlOption = None,
) -> None:
    """Print a link that works for an hour, and leaves no data."""
    server = Server(url)
    print(server.absolute(server.call("POST", f"{study_path(id)}/preview", {"arm": arm})["link"]))


@app.command("open")
def open_study(id: str, url: UrlOption = None) -> None:
    """Let people in. The first time, that freezes the model and the settings."""
    _change(id, "open", url)


@app.command()
def pause(id: str, url: UrlOption = None) -> None:
    """Let no newcomer in for now. Those under way go on."""
    _change(id, "pause", url)


@app.command()
def close(id: str, url: UrlOption = None) -> None:
    """Let no newcomer in again. Those under way go on."""
    _change(id, "close", url)


@app.command()
def erase(id: str, participant: str, yes: _Yes = False, url: UrlOption = None) -> None:
    """Erase all data of one participant, named by their pseudonym or their platform id."""
    if yes or typer.confirm("Erase this participant for good?", abort=True):
        Server(url).call("DELETE", f"{study_path(id)}/participants/{quote(participant, safe='')}")
        print("Erased. Exports and backups that were made earlier still have their data.")


@app.command()
def delete(id: str, yes: _Yes = False, url: UrlOption = None) -> None:
    """Erase a study, with all of its participants."""
    server = Server(url)
    name = server.call("GET", study_path(id))["name"]
    if yes or typer.confirm(f"Erase {name!r} and all of its data for good?", abort=True):
        server.call("DELETE", study_path(id))
        print("Deleted.")


def study_path(id: str) -> str:
    return f"/v1/studies/{quote(id, safe='')}"


def _change(id: str, action: str, url: str | None) -> None:
    print(f"{id} is {Server(url).call('POST', f'{study_path(id)}/{action}')['status']}.")


def _upload(server: Server, model: str, path: Path, field: str) -> str:
    try:
        if path.stat().st_size > MAX_PICTURE_BYTES:
            raise InvalidInputError(f"it is larger than the limit of {MAX_PICTURE_BYTES >> 20} MB")
        address = f"/v1/models/{quote(model, safe='')}/targets"
        return str(server.call("POST", address, file=path.read_bytes())["id"])
    except OSError as error:
        raise InvalidInputError(f"{field}: {path}: {error.strerror}") from error
    except InvalidInputError as error:
        raise InvalidInputError(f"{field}: {path}: {error}") from error
    except NotFoundError as error:
        raise InvalidInputError(f"model: {error}") from error


def _print_study(server: Server, study: dict[str, Any]) -> None:
    codes = ", ".join(f"{outcome} {code}" for outcome, code in study["codes"].items())
    print(
        f"Study {study['id']} is {'a ' * (study['status'] == 'draft')}{study['status']}, with "
        f"{study['taken']} of {study['participants']} places taken.\n"
        f"Link:         {server.absolute(study['link'])}\n"
        f"For Prolific: {server.absolute(study['platform_link'])}\n"
        f"Codes:        {codes}\n"
        f"Console:      {server.absolute('/console')}#/studies/{study['id']}"
    )
