"""Input that is small to send and large to hold is refused quickly, or takes bounded work."""

import io
import json
import resource
import socket
import struct
import subprocess
import sys
import zipfile
import zlib
from contextlib import ExitStack

import psutil
import pytest
from PIL import Image

from tests.support.client import Session, assert_problem
from tests.support.processes import KEY, PBIG, environment, operator

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux caps a process's data")
PROJECT = "/v1/models/faces/projections"


@pytest.fixture(scope="module")
def capped(start_orchestrator):
    """It may take 700 MB more than it has once it has served an upload."""
    with start_orchestrator(stall_seconds=3) as service, operator(service.url) as http:
        http.post(PROJECT, content=png(8, 8)).raise_for_status()
        process = psutil.Process(service.popen.pid)
        process.rlimit(psutil.RLIMIT_DATA, [process.memory_info().data + (700 << 20)] * 2)
        yield http
        assert "MemoryError" not in service.output


def png(width, height, grey=False):
    """A black one, written without ever holding it."""

    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    size, packer = height * (1 + width * (1 if grey else 4)), zlib.compressobj(1)
    parts = [packer.compress(bytes(min(size - at, 1 << 20))) for at in range(0, size, 1 << 20)]
    header = struct.pack(">IIBBBBB", width, height, 8, 0 if grey else 6, 0, 0, 0)
    chunks = chunk(b"IHDR", header) + chunk(b"IDAT", b"".join(parts) + packer.flush())
    return b"\x89PNG\r\n\x1a\n" + chunks + chunk(b"IEND", b"")


def test_pictures_of_any_shape(capped):
    for width, height in ((1, 64_000_000), (64_000_000, 1)):
        reply = capped.post(PROJECT, content=png(width, height, grey=True))
        assert_problem(reply, 422, "longer than 30,000 pixels")
    for width, height in ((8000, 8000), (30_000, 2000), (1, 30_000)):
        assert capped.post(PROJECT, content=png(width, height)).status_code == 200
    Image.new("RGB", (5100, 5000)).save(webp := io.BytesIO(), "webp", method=0)
    assert_problem(capped.post(PROJECT, content=webp.getvalue()), 422, "25 megapixels")


@pytest.mark.parametrize("addresses", [1, 80])
def test_stalled_uploads_hold_little_and_not_for_long(capped, addresses):
    session, body = Session(capped), bytes(19 << 20)
    with ExitStack() as stack:
        replies = []
        for i in range(80):
            connection = socket.create_connection(("127.0.0.1", capped.base_url.port), 20)
            # These addresses are only ever a header, which this machine's proxy is believed in.
            stack.enter_context(connection).sendall(
                f"POST {PROJECT} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {KEY}\r\n"
                f"X-Forwarded-For: 192.0.2.{i % addresses}\r\n"
                f"Content-Length: {20 << 20}\r\n\r\n".encode()
                + body
            )
            replies.append(connection)
        assert session.answer(0)["answers"] == 1
        statuses = {int(connection.recv(12).split()[1]) for connection in replies}
    assert statuses == {408, 429 if addresses == 1 else 503}
    assert capped.post(PROJECT, content=png(8, 8) + bytes(10 << 20)).status_code == 200


def run_capped(home, *arguments):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (800 << 20, 800 << 20))

    settings = environment(home=home) | {"OPENBLAS_NUM_THREADS": "1"}
    result = subprocess.run(
        [*PBIG, *arguments],
        env=settings,
        preexec_fn=cap,
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert result.returncode == 1
    assert result.stderr.startswith("error: "), result.stderr[-500:]
    return result.stderr


def doubling(levels):
    """Keys aren't expanded one by one, as values are, so only the last line would be."""
    nested = "&k0 [a]"
    for i in range(1, levels):
        nested = f"&k{i} [{nested}{f', *k{i - 1}' * 9}]"
    return f"? {nested}\n: 1\n"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (doubling(12), "line 1: a field's name must be text"),
        (f"a: &a {'x' * 100_000}\n? *a\n: [{'1,' * 19_000}]", "characters"),
    ],
    ids=["aliases as a key", "a long key above many values"],
)
def test_a_study_file(tmp_path, text, cause):
    (tmp_path / "study.yaml").write_text(text)
    assert cause in run_capped(tmp_path, "studies", "create", tmp_path / "study.yaml")


@pytest.mark.parametrize(
    ("first", "filling", "megabytes", "cause"),
    [
        (b"", b" ", 1000, "limit of 64 MB"),
        (json.dumps({"format": 1}).encode() + b"\n", b" ", 1000, "limit of 64 MB"),
        (json.dumps({"format": 1}).encode() + b"\n[", b"{},", 20, "too many values"),
    ],
    ids=["first line", "later line", "many values"],
)
def test_a_backup(tmp_path, first, filling, megabytes, cause):
    path = tmp_path / "backup.zip"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        with archive.open("store.jsonl", "w") as lines:
            lines.write(first)
            for _ in range(megabytes):
                lines.write(filling * (1 << 20))
    assert cause in run_capped(tmp_path, "import", path)
