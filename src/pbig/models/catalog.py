"""The models of one installation: immutable versions, and the names that point at them.

    artifacts/models/<version>/             a model folder; never changed or removed
    artifacts/warm-starts/<id>.safetensors  a warm start; never changed or removed
    artifacts/embeddings/<id>.safetensors   an embedding; never changed or removed
    models/<name>.json                      the version that new sessions get, and others
    models/embeddings/<version>.json        the embedding that was added with a version

A bundled model answers to its name until a model of that name is added.
"""

import hashlib
import re
from collections.abc import Callable
from pathlib import Path
from typing import Literal, get_args

from pydantic import BaseModel

from pbig.errors import InvalidInputError, NotFoundError, PbigError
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


class Release(BaseModel):
    """What a name stands for. Sessions pin a version, so no change here reaches them."""

    format: Literal[1] = 1
    version: str | None = None  # None while the name isn't on offer.
    staged: str | None = None
    earlier: list[str] = []  # Oldest first.

    def offering(self, version: str | None) -> "Release":
        replaced = [self.version] if self.version and self.version != version else []
        staged = None if self.staged == version else self.staged
        return Release(version=version, staged=staged, earlier=self.earlier + replaced)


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
            path.name: self.store(read_folder(path)) for path in BUNDLED.iterdir() if path.is_dir()
        }
        self._shipped = {
            (aid, self._bundled[path.parent.name]): self.write(aid, path.read_bytes())
            for aid in get_args(Aid)
            for path in BUNDLED.glob(f"*/{aid}.safetensors")
        }

    def releases(self) -> dict[str, Release]:
        return {name: Release(version=version) for name, version in self._bundled.items()} | {
            path.stem: Release.model_validate_json(path.read_bytes())
            for path in sorted(self._names.glob("[!.]*.json"))
        }

    def release(self, name: str) -> Release:
        if name not in (releases := self.releases()):
            raise NotFoundError(f"unknown model {name!r}; choose from: {', '.join(releases)}")
        return releases[name]

    def current(
        self, on_error: Callable[[str, PbigError], None] | None = None
    ) -> dict[str, ModelFolder]:
        """Each name that is on offer, with its version. `on_error` takes those that are damaged."""
        folders = {}
        for name, release in self.releases().items():
            try:
                if release.version:
                    folders[name] = self.version(release.version)
            except PbigError as error:
                if on_error is None:
                    raise
                on_error(name, error)
        return folders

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

    def add(self, name: str, folder: ModelFolder, stage: bool = False) -> None:
        """Stores the folder, and only then points the name at it. A staged one isn't offered."""
        check_name(name)
        release, version = self.releases().get(name, Release()), self.store(folder)
        staged = release.model_copy(update={"staged": version})
        self._point(name, staged if stage else release.offering(version))

    def promote(self, name: str) -> Release:
        if (release := self.release(name)).staged is None:
            raise InvalidInputError(f"{name} has no staged version")
        return self._point(name, release.offering(release.staged))

    def revert(self, name: str) -> Release:
        """Offers the version before. The one that is withdrawn becomes the staged one."""
        if not (release := self.release(name)).earlier:
            raise InvalidInputError(f"{name} has no earlier version")
        *earlier, version = release.earlier
        staged = release.staged or release.version
        return self._point(name, Release(version=version, staged=staged, earlier=earlier))

    def retire(self, name: str) -> Release:
        return self._point(name, self.release(name).offering(None))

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

    def _point(self, name: str, release: Release) -> Release:
        write_atomically(self._names / f"{name}.json", release.model_dump_json().encode())
        return release

    def store(self, folder: ModelFolder) -> str:
        """Keeps a version, which no name points at yet."""
        files = [folder.path / name for name in FILES if (folder.path / name).exists()]
        publish_folder(self._versions / folder.version, files)
        return folder.version
