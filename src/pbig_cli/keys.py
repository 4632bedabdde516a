"""`pbig keys`."""

import sys
from typing import Annotated
from urllib.parse import quote

import typer
from rich.console import Console
from rich.table import Table

from pbig_cli.server import Server, UrlOption

app = typer.Typer(help="Make and revoke API keys.", no_args_is_help=True, rich_markup_mode=None)


@app.command()
def create(
    app: str,
    quota: Annotated[int | None, typer.Option(help="The most sessions in a UTC day.")] = None,
    url: UrlOption = None,
) -> None:
    """Print a new key for an app. Keys of one app share its users, so they can be rotated."""
    made = Server(url).call("POST", "/v1/keys", {"app": app, "quota": quota})
    print(f"Key {made['id']} for {app}. It is shown only this once:", file=sys.stderr)
    print(made["key"])


@app.command("list")
def list_keys(url: UrlOption = None) -> None:
    """Show the keys that work."""
    table = Table("Id", "App", "Made", "Quota", box=None)
    for key in Server(url).call("GET", "/v1/keys")["keys"]:
        table.add_row(key["id"], key["app"], key["created_at"][:10], str(key["quota"] or ""))
    Console(markup=False).print(table)


@app.command()
def revoke(id: str, url: UrlOption = None) -> None:
    """End a key at once, on every replica. The sessions that it started go on."""
    Server(url).call("DELETE", f"/v1/keys/{quote(id, safe='')}")
    print(f"Revoked {id}.")
