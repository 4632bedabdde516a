"""`pbig export` and `pbig import`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from pbig.errors import InvalidInputError
from pbig_cli.server import Server, UrlOption
from pbig_cli.study_export import ON_REQUEST, USUAL, export_study

_Redis = Annotated[
    str | None, typer.Option(metavar="URL", help="The store.  [default: PBIG_REDIS_URL, or SQLite]")
]


def export(
    study: Annotated[str | None, typer.Argument(help="A study's id.")] = None,
    out: Annotated[Path | None, typer.Option(help="The folder.  [default: STUDY]")] = None,
    format: Annotated[Literal["csv", "jsonl", "parquet"], typer.Option()] = "csv",
    table: Annotated[
        list[str] | None,
        typer.Option(
            help=f"Only this: {', '.join(USUAL)}. Or one on request: {', '.join(ON_REQUEST)}."
        ),
    ] = None,
    store: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Back up the store and the artifacts, running or not."),
    ] = None,
    redis: _Redis = None,
    url: UrlOption = None,
) -> None:
    """Download a study's data, or back everything up."""
    if store and not study:
        from pbig_cli.backup import write_backup

        write_backup(store, redis)
    elif study and not store:
        export_study(Server(url), study, out, format, table or [])
    else:
        raise InvalidInputError("give a study's id, or --store FILE")


def restore(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False)], redis: _Redis = None
) -> None:
    """Restore a backup into an empty store, and the artifacts. Stop pbig first."""
    from pbig_cli.backup import restore_backup

    restore_backup(file, redis)
    print("Restored.")
