"""`pbig studies`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any
from urllib.parse import quote

import typer
from rich.console import Console
from rich.table import Table

from pbig.errors import InvalidInputError
from pbig.studies.merge_patch import patch_between
from pbig_cli.report import report
from pbig_cli.server import Server, UrlOption, study_path
from pbig_cli.study_fields import fields_of, undone_by, with_settings

if TYPE_CHECKING:
    from pbig.studies.file import StudyFile

app = typer.Typer(help="Set up and run crowd studies.", rich_markup_mode=None)

_Yes = Annotated[bool, typer.Option("--yes", help="Don't ask first.")]
_Settings = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="FIELD=VALUE",
        help="As in participants=300 or codes.completed=DONE. With no value, the default.",
    ),
]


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
    written, server = _read(file), Server(url)
    with _located(written):
        fields = fields_of(written, server, store=True)
        study = server.call("POST", f"/v1/studies?draft={str(draft).lower()}", fields)
    _print_study(server, study)
    _warn(study, written)


@app.command()
def edit(
    id: str,
    file: Annotated[Path | None, typer.Argument(exists=True, dir_okay=False)] = None,
    settings: _Settings = None,
    yes: _Yes = False,
    url: UrlOption = None,
) -> None:
    """Change a study to match its YAML file, or change single fields."""
    if not (file or settings):
        raise InvalidInputError("give the study's file, or --set FIELD=VALUE")
    written, server = _read(file) if file else None, Server(url)
    old = server.call("GET", study_path(id))
    with _located(written):
        fields = fields_of(written, server, not old["opened_at"]) if written else old["spec"]
        fields = with_settings(fields, settings or [])
        if written and not yes and (undone := undone_by(fields, old)):
            question = f"The file undoes the edit of {', '.join(undone)}. Go on?"
            typer.confirm(question, abort=True)
        path = f"{study_path(id)}?version={old['version']}"
        study = server.call("PATCH", path, patch_between(old["spec"], fields))
    if study["version"] == old["version"]:
        print(f"Nothing changed. The study is still at version {study['version']}.")
        return
    print(f"Version {study['version']} changes {', '.join(study['versions'][-1]['changes'])}.")
    _print_study(server, study)
    _warn(study, written)


@app.command()
def copy(
    id: str,
    settings: _Settings = None,
    new_people: Annotated[
        bool, typer.Option("--new-people", help="Turn away the original's participants.")
    ] = False,
    url: UrlOption = None,
) -> None:
    """Make a draft with a study's fields, and none of its data."""
    server = Server(url)
    original = server.call("GET", study_path(id))["spec"]
    fields = with_settings(original, settings or [])
    if new_people:
        fields["exclude"] = [*fields.get("exclude", []), id]
    study = server.call("POST", f"{study_path(id)}/copy", patch_between(original, fields))
    _print_study(server, study)
    _warn(study, None)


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


app.command()(report)


def _read(file: Path) -> "StudyFile":
    from pbig.studies.file import StudyFile  # Checking a study takes NumPy and the strategies.

    return StudyFile(file)


def _change(id: str, action: str, url: str | None) -> None:
    print(f"{id} is {Server(url).call('POST', f'{study_path(id)}/{action}')['status']}.")


@contextmanager
def _located(written: "StudyFile | None") -> Iterator[None]:
    """Adds the file's line to each fault that the server finds."""
    try:
        yield
    except InvalidInputError as error:
        if written is None:
            raise
        raise InvalidInputError("\n".join(map(written.locate, str(error).splitlines()))) from error


def _warn(study: dict[str, Any], written: "StudyFile | None") -> None:
    for warning in study["warnings"]:
        print(f"warning: {written.locate(warning) if written else warning}", file=sys.stderr)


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
