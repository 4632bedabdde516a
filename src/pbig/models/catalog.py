"""The models of one installation: their immutable versions, and what is learned for each.

A bundled model answers to its name until a model of that name is added.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import TypeVar
from weakref import WeakValueDictionary

from pydantic import ValidationError

from pbig.artifacts import layout
from pbig.artifacts.interface import ArtifactsUnavailableError
from pbig.artifacts.migration import adopt_releases
from pbig.artifacts.store import open_artifacts
from pbig.errors import ConflictError, FaultError, InvalidInputError, NotFoundError, PbigError
from pbig.models.captions.collection import Captions
from pbig.models.captions.completer import Completer
from pbig.models.folder import CAPTIONS, MANIFEST, PARTS_FILE, ModelFolder, model_files, read_folder
from pbig.models.manifest import NAME_PATTERN, Manifest
from pbig.models.memory.footprint import Footprint, footprint_file, footprint_in
from pbig.models.releases import Release, ReleaseFile, Releases
from pbig.runtime.settings import Settings
from pbig.search.interview import Interviewer
from pbig.search.learned import ARTIFACT_KINDS, ArtifactKind, LearnedArtifact, noun
from pbig.search.parts import Parts, parts_of
from pbig.search.space import SearchSpace

BUNDLED = Path(__file__).parent / "bundled"
_OnError = Callable[[str, PbigError], None] | None
_T = TypeVar("_T")


def check_name(name: str) -> None:
    if not re.fullmatch(NAME_PATTERN, name):
        raise InvalidInputError(
            f"{name!r} can't name a model: use up to 64 lower-case letters, digits, - and _"
        )


def _each(
    names: Iterable[str], find: Callable[[str], _T | None], on_error: _OnError
) -> dict[str, _T]:
    found = {}
    for name in names:
        try:
            if (value := find(name)) is not None:
                found[name] = value
        except PbigError as error:
            if on_error is None:
                raise
            on_error(name, error)
    return found


def _footprint_key(folder: ModelFolder, device: str) -> str:
    return f"{layout.model(folder.version).key}/{footprint_file(folder, device)}"


class Catalog:
    def __init__(self, settings: Settings) -> None:
        self.artifacts = open_artifacts(settings)
        adopt_releases(settings, self.artifacts)
        self._releases = Releases(self.artifacts)
        self._folders = WeakValueDictionary[str, ModelFolder]()  # An unused one may be evicted.
        self._bundled: dict[str, str] = {}
        self._parts: dict[str, Parts] = {}
        self._interviewers: dict[str, Interviewer] = {}
        self._completers: dict[str, tuple[str, Completer]] = {}  # Each version's last, with its id.
        for path in filter(Path.is_dir, BUNDLED.iterdir()):
            self._bundled[path.name] = self.store(folder := read_folder(path), keep_parts=True)
            for artifact in folder.learned():
                self._ship_bundled(artifact)

    def releases(self) -> dict[str, Release]:
        return {name: self.name_release(name).recent() for name in self._names()}

    def release(self, name: str) -> Release:
        return self._known(name).read()

    def offered(self, on_error: _OnError = None) -> dict[str, str]:
        """Each name that is on offer, with its version. `on_error` takes those that are damaged."""
        return _each(self._names(), lambda name: self.name_release(name).recent().version, on_error)

    def current(self, on_error: _OnError = None) -> dict[str, ModelFolder]:
        """Likewise, with each version's folder."""
        versions = self.offered(on_error)
        return _each(versions, lambda name: self.version(versions[name]), on_error)

    def spaces(self, on_error: _OnError = None) -> dict[str, SearchSpace]:
        """Each version that is on offer, with its search space."""
        versions = self.offered(on_error).values()
        return _each(versions, lambda version: self.manifest(version).space, on_error)

    def manifest(self, version: str) -> Manifest:
        """Unlike `version`, it downloads no weights."""
        key = f"{layout.model(version).key}/{MANIFEST}"
        try:
            return Manifest.model_validate_json(self.artifacts.read(key))
        except (FileNotFoundError, ValidationError) as error:
            raise FaultError(f"{self.artifacts.where(key)} is missing or damaged") from error

    def named(self, name: str) -> ModelFolder:
        offered = {name: r.version for name, r in self.releases().items() if r.version}
        if name not in offered:
            raise NotFoundError(f"unknown model {name!r}; choose from: {', '.join(offered)}")
        return self.version(offered[name])

    def version_of(self, name: str) -> str | None:
        """The version that a name offers, if any. It reads no other name's release."""
        is_name = re.fullmatch(NAME_PATTERN, name)
        return self.name_release(name).recent().version if is_name else None

    def version(self, version: str) -> ModelFolder:
        """Its weights aren't read. They are verified when they are loaded."""
        if (folder := self._folders.get(version)) is None:
            try:
                copy = self.artifacts.fetch(layout.model(version))
                folder = replace(read_folder(copy.path, stored_as=version), copy=copy)
            except FileNotFoundError:
                raise NotFoundError(f"unknown model version {version!r}") from None
            self._folders[version] = folder
        return folder

    def store(self, folder: ModelFolder, keep_parts: bool = False) -> str:
        """Keeps a version, which no name points at yet.

        If it was stored before, the folder's parts replace any that it had, unless `keep_parts`.
        So do its captions.
        """
        folder.parts()  # A bad file must not get into the store.
        own = folder.path / CAPTIONS
        captions = Captions.parse(own.read_bytes()) if own.exists() else None
        files = [folder.path / name for name in model_files(f.name for f in folder.path.iterdir())]
        self.artifacts.publish(stored := layout.model(folder.version), files)
        parts, key = folder.path / PARTS_FILE, f"{stored.key}/{PARTS_FILE}"
        if parts.exists() and not (keep_parts and self.artifacts.exists(key)):
            self.artifacts.write(key, parts.read_bytes())
            self._folders.pop(folder.version, None)
        if captions:
            self.keep_captions(folder.version, captions)
        for device in ("cpu", "cuda"):
            if footprint := footprint_in(folder, device):
                self.keep_footprint(folder, device, footprint)
        return folder.version

    def captions(self, version: str) -> Captions:
        try:
            return Captions.parse(self.artifacts.read(layout.captions(version)))
        except FileNotFoundError:
            raise NotFoundError(f"model version {version} has no captions") from None

    def keep_captions(self, version: str, captions: Captions) -> None:
        """They are no part of the version, and nobody sees them until a job has published them."""
        self.artifacts.write(layout.captions(version), captions.dump())

    def footprint(self, folder: ModelFolder, device: str) -> Footprint | None:
        """What a version was measured to take on this type of device, if it has been."""
        try:
            stored = self.artifacts.read(_footprint_key(folder, device))
        except FileNotFoundError:
            return None
        except ArtifactsUnavailableError:
            if cached := footprint_in(folder, device):
                return cached
            raise
        return Footprint.parse(stored, folder.version)

    def keep_footprint(self, folder: ModelFolder, device: str, footprint: Footprint) -> None:
        if footprint != self.footprint(folder, device):
            self.artifacts.write(_footprint_key(folder, device), footprint.dump())

    def require_fit(self, folder: ModelFolder) -> str:
        """Refuses a model that is too large for the generators. Says what they would leave out."""
        from pbig.models.memory.admission import require_fit  # It needs torch.

        return require_fit(
            folder, lambda on: footprint_in(folder, on) or self.footprint(folder, on)
        )

    def add(self, name: str, folder: ModelFolder, stage: bool = False) -> None:
        """Stores the folder, and only then points the name at it. A staged one isn't offered."""
        check_name(name)
        self.require_fit(folder)
        version = self.store(folder)
        self.name_release(name).update(
            lambda r: r.staging(version) if stage else r.offering(version)
        )

    def promote(self, name: str) -> Release:
        def promote(release: Release) -> Release:
            if release.staged is None:
                raise InvalidInputError(f"{name} has no staged version")
            if release.staged != staged:
                raise ConflictError(f"another version of {name} was staged just now")
            return release.offering(release.staged)

        if staged := self.release(name).staged:
            (folder := self.version(staged)).verify()
            self.require_fit(folder)
        return self._known(name).update(promote)

    def revert(self, name: str) -> Release:
        def revert(release: Release) -> Release:
            if not release.earlier:
                raise InvalidInputError(f"{name} has no earlier version")
            return release.reverted()

        return self._known(name).update(revert)

    def retire(self, name: str) -> Release:
        return self._known(name).update(lambda release: release.offering(None))

    def name_release(self, name: str) -> ReleaseFile:
        return self._releases.of_name(name, self._bundled.get(name))

    def learned_release(self, kind: ArtifactKind, version: str) -> ReleaseFile:
        return self._releases.of_learned(kind, version)

    def current_id(self, kind: ArtifactKind, version: str) -> str | None:
        """The id of the warm start or embedding that a model version's new searches get."""
        return self.learned_release(kind, version).recent().version

    def learned(self, version: str) -> dict[ArtifactKind, LearnedArtifact]:
        """A model version's current warm start and embedding, as far as it has them."""
        ids = {kind: self.current_id(kind, version) for kind in ARTIFACT_KINDS}
        return {kind: self.read(kind, version, id) for kind, id in ids.items() if id}

    def embedded_parts(self, version: str, embedding: str) -> Parts:
        """The parts that the embedding with this id was learned with."""
        if embedding not in self._parts:
            self._parts[embedding] = parts_of(self.read("embedding", version, embedding))
        return self._parts[embedding]

    def interviewer(self, version: str, id: str) -> Interviewer:
        from pbig.search.interviewer_file import decode_interviewer  # It needs torch.

        if id not in self._interviewers:
            self._interviewers[id] = decode_interviewer(self.read("interviewer", version, id))
        return self._interviewers[id]

    def completer(self, version: str, id: str) -> Completer:
        from pbig.models.captions.completer_file import decode_completer  # It needs torch.

        if (kept := self._completers.get(version)) is None or kept[0] != id:
            completer = decode_completer(self.read("caption-generator", version, id))
            kept = self._completers[version] = id, completer
        return kept[1]

    def ship(self, artifact: LearnedArtifact) -> None:
        """Makes an artifact that came with its model the current one, unless it is known."""
        id = self.write(artifact)
        self.learned_release(artifact.kind, artifact.model_version).update(
            lambda release: release if id in release.origins else release.offering(id)
        )

    def write(self, artifact: LearnedArtifact) -> str:
        if not self.artifacts.exists(key := layout.learned(artifact.kind, artifact.id)):
            self.artifacts.write(key, artifact.file)
        return artifact.id

    def read(self, kind: ArtifactKind, version: str, id: str) -> LearnedArtifact:
        try:
            file = self.artifacts.read_cached(layout.learned(kind, id))
            return LearnedArtifact(kind, version, file)
        except FileNotFoundError:
            raise NotFoundError(f"unknown {noun(kind)} {id!r}") from None

    def _ship_bundled(self, artifact: LearnedArtifact) -> None:
        id, file = self.write(artifact), self.learned_release(artifact.kind, artifact.model_version)
        try:
            is_known = id in file.read().origins
        except FaultError:  # A damaged release is reported when its model is listed.
            return
        if not is_known:
            file.update(lambda last: last.upgraded(id) if last.origins else last.offering(id))

    def _names(self) -> list[str]:
        return list(dict.fromkeys([*self._bundled, *self._releases.names()]))

    def _known(self, name: str) -> ReleaseFile:
        if name not in (names := self._names()):
            raise NotFoundError(f"unknown model {name!r}; choose from: {', '.join(names)}")
        return self.name_release(name)
