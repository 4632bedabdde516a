"""The lines that a service writes to standard error."""

import json
import os
import subprocess
import sys

LOGGING = """
import logging, structlog
from pbig.runtime.logs import begin_request, configure_logs, log_failure

configure_logs("reward", "info")
begin_request("r1")
structlog.get_logger().debug("too fine")
structlog.get_logger().info("ours", note="two\\nlines")
logging.getLogger("library").warning("%s", "theirs")
log_failure("failed", KeyError("cause"))
print("went on", flush=True)
"""


def run(stderr):
    return subprocess.run([sys.executable, "-c", LOGGING], stdout=subprocess.PIPE, stderr=stderr)


def test_our_events_and_a_librarys_are_one_json_line_each():
    lines = [json.loads(line) for line in run(subprocess.PIPE).stderr.splitlines()]
    assert [(x["service"], x["request_id"], x["level"], x["event"]) for x in lines] == [
        ("reward", "r1", "info", "ours"),
        ("reward", "r1", "warning", "theirs"),
        ("reward", "r1", "error", "failed"),
    ]
    assert lines[0]["note"] == "two\nlines"
    assert "KeyError" in lines[2]["exception"]


def test_a_service_goes_on_when_nobody_reads_its_log():
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "wb") as closed_pipe:
        assert run(closed_pipe).stdout == b"went on\n"
