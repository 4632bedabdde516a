"""Each type of column in the two text formats."""

import csv
import io
import json
from datetime import UTC, datetime

import numpy as np

from pbig_orchestrator.export.formats import Table, encode

COLUMNS = {name: name for name in ("text", "integer", "number", "boolean", "time", "latent")}
# Every finite float16, since latents are stored as those.
LATENT = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
LATENT = LATENT[np.isfinite(LATENT)].astype(np.float32)
TIME = datetime(2026, 1, 2, 3, 4, 5, 678901, UTC)


async def written(format, latent):
    async def batches():
        yield []
        yield [('=é,"\u2028', np.int64(-3), np.float64(0.1), np.False_, TIME, latent), (None,) * 6]

    return b"".join([part async for part in encode(Table(COLUMNS, batches()), format)]).decode()


async def test_csv_keeps_each_value_and_disarms_formulas():
    header, full, empty = csv.reader(io.StringIO(await written("csv", LATENT[::20])))
    assert (header, empty) == ([*COLUMNS], [""] * 6)
    assert full[:5] == ["'=é,\"\u2028", "-3", "0.1", "false", "2026-01-02T03:04:05.678+00:00"]
    assert json.loads(full[5]) == LATENT[::20].tolist()


async def test_json_lines_keep_each_value_on_one_line():
    full, empty = map(json.loads, (await written("jsonl", LATENT)).splitlines())
    assert empty == dict.fromkeys(COLUMNS)
    time = "2026-01-02T03:04:05.678+00:00"
    assert [*full.values()] == ['=é,"\u2028', -3, 0.1, False, time, LATENT.tolist()]
