"""Small records that change, which is what releases are, kept as numbered files.

A change creates the next number exclusively, and starts again if another writer got it first. No
revision is replaced or removed, so a slow writer can never take a number that has been passed.
"""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import NamedTuple

from pbig.artifacts import layout
from pbig.artifacts.interface import Artifacts
from pbig.runtime.logs import log_failure

# For how long a listing of remote records counts as fresh, and is waited for.
FRESH_SECONDS = 1.0


class Revision(NamedTuple):
    number: int
    data: bytes


class Revisions:
    def __init__(self, artifacts: Artifacts) -> None:
        self._artifacts, self._lock = artifacts, threading.Lock()
        self._known: dict[tuple[str, str], Revision] = {}  # By the file's key and tag.
        self._recent: dict[str, Revision] | None = None
        self._listing: Future[dict[str, Revision]] | None = None
        self._fresh_until = self._failing_until = 0.0

    def read(self, name: str) -> Revision | None:
        files = self._artifacts.names(f"{layout.RELEASES}/{name}")
        if number := max(map(layout.revision_number, files), default=0):
            return Revision(number, self._artifacts.read(layout.revision(name, number)))
        return None

    def read_all(self) -> dict[str, Revision]:
        """Each record's last revision. It takes one listing, and a read for each that is new."""
        last: dict[str, tuple[int, str]] = {}
        for path, tag in self._artifacts.files(layout.RELEASES).items():
            name, _, file = path.rpartition("/")
            if (number := layout.revision_number(file)) > last.get(name, (0, ""))[0]:
                last[name] = number, tag
        found, known = {}, {}
        for name, (number, tag) in last.items():
            key = layout.revision(name, number)
            revision = self._known.get((key, tag)) or Revision(number, self._artifacts.read(key))
            found[name] = known[key, tag] = revision
        self._known = known
        return found

    def recent(self, name: str) -> Revision | None:
        """As `read`, for frequent callers.

        Remote storage is asked at most once in `FRESH_SECONDS`. While it is slow or down, callers
        get what it said last.
        """
        return self._snapshot().get(name) if self._artifacts.is_remote else self.read(name)

    def recent_names(self) -> list[str]:
        return list(self._snapshot() if self._artifacts.is_remote else self.read_all())

    def update(self, name: str, change: Callable[[Revision | None], bytes]) -> bool:
        """Of two changes at once, the second sees the first. False if it changed nothing."""
        while True:
            last = self.read(name)
            if (data := change(last)) == (last and last.data):
                return False
            key = layout.revision(name, last.number + 1 if last else 1)
            try:
                self._artifacts.create(key, data)
                return True
            except FileExistsError:
                # A write whose reply was lost is sent again, and then meets itself.
                with suppress(FileNotFoundError):
                    if self._artifacts.read(key) == data:
                        return True

    def write(self, name: str, data: bytes) -> None:
        self.update(name, lambda _: data)

    def wait_for_readers(self) -> None:
        """Returns once `recent` shows the changes so far, in every process."""
        if self._artifacts.is_remote:
            time.sleep(FRESH_SECONDS)

    def where(self, name: str, revision: Revision) -> str:
        return self._artifacts.where(layout.revision(name, revision.number))

    def _snapshot(self) -> dict[str, Revision]:
        with self._lock:
            if not self._listing or (self._listing.done() and time.monotonic() > self._fresh_until):
                self._listing, self._fresh_until = Future(), time.monotonic() + FRESH_SECONDS
                threading.Thread(target=self._list, args=[self._listing], daemon=True).start()
            listing, deadline = self._listing, self._fresh_until
        if self._recent is None:
            return listing.result()
        if time.monotonic() >= self._failing_until:
            wait([listing], deadline - time.monotonic())
        return self._recent

    def _list(self, listing: Future[dict[str, Revision]]) -> None:
        try:
            self._recent, self._failing_until = self.read_all(), 0
            listing.set_result(self._recent)
        except Exception as error:
            if self._recent is not None:
                log_failure("the list of models may be out of date", error)
            # Nobody waits for the next listing, unless it comes so late that it may well succeed.
            self._failing_until = time.monotonic() + 2 * FRESH_SECONDS
            listing.set_exception(error)
