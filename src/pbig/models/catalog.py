"""The models of one installation: immutable versions, and the names that point at them.

    artifacts/models/<version>/             a model folder; never changed or removed
    artifacts/warm-starts/<id>.safetensors  a warm start; never changed or removed
    models/<name>.json                      the version that new sessions get

A bundled model answers to its name until a model of that name is added.
"""

import hashlib
import re
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from pbig.errors import InvalidInputError, NotFoundError
from pbig.models.folder import FILES, ModelFolder, read_folder
from pbig.models.manifest import NAME_PATTERN
from pbig.runtime.files import publish_folder, write_atomically

_ID = re.compile("[0-9a-f]{32}")
BUNDLED = Path(__file__).parent / "bundled"


class _Pointer(BaseModel):
    format: Literal[1] = 1
    version: str


def check_name(name: str) -> None:
    if not re.fullmatch(NAME_PATTERN, name):
        raise InvalidInputError(
            f"{name!r} can't name a model: use up to 64 lower-case letters, digits, - and _"
        )


class Catalog:
    def __init__(self, home: Path) -> None:
        self._names = home / "models"
        self._versions = home / "artifacts" / "models"
        self._folders: dict[str, ModelFolder] = {}
        self._warm_starts = home / "artifacts" / "warm-starts"
        self._bundled = {
            path.name: self._store(read_folder(path)) for path in BUNDLED.iterdir() if path.is_dir()
        }
        # Model version to the warm start that comes with it.
        self.shipped = {
            self._bundled[path.parent.name]: self.add_warm_start(path.read_bytes())
            for path in BUNDLED.glob("*/warm-start.safetensors")
        }

    def current(self) -> dict[str, ModelFolder]:
        """Each name with the version that it now points at."""
        added = {
            path.stem: _Pointer.model_validate_json(path.read_bytes()).version
            for path in sorted(self._names.glob("[!.]*.json"))
        }
        return {name: self.version(version) for name, version in (self._bundled | added).items()}

    def named(self, name: str) -> ModelFolder:
        models = self.current()
        if name not in models:
            raise NotFoundError(f"unknown model {name!r}; choose from: {', '.join(models)}")
        return models[name]

    def version(self, version: str) -> ModelFolder:
        if version not in self._folders:
            if not _ID.fullmatch(version) or not (self._versions / version).is_dir():
                raise NotFoundError(f"unknown model version {version[:64]!r}")
            self._folders[version] = read_folder(self._versions / version)
        return self._folders[version]

    def add(self, name: str, folder: ModelFolder) -> None:
        """Stores the folder, and only then points the name at it."""
        check_name(name)
        pointer = _Pointer(version=self._store(folder))
        write_atomically(self._names / f"{name}.json", pointer.model_dump_json().encode())

    def add_warm_start(self, file: bytes) -> str:
        id = hashlib.sha256(file).hexdigest()[:32]
        if not (path := self._warm_starts / f"{id}.safetensors").exists():
            write_atomically(path, file)
        return id

    def warm_start(self, id: str) -> bytes:
        path = self._warm_starts / f"{id}.safetensors"
        if not _ID.fullmatch(id) or not path.exists():
            raise NotFoundError(f"unknown warm start {id[:64]!r}")
        return path.read_bytes()

    def _store(self, folder: ModelFolder) -> str:
        files = [folder.path / name for name in FILES if (folder.path / name).exists()]
        publish_folder(self._versions / folder.version, files)
        return folder.version
