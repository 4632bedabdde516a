"""What is learned for a model version before any search."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, get_args

StrategyArtifactKind = Literal["warm-start", "embedding"]  # Those that a strategy can ask for.
ArtifactKind = Literal[StrategyArtifactKind, "interviewer", "caption-generator"]
STRATEGY_ARTIFACT_KINDS: tuple[StrategyArtifactKind, ...] = get_args(StrategyArtifactKind)
ARTIFACT_KINDS: tuple[ArtifactKind, ...] = get_args(ArtifactKind)


@dataclass(frozen=True)
class LearnedArtifact:
    """The file of one thing that was learned. Whatever uses it decodes it."""

    kind: ArtifactKind
    model_version: str
    file: bytes

    @cached_property
    def id(self) -> str:
        return hashlib.sha256(self.file).hexdigest()[:32]

    def __repr__(self) -> str:
        return f"<{noun(self.kind)} {self.id}>"


def noun(kind: ArtifactKind) -> str:
    return kind.replace("-", " ")


def field_name(kind: ArtifactKind) -> str:
    """The field in which a session, an arm or a trial pins an artifact of this kind."""
    return kind.replace("-", "_")


def pinning(kind: ArtifactKind | None, id: str | None) -> dict[str, str | None]:
    """The values of those fields for a search that uses this one artifact."""
    return {field_name(each): id if each == kind else None for each in STRATEGY_ARTIFACT_KINDS}


def pinned(record: object, kind: ArtifactKind | None) -> str | None:
    """The id that such a record pins."""
    return getattr(record, field_name(kind)) if kind else None
