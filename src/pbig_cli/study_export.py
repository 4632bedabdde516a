"""Downloads a study's data, and says what it lacks."""

import json
import sys
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory

from pbig.errors import InvalidInputError, PbigError, UnavailableError
from pbig.runtime.files import remove_folder
from pbig_cli.server import Server, study_path

USUAL = ["answers", "participants", "estimates", "latents", "pictures", "study"]
ON_REQUEST = ["payments", "approvals", "pair-set", "pairs"]
_SUFFIXES = {"study": "json", "pictures": "zip", "pairs": "parquet", "approvals": "txt"}


def export_study(
    server: Server, study: str, out: Path | None, format: str, tables: list[str]
) -> None:
    if set(tables) - {*USUAL, *ON_REQUEST}:
        raise InvalidInputError(f"--table: choose from {', '.join(USUAL + ON_REQUEST)}")
    details = server.call("GET", study_path(study))
    api, out = study_path(details["id"]), out or Path(details["id"])
    is_scored = "estimates" in details["tables"]
    tables = tables or [name for name in USUAL if is_scored or name != "estimates"]
    needs_scores = is_scored and {"participants", "estimates"} & set(tables)
    waited = needs_scores and _lacks_scores(server, api)
    # The study comes last, since it names the sessions that the others couldn't read.
    for name in sorted(tables, key=lambda name: name == "study"):
        if name == "pair-set":
            _unpack_pair_set(server, api, path := out / name)
        else:
            path = out / f"{name}.{_SUFFIXES.get(name, format)}"
            server.download(f"{api}/export?table={name}&format={format}", path)
        print(path)
    if needs_scores and (waited or server.call("GET", f"{api}/scoring")["waiting"]):
        _warn(
            "some who completed may not be scored yet, and then have no distances. Run "
            f"`pbig jobs score {details['id']} --wait`, and then export again"
        )
    if "approvals" in tables and (count := _left_unapproved(server, api)):
        _warn(
            f"approvals.txt leaves out {count} who completed with an id that isn't a Prolific id. "
            "`--table payments` has them"
        )
    if unreadable := server.call("GET", api)["unreadable"]:
        raise PbigError(
            "the answers of these participants can't be read, and are in no export: "
            f"{', '.join(unreadable)}. pbig's log has the causes"
        )


def _lacks_scores(server: Server, api: str) -> bool:
    """Also queues those whom nobody has queued, as in a study that 0.2.0 stored.

    Scoring that was cancelled stays so, since its people still wait.
    """
    try:
        return any(server.call(method, f"{api}/scoring")["waiting"] for method in ("GET", "POST"))
    except UnavailableError:  # Going through a very large study can outlast the call.
        return True


def _unpack_pair_set(server: Server, api: str, folder: Path) -> None:
    """Replaces all of an earlier export's data, which may hold people who have since withdrawn."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder.parent, prefix=".") as scratch:
        server.download(f"{api}/export?table=pair-set", path := Path(scratch, "pair-set.zip"))
        with zipfile.ZipFile(path) as archive:
            archive.extractall(scratch)
        folder.mkdir(exist_ok=True)
        remove_folder(folder / "data")
        for entry in Path(scratch, "pair-set").iterdir():
            entry.replace(folder / entry.name)
    if not (folder / "data").exists():
        _warn("the pair set is empty: nobody who consented to training has compared pictures yet")


def _left_unapproved(server: Server, api: str) -> int:
    with TemporaryDirectory() as scratch:
        server.download(f"{api}/export?table=payments&format=jsonl", path := Path(scratch, "rows"))
        with path.open("rb") as lines:
            completed = (row for row in map(json.loads, lines) if row["status"] == "completed")
            return sum(bool(row["platform_id"]) and not row["in_approvals"] for row in completed)


def _warn(text: str) -> None:
    print(f"warning: {text}", file=sys.stderr)
