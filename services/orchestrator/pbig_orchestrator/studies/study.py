"""A study as it is stored, and the session that each of its places gets."""

import hashlib
from datetime import datetime
from typing import Any, Literal, NamedTuple, Self, get_args

from pydantic import BaseModel, Field, model_validator

from pbig.search.seeds import Stream
from pbig.search.space import Latents, SearchSpace, rounded
from pbig.studies.spec import Outcome, StudySpec
from pbig_orchestrator.sessions import events

_CODE_LETTERS = "ABCDEFGHJKLMNPQRSTUVWXYZ"


def code_from(random: bytes) -> str:
    return "".join(_CODE_LETTERS[byte % len(_CODE_LETTERS)] for byte in random[:8])


class FrozenArm(BaseModel):
    space: SearchSpace
    settings: dict[str, Any]
    warm_start: str | None
    embedding: str | None


class Subject(BaseModel):
    """A result for line-ups to show: a participant's, or a shared search's."""

    id: str
    arm: str


class Frozen(BaseModel):
    """Everything that could otherwise change while a study runs."""

    pbig_version: str
    model_version: str
    has_discriminator: bool
    image_size: int
    space: SearchSpace = Field(description="Where targets are drawn from")
    arms: list[FrozenArm]
    subjects: dict[int, list[Subject]] = Field({}, description="Of a line-up, by their target")


class Cell(NamedTuple):
    arm: int
    target: int | None


class Study(BaseModel):
    format: Literal[1] = 1
    id: str
    spec: StudySpec
    seed: int
    codes: dict[Outcome, str]
    created_at: datetime
    opened_at: datetime | None
    frozen: Frozen
    # Whether each pseudonym was made from the canonical spelling of its id, not the one that came.
    canonical_ids: bool = False

    @model_validator(mode="after")
    def _have_every_code(self) -> Self:
        """A study that was stored without one gets the same one at each reading."""
        for outcome in get_args(Outcome):
            digest = hashlib.sha256(f"{self.seed}:{self.created_at}:{outcome}".encode()).digest()
            self.codes.setdefault(outcome, code_from(digest))
        return self

    def cell(self, place: int) -> Cell:
        """Each run of places has one of every arm, in a secret order, and they share a target."""
        block, index = divmod(place, len(self.spec.arms))
        arm = int(Stream.PLACES.rng(self.seed, block).permutation(len(self.spec.arms))[index])
        return Cell(arm, block % self.spec.target_count if self.spec.target_count else None)

    def target(self, number: int) -> Latents | events.Upload:
        if self.spec.pictures:
            return events.Upload(self.spec.pictures[number])
        latent: Latents = rounded(
            self.frozen.space.sample(1, Stream.TARGET.rng(self.seed, number))
        )[0]
        return latent

    def shared_searches(self) -> dict[str, Cell]:
        """Those that some place belongs to."""
        arms = len(self.spec.arms)
        targets = min(self.spec.target_count, -(-self.spec.participants // arms))
        cells = [Cell(arm, target) for arm in range(arms) for target in range(targets)]
        return {self.search_id(cell): cell for cell in cells} if self.spec.mode == "shared" else {}

    def search_id(self, cell: Cell) -> str:
        return f"{self.id}-{cell.arm}-{cell.target}"

    def created(self, cell: Cell, token_hash: str, place: int | None) -> events.Created:
        spec, arm, frozen = self.spec, self.spec.arms[cell.arm], self.frozen.arms[cell.arm]
        seed = int.from_bytes(hashlib.sha256(f"{self.seed}:{cell}:{place}".encode()).digest()[:6])
        target = None if cell.target is None else self.target(cell.target)
        upload, latent = (target.id, None) if isinstance(target, events.Upload) else (None, target)
        space = frozen.space
        if arm.told_attributes and latent is not None:
            space = space.like(latent)
        terms = events.Terms(
            study=self.id,
            consent_version=spec.version_of_consent,
            arm=arm.name,
            aids=spec.aids_in(arm),
            attention_checks=spec.check_counts[0],
            repeats=spec.check_counts[1],
            reject_after=spec.checks.reject_after,
            practice_target=space.sample(1, Stream.PRACTICE.rng(seed))[0],
            upload=upload,
            place=place,
            shared_search=(
                self.search_id(cell) if spec.mode == "shared" and place is not None else None
            ),
            **spec.model_dump(include=_AS_GIVEN),
        )
        return events.Created(
            token_hash=token_hash,
            model=spec.model,
            model_version=self.frozen.model_version,
            has_discriminator=self.frozen.has_discriminator,
            space=space,
            strategy=arm.strategy,
            settings=frozen.settings,
            warm_start=frozen.warm_start,
            embedding=frozen.embedding,
            choices=spec.choices_in(arm),
            seed=seed,
            target=latent,
            terms=terms,
        )


_AS_GIVEN = {
    "mode",
    "answers",
    "practice",
    "viewing_seconds",
    "delay_seconds",
    "rating",
    "abandon_minutes",
}
