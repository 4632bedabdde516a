"""`pbig explore`."""

import base64
import json
import re
from pathlib import Path
from typing import Annotated, Any

import typer

from pbig.errors import InvalidInputError
from pbig_cli.server import Server, UrlOption

app = typer.Typer(
    help="Mix the results of finished sessions. Name each by its resume link, or by its id.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

_Out = Annotated[Path, typer.Option(help="The folder for each picture and its latent.")]
_Sessions = Annotated[list[str] | None, typer.Option(metavar="SESSION")]


@app.command()
def interpolate(
    start: str,
    end: str,
    steps: Annotated[int, typer.Option(help="Pictures, with both ends.")] = 8,
    out: _Out = Path("explored"),
    url: UrlOption = None,
) -> None:
    """Go from one result to another."""
    _save("interpolation", {"sessions": [_named(start), _named(end)], "steps": steps}, out, url)


@app.command()
def arithmetic(
    first: str,
    minus: _Sessions = None,
    plus: _Sessions = None,
    out: _Out = Path("explored"),
    url: UrlOption = None,
) -> None:
    """Add and subtract results, as in A --minus B --plus C."""
    signed = [(1, [first, *(plus or [])]), (-1, minus or [])]
    terms = [_named(name) | {"weight": sign} for sign, names in signed for name in names]
    _save("arithmetic", {"sessions": terms}, out, url)


@app.command()
def consensus(sessions: list[str], out: _Out = Path("explored"), url: UrlOption = None) -> None:
    """Blend several people's results for one target."""
    _save("consensus", {"sessions": list(map(_named, sessions))}, out, url)


def _named(text: str) -> dict[str, Any]:
    if found := re.fullmatch(r"(?:.*#session=)?(\w+)(?:\.([\w-]+))?", text.strip()):
        return {"id": found[1], "token": found[2]}
    raise InvalidInputError("name a session by its resume link, or by its id")


def _save(operation: str, body: dict[str, Any], out: Path, url: str | None) -> None:
    mixture = Server(url).call("POST", f"/v1/explore/{operation}", body)
    out.mkdir(parents=True, exist_ok=True)
    for i, picture in enumerate(mixture["pictures"]):
        path = out / f"{operation}-{i:02}.png"
        path.write_bytes(base64.b64decode(picture["image"].partition(",")[2]))
        latent = {
            "format": 1,
            "model_version": mixture["model_version"],
            "latent": picture["latent"],
        }
        path.with_suffix(".json").write_text(json.dumps(latent), "utf-8")
        print(path)
