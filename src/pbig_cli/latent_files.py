"""Reads the latents out of any file that pbig exports."""

import csv
import io
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pbig.errors import InvalidInputError

if TYPE_CHECKING:
    from pbig.models.model import Model

_NOT_NAMED = "latent", "image", "events"
_LONGEST_CELL = 1 << 24

Record = dict[str, Any]  # A `latent`, and the fields that `--where` can select by


@dataclass
class LatentFile:
    records: Iterable[Record]
    version: str | None = None  # Of the model, if the file or its export names one
    model: str | None = None
    shown: dict[str, str] = field(default_factory=dict)  # What to draw if nothing is asked for
    is_search: bool = False  # The library's. Its last estimate takes the model to compute.


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Names the file in any error from reading it."""
    try:
        yield
    except InvalidInputError as error:
        raise InvalidInputError(f"can't draw {path}: {error}") from error
    except (ValueError, TypeError, AttributeError, RecursionError, csv.Error) as error:
        raise InvalidInputError(f"{path} isn't a file of latents from pbig: {error}") from error


def read_latents(path: Path) -> LatentFile:
    """Tables are streamed, so an error in one may come only with its row."""
    with path.open("rb") as file:
        start = file.read(8)
    if start.startswith(b"PAR1"):
        return _parquet(path)
    if start.startswith((b"\x89PNG", b"PK\x03\x04")):
        raise InvalidInputError("pictures and zips hold no latents")
    if start.startswith(b"\x93NUMPY"):
        return _from_json(np.load(path, allow_pickle=False).tolist(), path)
    with _text(path) as text:
        first, second = text.readline().strip(), text.readline().strip()
    if not first and not second:
        return LatentFile([])
    if first and not first.startswith(("{", "[")):
        return LatentFile(_csv(path, first), _study_version(path))
    if first.startswith("{") and first.endswith("}") and second:
        return LatentFile(_json_lines(path), _study_version(path))
    return _from_json(json.loads(path.read_bytes()), path)


def select(records: Iterable[Record], where: dict[str, str]) -> Iterator[tuple[int, Any]]:
    """The latents whose fields have these values, each with its number in the file."""
    for number, record in enumerate(records):
        if "latent" not in record:
            raise InvalidInputError(_no_latents(record))
        if unknown := where.keys() - record.keys():
            known = ", ".join(name for name in record if name not in _NOT_NAMED) or "none"
            raise InvalidInputError(f"--where: no field {min(unknown)!r}; choose from: {known}")
        if all(("" if record[k] is None else str(record[k])) == v for k, v in where.items()):
            latent = record["latent"]
            yield number, json.loads(latent) if isinstance(latent, str) else latent


def _no_latents(names: Iterable[str]) -> str:
    if "participant" in names or "frozen" in names:
        return "it holds no latents. A study's are in its table `latents`"
    if "plan" in names:
        return "it holds no latents. A benchmark's are in the files of its folder `trials`"
    return "it holds no latents"


def _text(path: Path) -> io.TextIOWrapper:
    return path.open(encoding="utf-8-sig", newline="")


def _from_json(content: Any, path: Path) -> LatentFile:
    match content:
        case {"fingerprint": _, "answers": list()}:
            found = LatentFile([], shown={"role": "result"}, is_search=True)
        case {"latent": latent, "events": list(events)}:
            records = [_record("result", latent), *_logged(events)]
            found = LatentFile(records, shown={"role": "result"})
        case {"participant": _, "latent": _}:  # A study's table of one row
            return LatentFile([content], _study_version(path))
        case {"pictures": [dict(), *_] as pictures}:
            found = LatentFile(list(map(dict, pictures)))
        case {"estimates": list(estimates)}:
            results = _beside(path.resolve().parent.with_name("results.json"))
            plan = results.get("plan", {})
            records = [{"latent": estimate} for estimate in estimates]
            return LatentFile(records, plan.get("model_version"), plan.get("model"))
        case dict():
            found = LatentFile([content])
        case [list() | dict(), *_]:
            return LatentFile([x if isinstance(x, dict) else {"latent": x} for x in content])
        case _:
            return LatentFile([{"latent": content}])
    found.version, found.model = content.get("model_version"), content.get("model")
    return found


def _record(role: str, latent: Any, event: int | None = None, slot: int | None = None) -> Record:
    return {"role": role, "event": event, "slot": slot, "latent": latent}


def _logged(events: list[dict[str, Any]]) -> Iterator[Record]:
    """Sliders are left out: they are directions, and no pictures."""
    for number, event in enumerate(events):
        for role in ("target", "start", "estimate"):
            if isinstance(latent := event.get(role), list):
                yield _record(role, latent, number)
        for slot, latent in enumerate(event.get("latents", ())):
            yield _record("choice", latent, number, slot)


def search_records(path: Path, model: "Model") -> list[Record]:
    """A saved search's estimate after its last answer, and all that it showed before."""
    from pbig.search.saved import SavedSearch
    from pbig.search.search import Search
    from pbig.search.space import READABLE

    answers = SavedSearch.read(path).model_dump(include={"answers"}, context=READABLE)["answers"]
    return [_record("result", Search.load(path, model).estimate.latent), *_logged(answers)]


def _beside(path: Path) -> dict[str, Any]:
    content = json.loads(path.read_bytes()) if path.is_file() else {}
    return content if isinstance(content, dict) else {}


def _study_version(table: Path) -> str | None:
    return _frozen_version(_beside(table.with_name("study.json")))


def _frozen_version(study: dict[str, Any]) -> str | None:
    version: str | None = study.get("frozen", {}).get("model_version")
    return version


def _csv(path: Path, header: str) -> Iterator[Record]:
    csv.field_size_limit(_LONGEST_CELL)
    with _text(path) as text:  # A spreadsheet may have saved it with another separator.
        yield from csv.DictReader(text, delimiter=max(",;\t", key=header.count))


def _json_lines(path: Path) -> Iterator[Record]:
    with _text(path) as text:
        yield from (dict(json.loads(line)) for line in text if line.strip())


def _parquet(path: Path) -> LatentFile:
    from pyarrow.parquet import ParquetFile

    schema = (file := ParquetFile(path)).schema_arrow
    if "latent" not in schema.names:
        raise InvalidInputError(_no_latents(schema.names))
    study = json.loads((schema.metadata or {}).get(b"pbig", "{}"))
    records = (record for batch in file.iter_batches(256) for record in batch.to_pylist())
    return LatentFile(records, _frozen_version(study) or _study_version(path))
