"""Reads labels from the folders that pictures are in.

Folders also hold splits (`train`), shards (`00000`, `batch_2`) or just pictures (`images`), and
those name no class. A folder is judged beside its siblings: `train` next to `bus` is a class.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import takewhile

from pbig.training.words import MAX_ATTRIBUTE_VALUES, split_of, tidy_label, words_of

_Folder = tuple[str, ...]

_CONTAINERS = {
    *("image", "images", "img", "imgs", "jpegimages", "photos", "pictures", "pics", "files"),
    *("data", "dataset", "set", "dcim", "jpg", "jpeg", "png", "extra", "unlabeled", "unlabelled"),
}
_SHARD = re.compile(
    r"(.*[-_ ])?(shard|part|batch|chunk|split|fold|folder|vol|volume|images?|imgs?|data)"
    r"[-_ .]?\d+([-_ ]?of[-_ ]?\d+)?"
    r"|[1-9]\d\d(apple|canon|nikon|andro|media|gopro|msdcf|olymp|_pana|_fuji|cloud)"  # Cameras'
    r"|0\d{4,}|\d{4}[-_.]\d\d([-_.]\d\d)?|\d{3,}[-_]\d{3,}"  # Dates, and ranges of numbers
)


@dataclass
class FolderLabels:
    """Columns with a value for each picture."""

    classes: dict[str, list[str]] = field(default_factory=dict)  # Those that look like labels
    levels: dict[str, list[str]] = field(default_factory=dict)  # `folder_1` is the top level.
    notes: list[str] = field(default_factory=list)


def folder_labels(pictures: list[str]) -> FolderLabels:
    parents = [path.rpartition("/")[0] for path in pictures]
    split = {parent: tuple(map(tidy_label, parent.split("/"))) for parent in set(parents)}
    split[""] = ()
    levels = zip(*(split[parent] for parent in set(parents)), strict=False)
    top = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    homes = [split[parent][top:] for parent in parents]
    classes, depth = _class_names(set(homes)), max(map(len, homes), default=0)

    def column(value: Callable[[_Folder], str]) -> list[str]:
        values = {folder: value(folder) for folder in classes}
        return [values[home] for home in homes]

    def level(names: Callable[[_Folder], _Folder], i: int) -> list[str]:
        return column(lambda folder: "".join(names(folder)[i : i + 1]))

    found = FolderLabels(levels={f"folder_{i + 1}": level(tuple, i) for i in range(depth)})
    # `cats/more` belongs to `cats`, if that holds pictures itself.
    innermost = {[*filter(None, names)][-1] for names in classes.values() if any(names)}
    label = column(lambda folder: next((n for n in classes[folder] if n in innermost), ""))
    if _can_label(label):
        found.classes["label"] = label
    for i, (name, folders) in enumerate(found.levels.items()):
        names = level(classes.__getitem__, i)
        taken = found.classes.get("label", [""] * len(homes))
        if any(names) and all(n in ("", t) for n, t in zip(names, taken, strict=True)):
            continue
        is_above = all(n and n != t for n, t in zip(names, taken, strict=True))
        if _can_label(names) and (is_above or not found.classes):
            found.classes[name if found.classes else "label"] = names
        elif len(set(folders)) > 1 and (unused := _unused(folders, taken)):
            many = f", being more than {MAX_ATTRIBUTE_VALUES}"
            found.notes.append(
                f"Folders such as '{min(unused)}' aren't taken for labels"
                + (
                    f"{many}."
                    if len(set(folders)) > MAX_ATTRIBUTE_VALUES
                    else f". To take them, give --label-column {name}."
                )
            )
    return found


def _can_label(values: list[str]) -> bool:
    return 1 < len(set(values)) <= MAX_ATTRIBUTE_VALUES


def _unused(folders: list[str], labels: list[str]) -> set[str]:
    """Those that might have been meant as labels."""
    names = {folder for folder, label in zip(folders, labels, strict=True) if folder != label}
    return {n for n in names if n and n not in _CONTAINERS and not split_of(n)}


def _is_plain(name: str) -> bool:
    """Whether it says no more than `train2017` or `images` does."""
    words = words_of(name)
    return bool(words) and all(word in _CONTAINERS or split_of(word) for word in words)


def _class_names(homes: set[_Folder]) -> dict[_Folder, _Folder]:
    """For each folder with pictures, the class that each part of its path names, or ""."""
    children: defaultdict[_Folder, set[str]] = defaultdict(set)
    for home in homes:
        for i, name in enumerate(home):
            children[home[:i]].add(name)
    # Shards are told by all the folders of their depth, since one split may have just one.
    cousins: defaultdict[int, set[str]] = defaultdict(set)
    for parent, names in children.items():
        cousins[len(parent)] |= names
    shards = {depth: _are_shards(names) for depth, names in cousins.items()}
    meanings = {
        parent: _meanings(names, {name for name in names if (*parent, name) not in children})
        for parent, names in children.items()
    }
    classes = {
        home: [
            "" if shards[i] or name in home[:i] else meanings[home[:i]][name]
            for i, name in enumerate(home)
        ]
        for home in homes
    }
    # A name that all pictures share, as in `train/faces` and `test/faces`, tells none apart.
    counts = Counter(name for path in classes.values() for name in set(path))

    def telling(path: list[str]) -> _Folder:
        path = ["" if counts[name] == len(homes) else name for name in path]
        has_words = any(name and not name.isdecimal() for name in path)  # As `cats/2019` has
        return tuple("" if has_words and name.isdecimal() else name for name in path)

    return {home: telling(path) for home, path in classes.items()}


def _are_shards(names: set[str]) -> bool:
    """Classes are numbered too, but from 1 or without so many zeros."""
    names = {name for name in names if not _is_plain(name)}
    if all(re.fullmatch(r"\d{3,}", name) for name in names):
        return any(not name.strip("0") for name in names)
    is_hash = all(re.fullmatch(r"[0-9a-f]{2}", name) for name in names)
    return is_hash and len(names) > MAX_ATTRIBUTE_VALUES // 2 and not "".join(names).isdecimal()


def _meanings(names: set[str], leaves: set[str]) -> dict[str, str]:
    """The class that each of one folder's subfolders names. `leaves` have none of their own."""
    if all(map(split_of, names)) and len(set(map(split_of, names))) > 1:  # Also `train_cats`
        rest = {n: [w for w in words_of(n) if not _is_plain(w)] for n in names}
        return {name: " ".join(words) for name, words in rest.items()}
    plain = {name for name in names if _is_plain(name)}
    classes = {name for name in names - plain if not _SHARD.fullmatch(name)}
    if classes & leaves and len({split_of(name) for name in plain} - {None}) < 2:
        classes |= {name for name in plain & leaves if not _SHARD.fullmatch(name)}
    return {name: name if name in classes else "" for name in names}
