"""Joins a source's tables into one row for each picture, by Hugging Face's image-folder rules."""

import posixpath
from dataclasses import dataclass, field
from itertools import chain, islice

from pbig.errors import InvalidInputError
from pbig.training.columns import ColumnChoice, named_column, picture_column, source_column
from pbig.training.files import Files
from pbig.training.notes import left_out
from pbig.training.paths import PathFinder
from pbig.training.tables import TABLE_NAMES, Cell, NotATableError, Row, read_table
from pbig.training.words import column_key, is_picture_name

_SAMPLED_ROWS, _MOST_COLUMNS = 100, 500


@dataclass
class Metadata:
    tables: list[str] = field(default_factory=list)  # Those that were read
    pictures: list[str] = field(default_factory=list)
    sources: list[str] = field(default_factory=list)  # Each picture's pair, or ""
    columns: dict[str, list[Cell]] = field(default_factory=dict)  # A cell for each picture
    notes: list[str] = field(default_factory=list)


def read_metadata(files: Files, choice: ColumnChoice) -> Metadata:
    """A picture that several tables list belongs to the one in the highest folder."""
    ranks = {
        path: (path.count("/"), TABLE_NAMES.index(name), path)
        for path in files.names
        if (name := posixpath.basename(path).lower()) in TABLE_NAMES
    }
    joiner = _Joiner(files, choice)
    for table in sorted(ranks, key=ranks.__getitem__):
        joiner.add(table)
    return joiner.finish()


class _Joiner:
    def __init__(self, files: Files, choice: ColumnChoice) -> None:
        self._files, self._choice, self._joined = files, choice, Metadata()
        self._listed: set[str] = set()
        self._repeated: list[str] = []
        self._surplus: set[str] = set()
        self._names: dict[str, str] = {}  # For any spelling of a column's name, the first one

    def add(self, table: str) -> None:
        joined, paths = self._joined, PathFinder(self._files, table)
        rows = read_table(self._files.read(table), table, self._choice.names_pictures)
        try:
            first = list(islice(rows, _SAMPLED_ROWS))
            picture, source = self._picture_columns(table, first, paths) if first else ("", None)
        except NotATableError:
            joined.notes.append(f"{table} gives no labels: it is no list of pictures.")
            return
        joined.tables.append(table)
        joined.notes += [f"{table} has no rows."] * (not first)
        start = len(joined.pictures)
        for place, cells in chain(first, rows):
            where = f"{table}, {place}"
            pictures = _files_in(_take(cells, picture), paths, where)
            if not pictures:
                raise InvalidInputError(f"{where}: no value for {picture!r}")
            sources = _files_in(_take(cells, source), paths, where) if source else []
            if len(sources) != len(pictures):
                sources = (sources or [""])[:1] * len(pictures)
            for path, pair in zip(pictures, sources, strict=True):
                if path in self._listed:
                    self._repeated.append(where)
                else:
                    self._append(path, pair, cells)
        self._listed.update(joined.pictures[start:])

    def finish(self) -> Metadata:
        joined = self._joined
        if joined.tables and not joined.pictures:
            raise InvalidInputError(f"{joined.tables[0]} has no rows: fill it, or remove it")
        for column in joined.columns.values():
            column += [""] * (len(joined.pictures) - len(column))
        joined.notes = list(dict.fromkeys(joined.notes))
        joined.notes += left_out(self._repeated, "rows whose picture another table lists first")
        joined.notes += left_out(self._surplus, f"columns after the first {_MOST_COLUMNS}")
        return joined

    def _append(self, picture: str, source: str, cells: dict[str, Cell]) -> None:
        joined = self._joined
        for name, cell in cells.items():
            if name not in self._names:
                self._names[name] = self._names.setdefault(column_key(name), name)
            if self._names[name] not in joined.columns and len(joined.columns) == _MOST_COLUMNS:
                self._surplus.add(name)
                continue
            column = joined.columns.setdefault(self._names[name], [])
            column[len(joined.pictures) :] = [*[""] * (len(joined.pictures) - len(column)), cell]
        joined.pictures.append(picture)
        joined.sources.append(source)

    def _picture_columns(
        self, table: str, rows: list[Row], paths: PathFinder
    ) -> tuple[str, str | None]:
        """The column of the pictures to learn, and that of their pairs."""
        choice, values = self._choice, dict[str, list[str]]()
        for _, cells in rows:
            for name, cell in cells.items():
                values.setdefault(name, []).extend(_items(cell))
        found = [name for name, cells in values.items() if self._are_files(name, cells, paths)]
        # Row numbers can be files' stems by chance, so columns with suffixes come first.
        found = [name for name in found if any(map(is_picture_name, values[name]))] or found
        source = choice.source and named_column(choice.source, values, "--source-column")
        if choice.picture:
            picture = named_column(choice.picture, values, "--picture-column")
        elif not (picture := picture_column([c for c in found if c != source], values) or ""):
            if table.lower().endswith(".json"):
                raise NotATableError(table)
            raise InvalidInputError(
                f"{table} has no column file_name, only {', '.join(values):.200}. "
                "Name the pictures' column with --picture-column"
            )
        source = source or source_column([name for name in found if name != picture])
        if source and column_key(picture) != "filename":
            self._joined.notes.append(f"The pictures are {picture!r}, paired with {source!r}.")
        return picture, source

    def _are_files(self, name: str, cells: list[str], paths: PathFinder) -> bool:
        """Its name or a suffix must suggest it, since a label such as 0 may be a file's stem."""
        may_be = self._choice.names_pictures(name) or any(map(is_picture_name, cells))
        return may_be and any(map(paths.find, cells))


def _take(cells: dict[str, Cell], column: str) -> Cell:
    """Removes a cell. In JSON, rows may differ in how they spell its column."""
    if column not in cells:
        column = next((name for name in cells if column_key(name) == column_key(column)), column)
    return cells.pop(column, ())


def _items(cell: Cell) -> tuple[str, ...]:
    return (cell,) if isinstance(cell, str) else cell


def _files_in(cell: Cell, paths: PathFinder, where: str) -> list[str]:
    files = []
    for item in _items(cell):
        if (path := paths.find(item)) is None:
            raise InvalidInputError(f"{where}: there is no picture {item!r:.200}")
        files.append(path)
    return files
