"""Finds the file that a table's cell names."""

import posixpath
import re
from bisect import bisect_left
from functools import cached_property

from pbig.training.files import Files, tidy_path
from pbig.training.words import is_picture_name, tidy_label


class PathFinder:
    """A path should start from the table's folder. Others are found if only one file fits them."""

    def __init__(self, files: Files, table: str) -> None:
        self._files, self._folder = files, posixpath.dirname(table)
        self._prefix = posixpath.join(self._folder, "")

    def find(self, cell: str) -> str | None:
        given = tidy_path(cell)
        if (path := posixpath.normpath(self._prefix + given)) in self._files:
            return path
        parts = _loose_parts(given)
        # It may start from a folder above the table, or be from the machine that wrote it.
        is_absolute = re.match(r"/|[a-z]:/|~/", given.lower())
        above = {*_loose_parts(self._folder), tidy_label(self._files.name), ".."}
        for start in range(len(parts)):
            if (end := "/".join(parts[start:])) in self._endings:
                return self._endings[end]
            if not (is_absolute or parts[start] in above):
                break
        return None

    @cached_property
    def _endings(self) -> dict[str, str | None]:
        """Pictures below the table by each end of their path, with and without the suffix."""
        names, endings = self._files.names, dict[str, str | None]()
        for i in range(bisect_left(names, self._prefix), len(names)):
            if not (path := names[i]).startswith(self._prefix):
                break
            parts = _loose_parts(path[len(self._prefix) :]) if is_picture_name(path) else []
            for start in range(len(parts)):
                end = "/".join(parts[start:])
                for key in (end, posixpath.splitext(end)[0]):
                    endings[key] = None if key in endings else path
        return endings


def _loose_parts(path: str) -> list[str]:
    """Without what one can't see or Windows ignores, such as a no-break space or a capital."""
    return tidy_label(path).split("/")
