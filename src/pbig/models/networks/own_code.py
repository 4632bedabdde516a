"""Runs a model's Python files as a package of their own.

The files import each other by their usual names, such as `import blocks`. Each gets an
`__import__` that leads those names into its package, so two models can both have a `blocks`, and
nothing else in the process sees either. Nothing is written to the model folder.
"""

import builtins
import hashlib
import importlib
import sys
import threading
import zipfile
from collections.abc import Mapping, Sequence
from importlib.abc import SourceLoader
from importlib.machinery import ModuleSpec
from pathlib import Path, PurePosixPath
from types import ModuleType
from typing import Any

from pbig.models.folder import CODE

_PACKAGE = "pbig_custom_"
_LOCK = threading.RLock()


def run_file(folder: Path, name: str) -> ModuleType:
    """Runs a file of `folder` afresh. `code.zip/PATH` is a file in that zip."""
    if name.startswith(f"{CODE}/"):
        with zipfile.ZipFile(folder / CODE) as archive:
            sources = {path: archive.read(path) for path in archive.namelist()}
        entry = name.removeprefix(f"{CODE}/")
    else:
        entry = PurePosixPath(name).name
        sources = {entry: (folder / name).read_bytes()}
    package = _Package(sources)
    with _LOCK:
        if all(getattr(finder, "name", None) != package.name for finder in sys.meta_path):
            sys.meta_path.insert(0, package)
        for module in [m for m in list(sys.modules) if m.partition(".")[0] == package.name]:
            del sys.modules[module]
        return importlib.import_module(package.module_at(PurePosixPath(entry)))


def may_be_local(name: str) -> bool:
    """Whether `import name` can mean one of a model's files."""
    return name.partition(".")[0] not in {*sys.stdlib_module_names, "torch"}


class _Package(SourceLoader):
    """Both the finder and the loader of one model's modules."""

    def __init__(self, sources: Mapping[str, bytes]) -> None:
        digest = hashlib.sha256(repr(sorted(sources.items())).encode()).hexdigest()
        self.name, self._sources = f"{_PACKAGE}{digest[:16]}", sources
        paths = [PurePosixPath(path) for path in sources]
        self._packages = {self.module_at(folder) for path in paths for folder in path.parents}
        self._files = {self.module_at(path): str(path) for path in paths}

    def module_at(self, path: PurePosixPath) -> str:
        path = path.parent if path.name == "__init__.py" else path
        names = (part.removesuffix(".py").replace(".", "-") for part in path.parts)
        return ".".join([self.name, *names])

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if fullname not in self._files:
            return (
                ModuleSpec(fullname, None, is_package=True) if fullname in self._packages else None
            )
        origin, is_package = self.get_filename(fullname), fullname in self._packages
        spec = ModuleSpec(fullname, self, origin=origin, is_package=is_package)
        spec.has_location = True
        return spec

    def get_filename(self, fullname: str) -> str:
        return f"/{self.name}/{self._files[fullname]}"

    def get_data(self, path: str) -> bytes:
        return self._sources[path.removeprefix(f"/{self.name}/")]

    def exec_module(self, module: ModuleType) -> None:
        home = module.__package__ or self.name

        def import_(
            name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
        ) -> ModuleType:
            top = name.partition(".")[0]
            if level or not (parent := self._holder(name, home, module.__name__)):
                return builtins.__import__(name, globals, locals, fromlist, level)
            found = builtins.__import__(f"{parent}.{name}", fromlist=fromlist)
            return found if fromlist else sys.modules[f"{parent}.{top}"]

        vars(module)["__builtins__"] = vars(builtins) | {"__import__": import_}
        super().exec_module(module)

    def _holder(self, name: str, package: str, importer: str) -> str | None:
        """The nearest package, from `package` upward, that has a module of this name."""
        while package and may_be_local(name):
            module = f"{package}.{name}"
            if module in self._packages or (module in self._files and module != importer):
                return package
            package = package.rpartition(".")[0]
        return None
