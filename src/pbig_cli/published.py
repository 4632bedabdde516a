"""The `pbig models` commands for what jobs publish, such as warm starts and embeddings."""

from typing import Annotated, Any
from urllib.parse import quote

import typer
from rich.console import Console
from rich.table import Table

from pbig.errors import InvalidInputError, PbigError
from pbig.search.learned import ARTIFACT_KINDS, ArtifactKind, noun
from pbig_cli.server import Server, UrlOption


def warm_starts(model: str, url: UrlOption = None) -> None:
    """Show a model's warm starts, oldest first."""
    _show(model, "warm-start", url)


def embeddings(model: str, url: UrlOption = None) -> None:
    """Show a model's embeddings, oldest first."""
    _show(model, "embedding", url)


def interviewers(model: str, url: UrlOption = None) -> None:
    """Show a model's interviewers, oldest first."""
    _show(model, "interviewer", url)


def caption_generators(model: str, url: UrlOption = None) -> None:
    """Show a model's caption generators, oldest first."""
    _show(model, "caption-generator", url)


def _instead(kind: ArtifactKind) -> Any:
    return typer.Option(f"--{kind}", help=f"Withdraw its {noun(kind)} instead.")


def rollback(
    model: str,
    embedding: Annotated[bool, _instead("embedding")] = False,
    interviewer: Annotated[bool, _instead("interviewer")] = False,
    caption_generator: Annotated[bool, _instead("caption-generator")] = False,
    url: UrlOption = None,
) -> None:
    """Withdraw a model's current warm start. New sessions get the one before it, or none."""
    flags: dict[ArtifactKind, bool] = {
        "embedding": embedding,
        "interviewer": interviewer,
        "caption-generator": caption_generator,
    }
    kinds = [kind for kind, given in flags.items() if given]
    if len(kinds) > 1:
        raise InvalidInputError(f"give only one of --{' and --'.join(kinds)}")
    kind: ArtifactKind = kinds[0] if kinds else "warm-start"
    server, path = Server(url), _path(model, kind)
    if (id := server.call("GET", path)["current"]) is None:
        raise PbigError(f"{model} has no {noun(kind)}")
    current = server.call("POST", f"{path}/rollback", {"id": id})["current"]
    without = "the default interviewer" if kind == "interviewer" else f"no {noun(kind)}"
    print(f"Rolled back {id}. New sessions get {current or without}.")
    print(f"To bring it back: pbig models reinstate {model} {id}")


def reinstate(model: str, id: str, url: UrlOption = None) -> None:
    """Bring back a warm start, or whatever else was rolled back."""
    server = Server(url)
    for path in (_path(model, kind) for kind in ARTIFACT_KINDS):
        if any(entry["id"] == id for entry in server.call("GET", path)["history"]):
            server.call("POST", f"{path}/reinstate", {"id": id})
            print(f"New sessions get {id}.")
            return
    raise PbigError(f"{model} has no warm start or embedding {id!r}, and nothing else of that id")


def _show(model: str, kind: ArtifactKind, url: str | None) -> None:
    known = Server(url).call("GET", _path(model, kind))
    table = Table("Id", "From", "State", box=None)
    for entry in known["history"]:
        state = "current" if entry["id"] == known["current"] else "replaced"
        origin = f"job {entry['job']}" if entry["job"] else "shipped"
        table.add_row(entry["id"], origin, "rolled back" if entry["rolled_back"] else state)
    Console(markup=False).print(table)


def _path(model: str, kind: ArtifactKind) -> str:
    return f"/v1/models/{quote(model, safe='')}/{kind}s"
