"""Runs a function in a process of its own, which can be killed at any moment.

What the function imports and allocates ends with that process, and if the system kills it for its
memory, the worker lives to say so.
"""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any, TypeVar

import structlog

from pbig.artifacts.interface import ArtifactsUnavailableError
from pbig.errors import PbigError
from pbig.jobs.store import OUT_OF_MEMORY
from pbig.runtime.logs import configure_logs
from pbig.runtime.progress import Report

_T = TypeVar("_T")
_POLL_SECONDS = 0.2
_EXIT_SECONDS = 5  # For its libraries to clean up, once it has said how it ended.


def run_isolated(function: Callable[[Report], _T], report: Report, log_level: str) -> _T:
    """`function` must be one that pickle takes. When `report` raises, the process is killed."""
    context = multiprocessing.get_context("spawn")  # CUDA can't start in a forked child.
    ours, theirs = context.Pipe(duplex=False)
    child = context.Process(target=_child, args=(function, theirs, log_level))
    child.start()
    theirs.close()
    progress, doing = 0.0, "starting"
    try:
        while True:
            report(progress, doing)
            if not ours.poll(_POLL_SECONDS) and child.is_alive():
                continue
            match _receive(ours):
                case ("progress", progress, doing):
                    pass
                case ("result", result):
                    child.join(_EXIT_SECONDS)
                    returned: _T = result
                    return returned
                case ("error", reason):
                    child.join(_EXIT_SECONDS)
                    raise PbigError(reason)
                case ("unavailable", cause):
                    child.join(_EXIT_SECONDS)
                    raise ArtifactsUnavailableError(cause)
                case _:
                    child.join()
                    raise PbigError(_cause_of_death(child.exitcode or 0, doing))
    finally:
        child.kill()
        child.join()
        ours.close()


def _receive(pipe: Connection) -> Any:
    """None once the child has died."""
    try:
        return pipe.recv() if pipe.poll() else None
    except (EOFError, OSError):
        return None


def _cause_of_death(code: int, doing: str) -> str:
    if code == -signal.SIGKILL:
        return f"it was killed while {doing}. {OUT_OF_MEMORY}"
    how = signal.strsignal(-code) if code < 0 else f"exit status {code}"
    return f"it crashed while {doing} ({how}). Nothing was added"


def _child(function: Callable[[Report], Any], pipe: Connection, log_level: str) -> None:
    for number in (signal.SIGTERM, signal.SIGINT):  # The worker decides when this process ends.
        signal.signal(number, lambda *_: None)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    configure_logs("worker", log_level)
    try:
        pipe.send(("result", function(lambda *state: pipe.send(("progress", *state)))))
    except ArtifactsUnavailableError as error:
        pipe.send(("unavailable", *error.args))
    except PbigError as error:
        pipe.send(("error", str(error)))
    except Exception as error:
        structlog.get_logger().exception("job failed")
        pipe.send(("error", repr(error)))


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)
