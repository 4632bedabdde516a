"""Child processes that are restarted when they die, and that never outlive this one."""

import os
import subprocess
import sys
import time
from collections.abc import Mapping
from types import TracebackType
from typing import Self

from pbig.errors import PbigError

_STOP_SECONDS = 5
_RESTART_SECONDS = 2


class _Child:
    def __init__(self, service: str, settings: Mapping[str, object]) -> None:
        self.service = service
        self._environment = os.environ | {
            f"PBIG_{name.upper()}": str(value) for name, value in settings.items()
        }
        self.start()

    def start(self) -> None:
        self.started = time.monotonic()
        self.process = subprocess.Popen(
            # -P: a file in the user's folder mustn't shadow a module.
            [sys.executable, "-P", "-m", "pbig_cli", "serve", self.service, "--supervised"],
            stdin=subprocess.PIPE,
            env=self._environment,
            start_new_session=True,  # Ctrl-C reaches only the supervisor, which stops it in order.
        )

    def stop(self) -> None:
        self.process.terminate()
        try:
            self.process.communicate(timeout=_STOP_SECONDS)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()


class Supervisor:
    """Stops its children in the order that they were started."""

    def __init__(self) -> None:
        self._children: list[_Child] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        for child in self._children:
            child.stop()

    def start(self, service: str, **settings: object) -> None:
        self._children.append(_Child(service, settings))

    def require_alive(self) -> None:
        for child in self._children:
            if child.process.poll() is not None:
                raise PbigError(f"the {child.service} service didn't start")

    def restart_dead(self) -> None:
        for child in self._children:
            code = child.process.poll()
            if code is not None and time.monotonic() - child.started > _RESTART_SECONDS:
                print(f"The {child.service} stopped ({code}). Restarting it.", file=sys.stderr)
                child.stop()
                child.start()
