"""`pbig export` and `pbig import`."""

import asyncio
from collections import Counter
from pathlib import Path
from typing import Annotated, Literal

import typer

from pbig.errors import InvalidInputError
from pbig.runtime.settings import load_settings
from pbig.store import backup
from pbig.store.connect import StoreSettings, open_store
from pbig_cli.server import Server, UrlOption
from pbig_cli.studies import study_path

_Redis = Annotated[
    str | None, typer.Option(metavar="URL", help="The store.  [default: PBIG_REDIS_URL, or SQLite]")
]
_USUAL = ["study", "answers", "participants", "latents", "pictures"]
_SUFFIXES = {"study": "json", "pictures": "zip", "pairs": "parquet"}


def export(
    study: Annotated[str | None, typer.Argument(help="A study's id.")] = None,
    out: Annotated[Path | None, typer.Option(help="The folder.  [default: STUDY]")] = None,
    format: Annotated[Literal["csv", "jsonl", "parquet"], typer.Option()] = "csv",
    table: Annotated[
        list[str] | None,
        typer.Option(help=f"Only this: {', '.join(_USUAL)}. Or one on request: payments, pairs."),
    ] = None,
    store: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Back up the whole store and PBIG_HOME instead."),
    ] = None,
    redis: _Redis = None,
    url: UrlOption = None,
) -> None:
    """Download a study's data, or back everything up."""
    if store and not study:
        counts = asyncio.run(_back_up(load_settings(StoreSettings, redis_url=redis), store))
        print(f"Wrote {counts['log']} logs, {counts['record']} records and {counts['file']} files.")
    elif study and not store:
        server = Server(url)
        id = server.call("GET", study_path(study))["id"]
        for name in table or _USUAL:
            if name not in (*_USUAL, "payments", "pairs"):
                raise InvalidInputError(
                    f"--table: choose from {', '.join(_USUAL)}, payments, pairs"
                )
            path = (out or Path(id)) / f"{name}.{_SUFFIXES.get(name, format)}"
            server.download(f"{study_path(id)}/export?table={name}&format={format}", path)
            print(path)
    else:
        raise InvalidInputError("give a study's id, or --store FILE")


def restore(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False)], redis: _Redis = None
) -> None:
    """Restore a backup into an empty store and PBIG_HOME. Stop pbig first."""
    asyncio.run(_restore(load_settings(StoreSettings, redis_url=redis), file))
    print("Restored.")


async def _back_up(settings: StoreSettings, file: Path) -> Counter[str]:
    async with open_store(settings) as store:
        return await backup.back_up(store, settings.home, file)


async def _restore(settings: StoreSettings, file: Path) -> None:
    async with open_store(settings) as store:
        await backup.restore(store, settings.home, file)
