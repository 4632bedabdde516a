"""Which version is current: of a model's name, and of a model version's warm start or embedding.

Each is a `Release`, kept among the artifacts so that it can be read without the store. A session
pins the versions that it starts with, so no change reaches it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, Self

from pydantic import BaseModel, Field, ValidationError, model_validator

from pbig.artifacts.interface import Artifacts
from pbig.artifacts.revisions import Revision, Revisions
from pbig.errors import FaultError, InvalidInputError, NotFoundError, explain
from pbig.search.learned import ArtifactKind

# Bundled artifacts that now have a successor: the `faces` embedding of 0.2.0.
SUPERSEDED = frozenset({"426a6a8b0c5e704553919a5a035231b6"})


class Origin(BaseModel):
    job: str | None = Field(None, description="Null for the one that ships with the model")
    at: datetime | None = None


class Published(Origin):
    """A version that is or was current."""

    id: str
    rolled_back: bool = False


class Release(BaseModel):
    format: Literal[1] = 1
    version: str | None = None  # The current one. None while nothing is on offer.
    staged: str | None = None
    earlier: list[str] = []  # What a revert goes back to, oldest first.
    origins: dict[str, Origin] = {}  # Every version that was ever current, oldest first.

    @model_validator(mode="after")
    def _know_each_origin(self) -> Self:
        unknown = [v for v in (*self.earlier, self.version) if v and v not in self.origins]
        self.origins = dict.fromkeys(unknown, Origin()) | self.origins
        return self

    @property
    def history(self) -> list[Published]:
        return [
            Published(id=id, rolled_back=id not in (*self.earlier, self.version), **dict(origin))
            for id, origin in self.origins.items()
        ]

    def has_published(self, job: str) -> bool:
        return any(origin.job == job for origin in self.origins.values())

    def offering(self, version: str | None, origin: Origin | None = None) -> "Release":
        """The release with this as its current version. None retires it."""
        origins = dict(self.origins)
        if version:
            known = origins.pop(version, Origin())
            origins[version] = origin or known
        replaced = [self.version] if self.version and self.version != version else []
        staged = None if self.staged == version else self.staged
        return Release(
            version=version, staged=staged, earlier=self.earlier + replaced, origins=origins
        )

    def upgraded(self, bundled: str) -> "Release":
        """Offers a newly bundled artifact, if the one that was bundled before is still current.

        Otherwise somebody chose what is current, and the new one waits to be reinstated.
        """
        if bundled in self.origins:
            return self
        if self.version in SUPERSEDED:
            return self.offering(bundled)
        return self.model_copy(update={"origins": self.origins | {bundled: Origin()}})

    def staging(self, version: str) -> "Release":
        return self.model_copy(update={"staged": version})

    def reverted(self) -> "Release":
        """Offers the version before, or none. The one that is withdrawn becomes the staged one."""
        earlier, version = self.earlier[:-1], next(reversed(self.earlier), None)
        staged = self.staged or self.version
        return Release(version=version, staged=staged, earlier=earlier, origins=self.origins)

    def rolling_back(self, version: str, noun: str) -> "Release":
        """Withdraws the current version wholly. It must be named, so that a repeat is harmless."""
        self._require_known(version, noun)
        if version == self.version:
            earlier = [other for other in self.earlier if other != version]
            return self.model_copy(update={"earlier": earlier}).reverted()
        if version in self.earlier:
            raise InvalidInputError(f"roll back the current {noun} first: {self.version}")
        return self

    def reinstating(self, version: str, noun: str) -> "Release":
        self._require_known(version, noun)
        return self.offering(version)

    def _require_known(self, version: str, noun: str) -> None:
        if version not in self.origins:
            raise NotFoundError(f"unknown {noun} {version!r}")


@dataclass(frozen=True)
class ReleaseFile:
    revisions: Revisions
    name: str
    default: str | None = None  # The current version while there is no revision.

    def read(self) -> Release:
        return self._parse(self.revisions.read(self.name))

    def recent(self) -> Release:
        """It seldom calls remote storage, and goes on working while that is down."""
        return self._parse(self.revisions.recent(self.name))

    def update(self, change: Callable[[Release], Release]) -> Release:
        """Of two changes at once, the second sees the first: `change` may be called again."""
        release = Release()

        def changed(last: Revision | None) -> bytes:
            nonlocal release
            release = change(self._parse(last))
            return release.model_dump_json().encode()

        if self.revisions.update(self.name, changed):
            self.revisions.wait_for_readers()
        return release

    def _parse(self, revision: Revision | None) -> Release:
        if revision is None:
            return Release(version=self.default)
        try:
            return Release.model_validate_json(revision.data)
        except ValidationError as error:
            where = self.revisions.where(self.name, revision)
            raise FaultError(f"{where} is damaged: {explain(error.errors()[:1])}") from error


class Releases:
    def __init__(self, artifacts: Artifacts) -> None:
        self._revisions = Revisions(artifacts)

    def names(self) -> list[str]:
        return sorted(name for name in self._revisions.recent_names() if "/" not in name)

    def of_name(self, name: str, default: str | None = None) -> ReleaseFile:
        return ReleaseFile(self._revisions, name, default)

    def of_learned(self, kind: ArtifactKind, model_version: str) -> ReleaseFile:
        return ReleaseFile(self._revisions, f"{kind}s/{model_version}")
