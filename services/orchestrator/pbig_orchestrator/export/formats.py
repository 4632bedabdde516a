"""Rows as CSV, JSON Lines or Parquet, and files as a zip, a part at a time."""

import asyncio
import csv
import io
import json
import zipfile
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from pydantic_core import to_json

from pbig.studies.flow import ColumnType
from pbig.studies.tables import Row

Format = Literal["csv", "jsonl", "parquet"]
_Converters = Mapping[ColumnType, Callable[[Any], str]]

MEDIA_TYPES = {
    "csv": "text/csv; charset=utf-8",
    "jsonl": "application/jsonl",
    "parquet": "application/vnd.apache.parquet",
    "json": "application/json",
    "txt": "text/plain; charset=utf-8",
    "zip": "application/zip",
}
_FORMULA = ("=", "+", "-", "@", "\t", "\r", "\n")
_GROUP_BYTES = 8 << 20


@dataclass(frozen=True)
class Table:
    columns: Mapping[str, ColumnType]
    batches: AsyncIterator[list[Row]]
    metadata: Mapping[str, str] = field(default_factory=dict)  # Only Parquet has a place for it.


def encode(table: Table, format: Format) -> AsyncIterator[bytes]:
    return {"csv": _csv, "jsonl": _json_lines, "parquet": _parquet}[format](table)


async def zipped(files: AsyncIterator[tuple[str, bytes]]) -> AsyncIterator[bytes]:
    sink = _Sink()
    with zipfile.ZipFile(sink, "w") as archive:
        async for name, content in files:
            archive.writestr(name, content)
            yield sink.take()
    yield sink.take()


def _no_formula(text: str) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe."""
    return f"'{text}" if text.startswith(_FORMULA) else text


def _iso(time: datetime) -> str:
    return time.isoformat(timespec="milliseconds")


def _json(value: object) -> bytes:
    """pydantic writes a float much faster than `json` does, and a latent has many."""
    return to_json(value, ensure_ascii=True, fallback=lambda array: array.tolist())


_AS_CSV: _Converters = {
    "text": _no_formula,
    "boolean": lambda value: "true" if value else "false",
    "time": _iso,
    "latent": lambda latent: _json(latent.tolist()).decode(),
}
_AS_JSON: _Converters = {"time": _iso}


async def _converted(table: Table, converters: _Converters) -> AsyncIterator[Iterable[Row]]:
    """The batches that have rows. Going by columns leaves most cells untouched."""
    by_column = [converters.get(type) for type in table.columns.values()]
    async for rows in table.batches:
        if rows:
            columns = [
                [None if x is None else convert(x) for x in column] if convert else column
                for convert, column in zip(by_column, zip(*rows, strict=True), strict=True)
            ]
            yield zip(*columns, strict=True)


async def _csv(table: Table) -> AsyncIterator[bytes]:
    yield f"{','.join(table.columns)}\r\n".encode()
    async for rows in _converted(table, _AS_CSV):
        text = io.StringIO()
        csv.writer(text).writerows(rows)
        yield text.getvalue().encode()


async def _json_lines(table: Table) -> AsyncIterator[bytes]:
    async for rows in _converted(table, _AS_JSON):
        yield b"".join(_json(dict(zip(table.columns, row, strict=True))) + b"\n" for row in rows)


async def _parquet(table: Table) -> AsyncIterator[bytes]:
    import pyarrow as pa  # It takes memory that most replicas never need.
    from pyarrow.parquet import ParquetWriter

    types = {
        "text": pa.string(),
        "integer": pa.int64(),
        "number": pa.float64(),
        "boolean": pa.bool_(),
        "time": pa.timestamp("ms", "UTC"),
        "latent": pa.list_(pa.float32()),
        "image": pa.struct([("bytes", pa.binary()), ("path", pa.string())]),
    }
    # With this, Hugging Face `datasets` decodes the pictures.
    images = {name: {"_type": "Image"} for name, type in table.columns.items() if type == "image"}
    metadata = {**table.metadata, "huggingface": json.dumps({"info": {"features": images}})}
    schema = pa.schema([(name, types[type]) for name, type in table.columns.items()], metadata)
    sink, group, size = _Sink(), [], 0
    # With so large a dictionary, a picture that is in several rows of a group is stored once.
    with ParquetWriter(sink, schema, dictionary_pagesize_limit=4 * _GROUP_BYTES) as writer:
        async for rows in table.batches:
            if rows:
                group.append(pa.record_batch(list(zip(*rows, strict=True)), schema))
                size += group[-1].nbytes
            if size > _GROUP_BYTES:
                await asyncio.to_thread(writer.write_table, pa.Table.from_batches(group))
                group, size = [], 0
                yield sink.take()
        writer.write_table(pa.Table.from_batches(group, schema))
    yield sink.take()


class _Sink(io.RawIOBase):
    """A file that hands on what was written to it."""

    def __init__(self) -> None:
        self._parts: list[bytes] = []

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._parts.append(bytes(data))
        return len(self._parts[-1])

    def take(self) -> bytes:
        data, self._parts = b"".join(self._parts), []
        return data
