"""Collects a class's file and the user's other files that it imports."""

import ast
import os
import zipfile
from collections.abc import Iterator
from pathlib import Path

from pbig.errors import InvalidInputError
from pbig.models.networks.own_code import may_be_local


def file_of(module: str, code: Path | None) -> Path | None:
    """The file that `--class MODULE:NAME` means, here or in `code`. None if it is installed."""
    folders = [*([code] if code else []), Path()]
    if module.endswith(".py"):
        paths = [folder / Path(module).expanduser() for folder in reversed(folders)]
        if not (found := next(filter(Path.is_file, paths), None)):
            raise InvalidInputError(f"{module} doesn't exist")
        return found
    return next(filter(None, (_module_in(folder, module) for folder in folders)), None)


def collect(entry: Path, code: Path | None) -> tuple[dict[str, bytes], str]:
    """Sources by their paths below a common folder, and the entry's path among them.

    An import is looked for beside the file that has it, and then in each folder above, as far as
    `code`, the current folder or the top of its package. If `code` isn't above the entry, it is
    searched last, and its files go into the common folder.
    """
    entry, code = _absolute(entry), code and _absolute(code)
    top = entry.parent
    while (top / "__init__.py").is_file() and top != top.parent:
        top = top.parent
    limits = [limit for limit in (top, code, Path.cwd()) if limit and entry.is_relative_to(limit)]
    top = min(limits, key=lambda limit: len(limit.parts))
    apart = None if code in limits else code
    sources: dict[tuple[Path, Path | None], bytes] = {}  # By file, and `apart` if it is from there.
    waiting, roots = list[tuple[Path, Path | None]]([(entry, None)]), {entry.parent}
    while waiting:
        if (next_up := waiting.pop()) in sources:
            continue
        file, origin = next_up
        sources[next_up] = file.read_bytes()
        above = [folder for folder in file.parents if folder.is_relative_to(origin or top)]
        for root, imported in _imports(file, sources[next_up], [*above, *filter(None, [apart])]):
            is_apart = origin or (root == apart and root not in file.parents)
            roots |= set() if is_apart else {root}
            waiting.append((imported, apart if is_apart else None))
    common = Path(os.path.commonpath(roots))
    relative = {
        file.relative_to(origin or common).as_posix(): text
        for (file, origin), text in reversed(sources.items())
    }
    return relative, entry.relative_to(common).as_posix()


def write_zip(path: Path, sources: dict[str, bytes]) -> None:
    """The same sources always give the same bytes, and so the same model version."""
    with zipfile.ZipFile(path, "w") as archive:
        for name in sorted(sources):
            archive.writestr(zipfile.ZipInfo(name), sources[name])


def _absolute(path: Path) -> Path:
    """Links aren't followed: in the hub's cache they lead to files with other names."""
    return Path(os.path.normpath(path.absolute()))


def _imports(file: Path, source: bytes, searched: list[Path]) -> Iterator[tuple[Path, Path]]:
    """Each local file that `file` imports, with the folder in which its name was found."""
    try:
        tree = ast.parse(source, file.name)
    except (SyntaxError, ValueError) as error:
        raise InvalidInputError(f"{file} isn't valid Python: {error}") from error
    for module, names, level in _statements(tree):
        if level:
            folders = list(file.parents)[level - 1 : level]
        else:
            folders = searched if may_be_local(module) else []
        parts = module.split(".") if module else []
        for folder in folders:
            wanted = [parts, *([*parts, name] for name in names)]
            found = [_module_in(folder, ".".join(path)) for path in wanted]
            if files := [path for path in found if path and path != file]:
                packages = [_module_in(folder, ".".join(parts[:n])) for n in range(1, len(parts))]
                yield from ((folder, path) for path in (*files, *packages) if path)
                break


def _statements(tree: ast.AST) -> Iterator[tuple[str, list[str], int]]:
    """Every import, as its module, the names taken from it, and its number of leading dots."""
    for node in ast.iter_child_nodes(tree):
        if isinstance(node, ast.Import):
            yield from ((alias.name, [], 0) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module or "", [alias.name for alias in node.names], node.level
        elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'"):
            yield from _statements(node)


def _module_in(folder: Path, module: str) -> Path | None:
    path = folder.joinpath(*module.split("."))
    files = [path / "__init__.py", *([path.parent / f"{path.name}.py"] if module else [])]
    return next(filter(Path.is_file, files), None)
