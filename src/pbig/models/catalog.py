"""The models of one installation: immutable versions, and the names that point at them.

    artifacts/models/<version>/             a model folder; never changed or removed
    artifacts/warm-starts/<id>.safetensors  a warm start; never changed or removed
    artifacts/embeddings/<id>.safetensors   an embedding; never changed or removed
    models/<name>.json                      the version that new sessions get
    models/embeddings/<version>.json        the embedding that was added with a version

A bundled model answers to its name until a model of that name is added.
"""

import hashlib
import re
from pathlib import Path
from typing import Literal, get_args

from pydantic import BaseModel

from pbig.errors import InvalidInputError, NotFoundError
from pbig.models.folder import FILES, ModelFolder, read_folder
from pbig.models.manifest import NAME_PATTERN
from pbig.runtime.files import publish_folder, write_atomically

_ID = re.compile("[0-9a-f]{32}")
BUNDLED = Path(__file__).parent / "bundled"

# What is learned for a model version, to help its searches.
Aid = Literal["warm-start", "embedding"]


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
        self._artifacts = home / "artifacts"
        self._bundled = {
            path.name: self._store(read_folder(path)) for path in BUNDLED.iterdir() if path.is_dir()
        }
        self._shipped = {
            (aid, self._bundled[path.parent.name]): self.write(aid, path.read_bytes())
            for aid in get_args(Aid)
            for path in BUNDLED.glob(f"*/{aid}.safetensors")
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

    def shipped(self, aid: Aid, version: str) -> str | None:
        """The id of the aid that came with a model version. Jobs can publish later ones."""
        pointer = self._names / f"{aid}s" / f"{version}.json"
        if pointer.exists():
            return _Pointer.model_validate_json(pointer.read_bytes()).version
        return self._shipped.get((aid, version))

    def ship(self, aid: Aid, version: str, file: bytes) -> None:
        pointer = _Pointer(version=self.write(aid, file)).model_dump_json()
        write_atomically(self._names / f"{aid}s" / f"{version}.json", pointer.encode())

    def write(self, aid: Aid, file: bytes) -> str:
        id = hashlib.sha256(file).hexdigest()[:32]
        if not (path := self._aid_path(aid, id)).exists():
            write_atomically(path, file)
        return id

    def read(self, aid: Aid, id: str) -> bytes:
        if not _ID.fullmatch(id) or not self._aid_path(aid, id).exists():
            raise NotFoundError(f"unknown {aid.replace('-', ' ')} {id[:64]!r}")
        return self._aid_path(aid, id).read_bytes()

    def _aid_path(self, aid: Aid, id: str) -> Path:
        return self._artifacts / f"{aid}s" / f"{id}.safetensors"

    def _store(self, folder: ModelFolder) -> str:
        files = [folder.path / name for name in FILES if (folder.path / name).exists()]
        publish_folder(self._versions / folder.version, files)
        return folder.version
