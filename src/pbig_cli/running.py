"""A note in the home that says where the generator of a running `pbig up` listens."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from pbig.runtime.files import write_atomically

_NOTE = "running-generator"


@contextmanager
def announcing_generator(home: Path, target: str) -> Iterator[None]:
    write_atomically(home / _NOTE, f"{os.getpid()} {target}".encode())
    try:
        yield
    finally:
        if running_generator(home) == target:  # A later `pbig up` may have replaced the note.
            (home / _NOTE).unlink(missing_ok=True)


def running_generator(home: Path) -> str | None:
    """The generator's address.

    None if there is no note, or if the note was left by a `pbig up` that was killed.
    """
    with suppress(FileNotFoundError):
        pid, target = (home / _NOTE).read_text("utf-8").split()
        return target if psutil.pid_exists(int(pid)) else None
    return None
