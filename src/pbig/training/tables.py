"""Reads the tables that describe pictures: CSV, JSON Lines, Parquet and NVIDIA's JSON."""

import csv
import io
import json
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

from pbig.errors import InvalidInputError
from pbig.training.words import column_key, is_picture_name, suffix_of, tidy_label

# Of several in one folder, the first counts.
TABLE_NAMES = (
    *("metadata.csv", "metadata.tsv", "metadata.jsonl", "metadata.parquet", "metadata.json"),
    "dataset.json",
)
MAX_ROWS = 5_000_000
_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 30  # Lines

Cell = str | tuple[str, ...]  # A tuple is a list's items.
Row = tuple[str, dict[str, Cell]]  # Its place, such as "line 3", and its cells that aren't empty


class NotATableError(InvalidInputError):
    """A JSON file has a table's name, but holds something else."""


def read_table(content: bytes, path: str, names_pictures: Callable[[str], bool]) -> Iterator[Row]:
    """`names_pictures` tells from a column's name whether it may hold the pictures' paths."""
    if (suffix := suffix_of(path)) == ".parquet":
        rows = _flattened(_parquet(content, path))
    else:
        text = decode_text(content, path)
        if suffix in (".csv", ".tsv"):
            rows = _separated(text, path, names_pictures)
        else:
            rows = _flattened(_json(text, path) if suffix == ".json" else _json_lines(text, path))
    yield from islice(rows, MAX_ROWS)
    if next(rows, None):
        raise InvalidInputError(f"{path} has more than {MAX_ROWS:,} rows")


def decode_text(content: bytes, path: str) -> str:
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        advice = "'CSV UTF-8'" if suffix_of(path) == ".csv" else "UTF-8"
        raise InvalidInputError(f"{path} isn't UTF-8; save it as {advice}") from error


def _separated(text: str, path: str, names_pictures: Callable[[str], bool]) -> Iterator[Row]:
    file = io.StringIO(text, newline="")
    separator, start, header = _header(list(islice(file, _HEADER_WITHIN)), path, names_pictures)
    names = [tidy_label(cell) or f"column {i}" for i, cell in enumerate(header, 1)]
    if len(set(map(column_key, names))) < len(names):
        raise InvalidInputError(f"{path}, line {start}: two columns have the same name")
    file.seek(0)
    reader = csv.reader(islice(file, start, None), delimiter=separator, skipinitialspace=True)
    end = start
    try:
        for cells in reader:
            place, end = f"line {end + 1}", start + reader.line_num
            cells = [cell.strip() for cell in cells]
            if any(cells[len(names) :]):
                raise InvalidInputError(
                    f"{path}, {place}: a value has no column name. "
                    f"Put quotes around any value that holds a {separator!r}"
                )
            if any(_swallowed_rows(cell, separator) for cell in cells if "\n" in cell):
                raise InvalidInputError(f"{path}, {place}: a quote is never closed")
            if any(cells) and cells != header:  # Tables that were joined repeat their header.
                yield place, {n: cell for n, cell in zip(names, cells, strict=False) if cell}
    except csv.Error as error:
        raise InvalidInputError(f"{path}, line {end + 1}: {error}") from error


def _swallowed_rows(cell: str, separator: str) -> bool:
    later = cell.splitlines()[1:]
    return any(is_picture_name(part.strip()) for line in later for part in line.split(separator))


def _header(
    lines: list[str], path: str, names_pictures: Callable[[str], bool]
) -> tuple[str, int, list[str]]:
    """The separator, the header's line number, and its cells.

    The header is the widest line above the first picture that has a column of pictures. So a title
    may stand above it. Where no name tells, it is the line just above the first picture.
    """
    named: list[tuple[str, int, list[str]]] = []
    unnamed = named.copy()
    for separator in f"{_SEPARATORS} ":
        if separator == " " and (named or unnamed):
            break
        above = None
        for number, line in enumerate(lines, 1):
            reader = csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True)
            cells = [cell.strip() for cell in next(reader, [])]
            if any(map(is_picture_name, cells)):
                if above and 1 < len(above[2]) == len(cells):
                    unnamed.append(above)
                break
            if any(cells):
                above = separator, number, cells
                if any(map(names_pictures, cells)):
                    named.append(above)
    if not (named or unnamed):
        raise InvalidInputError(
            f"{path} needs a line of column names, such as file_name,label, but starts with "
            f"{''.join(lines[:1]).strip()!r:.200}"
        )
    return max(named or unnamed, key=lambda found: sum(map(bool, found[2])))


def _json_lines(text: str, path: str) -> Iterator[tuple[str, dict[str, Any]]]:
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        if line.strip():
            if not isinstance(record := _parse(line, path, number), dict):
                raise InvalidInputError(f"{path}, line {number}: it must be a JSON object")
            yield f"line {number}", record


def _parse(text: str, path: str, first_line: int = 1) -> Any:
    try:
        return json.loads(text.rstrip())
    except json.JSONDecodeError as error:
        line = first_line + error.lineno - 1
        raise InvalidInputError(f"{path}, line {line}: it isn't JSON ({error.msg})") from error
    except (ValueError, RecursionError) as error:
        raise InvalidInputError(f"{path}: {error}") from error


def _json(text: str, path: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """A list of objects, or `{"labels": [[path, label], …]}` as StyleGAN's data sets have it."""
    match _parse(text, path):
        case [dict(), *_] as entries:
            pass
        case {"labels": [[str(), _], *_] as entries}:
            pass
        case dict(records) if records and all(map(is_picture_name, records)):
            entries = records.items()
        case {"labels": dict(labels)} if labels and all(map(is_picture_name, labels)):
            entries = labels.items()
        case _:
            raise NotATableError(f"{path} is no table: it must hold a list of objects")
    for number, entry in enumerate(entries, 1):
        match entry:
            case dict():
                yield f"entry {number}", entry
            case [str(name), dict(fields)]:
                yield f"entry {number}", fields | {"file_name": name}
            case [str(name), label]:
                yield f"entry {number}", {"file_name": name, "label": _class_of(label)}
            case _:
                raise InvalidInputError(f"{path}, entry {number}: it must be [path, label]")


def _class_of(label: Any) -> Any:
    is_one_hot = isinstance(label, list) and label.count(0) == len(label) - 1 > 0 and 1 in label
    return label.index(1) if is_one_hot else label


def _parquet(content: bytes, path: str) -> Iterator[tuple[str, dict[str, Any]]]:
    import pyarrow as pa
    from pyarrow.parquet import ParquetFile

    try:
        file = ParquetFile(io.BytesIO(content))
        classes = _class_labels(file.schema_arrow.metadata or {})
        records = (record for batch in file.iter_batches(1024) for record in batch.to_pylist())
        for number, record in enumerate(records, 1):
            named = {c: names.get(record[c]) for c, names in classes.items() if c in record}
            yield f"row {number}", record | named
    except (pa.ArrowException, OSError, ValueError) as error:
        raise InvalidInputError(f"{path} isn't a whole Parquet file: {error}") from error


def _class_labels(metadata: dict[bytes, bytes]) -> dict[str, dict[int, str]]:
    """Hugging Face `datasets` stores a class as a number, and the names beside the table."""
    features = json.loads(metadata.get(b"huggingface", "{}")).get("info", {}).get("features", {})
    return {
        column: dict(enumerate(feature["names"]))
        for column, feature in features.items()
        if isinstance(feature, dict) and feature.get("_type") == "ClassLabel"
    }


def _flattened(records: Iterable[tuple[str, dict[str, Any]]]) -> Iterator[Row]:
    for place, record in records:
        if cells := {tidy_label(name): cell for name, cell in _cells(record, "") if cell}:
            yield place, cells


def _cells(record: dict[str, Any], prefix: str) -> Iterator[tuple[str, Cell]]:
    """A nested field becomes a column such as `objects.bbox`."""
    for key, value in record.items():
        if isinstance(value, list) and value and all(isinstance(item, dict) for item in value):
            lists: dict[str, list[Any]] = {}
            for item in value:
                for inner, each in item.items():
                    lists.setdefault(inner, []).append(each)
            value = lists
        if isinstance(value, dict):
            yield from _cells(value, f"{prefix}{key}.")
        elif isinstance(value, list):
            items = tuple(filter(None, map(_text, value)))
            yield prefix + key, items[0] if len(items) == 1 else items
        else:
            yield prefix + key, _text(value)


def _text(value: Any) -> str:
    """As a CSV file would have it. pandas turns whole numbers to floats, and gaps to NaN."""
    if value is None or value != value:
        return ""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return str(value).strip().encode(errors="replace").decode()
