"""Which pictures a folder or zip offers, and what its tables or subfolders say of them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from pbig.errors import InvalidInputError
from pbig.training.columns import ColumnChoice, named_column, text_column, why_no_label
from pbig.training.files import Files
from pbig.training.folder_labels import FolderLabels, folder_labels
from pbig.training.metadata import Metadata, read_metadata
from pbig.training.notes import left_out
from pbig.training.pictures import is_picture
from pbig.training.tables import TABLE_NAMES, Cell
from pbig.training.words import suffix_of

_TABLE_SUFFIXES = {".csv", ".tsv", ".jsonl", ".parquet", ".xlsx", ".xls", ".ods"}


@dataclass
class Listing:
    """Each list but the notes has a value for each picture, or is empty."""

    pictures: list[str]
    sources: list[str] = field(default_factory=list)  # The pictures that they are paired with
    texts: list[str] = field(default_factory=list)
    labels: dict[str, list[str]] = field(default_factory=dict)
    columns: dict[str, list[str]] = field(default_factory=dict)  # All, whether labels or not
    notes: list[str] = field(default_factory=list)  # Files that the user should know are left out
    label_notes: list[str] = field(default_factory=list)  # Likewise, columns and folders


def list_pictures(files: Files, choice: ColumnChoice | None = None) -> Listing:
    choice = choice or ColumnChoice()
    metadata = read_metadata(files, choice)
    if not metadata.tables and (choice.picture or choice.source):
        raise InvalidInputError("there is no table, such as metadata.csv, to take columns from")
    pictures = metadata.pictures or [path for path in files.names if is_picture(files, path)]
    listing = Listing(pictures, metadata.sources if any(metadata.sources) else [])
    listing.notes = [*files.notes, *metadata.notes, *_unused_files(files, metadata, pictures)]

    columns, folders = metadata.columns, folder_labels(pictures)
    offered: dict[str, Sequence[Cell]] = {**folders.levels, **folders.classes, **columns}
    listing.columns = {name: list(map(_first, cells)) for name, cells in offered.items()}
    chosen = [named_column(name, offered, "--label-column") for name in choice.labels]
    text = choice.text and named_column(choice.text, offered, "--text-column")
    if text := text or text_column([name for name in columns if name not in chosen]):
        listing.texts = listing.columns[text]
        if lists := sum(not isinstance(cell, str) for cell in offered[text]):
            listing.notes.append(f"{lists:,} pictures have several texts, and get their first.")

    if chosen:
        _take_chosen(listing, {name: offered[name] for name in chosen})
        if others := [name for name in (*folders.classes, *columns) if name not in (*chosen, text)]:
            listing.label_notes.append(f"Left out the columns {_quoted(others)}.")
    elif metadata.pictures:
        _take_columns(listing, {name: cells for name, cells in columns.items() if name != text})
        listing.label_notes += _unused_folders(folders, listing.labels)
    else:
        listing.labels, listing.label_notes = folders.classes, folders.notes
    return listing


def _unused_files(files: Files, metadata: Metadata, pictures: list[str]) -> list[str]:
    unused = set(files.names).difference(pictures, metadata.sources)
    unused -= {path for path in unused if path.rpartition("/")[2].lower() in TABLE_NAMES}
    tables = {path for path in unused if suffix_of(path) in _TABLE_SUFFIXES}
    why = "in no format that is read"
    if metadata.pictures:
        first, *others = metadata.tables
        why = "that no table lists" if others else f"that {first} doesn't list"
    return [
        *left_out(tables, "tables that aren't named metadata.csv, .jsonl or .parquet"),
        *left_out(unused - tables, f"files {why}"),
    ]


def _take_chosen(listing: Listing, columns: Mapping[str, Sequence[Cell]]) -> None:
    for name, cells in columns.items():
        if why_not := why_no_label(name, cells, chosen=True):
            raise InvalidInputError(f"--label-column: {name!r} can't be a label ({why_not})")
        listing.labels[name] = listing.columns[name]


def _take_columns(listing: Listing, columns: Mapping[str, Sequence[Cell]]) -> None:
    refused: dict[str, list[str]] = {}
    for name, cells in columns.items():
        if why_not := why_no_label(name, cells, chosen=False):
            refused.setdefault(why_not, []).append(name)
        else:
            listing.labels[name] = listing.columns[name]
    if refused:
        reasons = "; ".join(f"{_quoted(names)} ({why})" for why, names in refused.items())
        listing.label_notes.append(
            f"These columns aren't taken for labels: {reasons}. "
            "To choose columns, give --label-column or --text-column."
        )


def _unused_folders(folders: FolderLabels, labels: dict[str, list[str]]) -> Iterator[str]:
    """Beside a table, folders give no labels. That is worth saying unless a column repeats them."""
    for name, values in folders.classes.items():
        pairs = ((column, set(zip(column, values, strict=True))) for column in labels.values())
        if all(len(found) > len(set(column)) for column, found in pairs):
            option = next((n for n, level in folders.levels.items() if level == values), name)
            yield (
                f"Beside a table, folders such as '{max(values)}' aren't taken for labels. "
                f"To take them, give --label-column {option}."
            )


def _quoted(names: list[str]) -> str:
    return ", ".join(map(repr, names))


def _first(cell: Cell) -> str:
    return cell if isinstance(cell, str) else cell[0]
