"""A study as it is stored, and the session that each of its places gets."""

import hashlib
import secrets
import time
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from typing import Any, Literal, Self, get_args

from pydantic import BaseModel, Field, model_validator

from pbig.errors import ConflictError, InvalidInputError
from pbig.search.interview import Interviewer
from pbig.search.parts import Parts
from pbig.search.registry import find_strategy
from pbig.search.seeds import Stream
from pbig.search.space import Latents, SearchSpace, rounded
from pbig.studies.events import Assignment, Enrolled, Upload
from pbig.studies.places import Cell, Places
from pbig.studies.spec import MOST_PLACES, Outcome, Parameters, StudySpec

# How long a target of a fixed set is passed over after a withdrawal, and among how many places.
_EXPOSED_SECONDS, _LOOKAHEAD = 3600, 256
_CODE_LETTERS = "ABCDEFGHJKLMNPQRSTUVWXYZ"


def code_from(random: bytes) -> str:
    return "".join(_CODE_LETTERS[byte % len(_CODE_LETTERS)] for byte in random[:8])


def codes_for(spec: StudySpec) -> dict[Outcome, str]:
    """Those that the spec gives, and new ones for the rest."""
    given = dict(spec.codes)
    return {name: given[name] or code_from(secrets.token_bytes(8)) for name in get_args(Outcome)}


def seed_for(spec: StudySpec) -> int:
    return secrets.randbits(53) if spec.seed is None else spec.seed


class Numbering(BaseModel):
    """The numbers of the targets, where each block has its own and the quota has changed.

    Under the first quota, block b had target b, and `blocks` further on was its stand-in. Those
    numbers stay, so later blocks and later stand-ins take theirs from `unused` on.
    """

    blocks: int
    unused: int

    def of_block(self, block: int) -> int:
        return block if block < self.blocks else self.unused + block - self.blocks

    def stand_in(self, target: int) -> int:
        if target + self.blocks < self.unused:
            return target + self.blocks
        return target + self.unused + MOST_PLACES


class FrozenArm(BaseModel):
    model_version: str
    has_discriminator: bool
    image_size: int
    space: SearchSpace
    settings: dict[str, Any]
    warm_start: str | None
    embedding: str | None
    parts: Parts = ()
    interviewer: Interviewer | None = None


class Subject(BaseModel):
    """A result for line-ups to show: a participant's, or a shared search's."""

    id: str
    arm: str


class Frozen(BaseModel):
    """Everything that could otherwise change while a study runs."""

    pbig_version: str
    model_version: str = Field(description="That of the study's own model, which draws targets")
    space: SearchSpace = Field(description="Where targets are drawn from")
    arms: list[FrozenArm]
    subjects: dict[int, list[Subject]] = Field({}, description="Of a line-up, by their target")

    @model_validator(mode="before")
    @classmethod
    def _give_each_arm_its_model(cls, stored: Any) -> Any:
        """0.2.0 stored one model for the whole study."""
        if "image_size" not in stored:
            return stored
        model = {key: stored[key] for key in ("model_version", "has_discriminator", "image_size")}
        return stored | {"arms": [model | arm for arm in stored["arms"]]}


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
    version: int = Field(1, description="Each edit adds one")
    # What edits must not take from people who joined earlier:
    first_codes: dict[Outcome, str] | None = None  # Those that it opened with, if they changed.
    earlier_parameters: list[Parameters] = []  # Newest first.
    largest_earlier_quota: int = 0
    numbering: Numbering | None = None

    @model_validator(mode="after")
    def _have_every_code(self) -> Self:
        """A study that was stored without one gets the same one at each reading."""
        for outcome in get_args(Outcome):
            digest = hashlib.sha256(f"{self.seed}:{self.created_at}:{outcome}".encode()).digest()
            self.codes.setdefault(outcome, code_from(digest))
        return self

    def spec_to_open(self) -> StudySpec:
        """A draft's spec. Its strategy may since have dropped a setting that an arm gives.

        Such an arm takes the whole set that was frozen with the draft, which a strategy migrates.
        """
        arms = []
        for arm, frozen in zip(self.spec.arms, self.frozen.arms, strict=True):
            try:
                find_strategy(arm.strategy).parse(arm.settings)
                arms.append(arm)
            except InvalidInputError:
                arms.append(arm.model_copy(update={"settings": frozen.settings}))
        return self.spec.model_copy(update={"arms": arms})

    def frozen_arm(self, name: str) -> FrozenArm:
        return self.frozen.arms[self.arm_number(name)]

    def arm_number(self, name: str) -> int:
        """A preview can outlive its arm, since a draft's arms can be edited."""
        if name not in (names := [arm.name for arm in self.spec.arms]):
            raise ConflictError(
                f"this study no longer has the arm {name}. Make a new preview link",
                reason="expired-preview",
            )
        return names.index(name)

    @property
    def most_places(self) -> int:
        """Every place that somebody has had, or can have now, is below this."""
        return max(self.spec.participants, self.largest_earlier_quota)

    def cell(self, place: int) -> Cell:
        """Each run of places has one of every arm, in a secret order, and they share a target."""
        block, index = divmod(place, len(self.spec.arms))
        arm = int(Stream.PLACES.rng(self.seed, block).permutation(len(self.spec.arms))[index])
        if self.numbering:
            return Cell(arm, self.numbering.of_block(block))
        return Cell(arm, block % self.spec.target_count if self.spec.target_count else None)

    def target(self, number: int) -> Latents | Upload:
        if self.spec.pictures:
            return Upload(self.spec.pictures[number])
        latent: Latents = rounded(
            self.frozen.space.sample(1, Stream.TARGET.rng(self.seed, number))
        )[0]
        return latent

    def shared_searches(self) -> dict[str, Cell]:
        return self.spec.flow.shared_searches(self)

    def shared_search_of(self, place: int | None) -> str | None:
        """The search that a place feeds, unless its holder searches alone. A preview has none."""
        return None if place is None else self.spec.flow.shared_search(self, self.cell(place))

    def assign(self, places: Places) -> tuple[int, Cell]:
        """A free place. Whoever withdrew may be back under a new id, so their target is avoided.

        Where each target is sought once in each arm, a new one stands in for it. A fixed set of
        targets stays as it is, and the places with another go first.
        """
        if self.spec.targets or self.spec.pictures:
            avoided = {t for t, at in places.exposed.items() if at > time.time() - _EXPOSED_SECONDS}
            free = list(islice(self._free(places), _LOOKAHEAD))
            place = next((p for p in free if self.cell(p).target not in avoided), free[0])
            return place, self.cell(place)
        arm, target = self.cell(place := next(self._free(places)))
        numbering = self.numbering or self.numbering_so_far(places)
        while target is not None and target in places.exposed:
            target = numbering.stand_in(target)
        return place, Cell(arm, target)

    def numbering_so_far(self, places: Places) -> Numbering:
        """The numbers that the first quota has used."""
        blocks = self.spec.target_count
        return Numbering(blocks=blocks, unused=blocks + max(places.exposed, default=-1) + 1)

    def _free(self, places: Places) -> Iterator[int]:
        """A lowered quota can't fill every block that was begun, so the fullest go first."""
        if places.next <= places.quota:
            return places.free()
        arms = len(self.spec.arms)
        gaps = Counter(place // arms for place in places.returned)
        gaps[places.next // arms] += -places.next % arms
        rest = range(places.next, places.next + -places.next % arms)
        return iter(sorted([*places.returned, *rest], key=lambda p: (gaps[p // arms], p)))

    def created(self, cell: Cell, token_hash: str, place: int | None) -> Enrolled:
        spec, arm, frozen = self.spec, self.spec.arms[cell.arm], self.frozen.arms[cell.arm]
        seed = int.from_bytes(hashlib.sha256(f"{self.seed}:{cell}:{place}".encode()).digest()[:6])
        target = None if cell.target is None else self.target(cell.target)
        upload, latent = (target.id, None) if isinstance(target, Upload) else (None, target)
        space = frozen.space
        if arm.told_attributes and latent is not None:
            space = space.like(latent)
        assignment = Assignment(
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
            shared_search=self.shared_search_of(place),
            **spec.model_dump(include=_AS_GIVEN),
        )
        return Enrolled(
            token_hash=token_hash,
            model=spec.model_in(arm),
            model_version=frozen.model_version,
            has_discriminator=frozen.has_discriminator,
            language=spec.language,
            space=space,
            strategy=arm.strategy,
            settings=frozen.settings,
            warm_start=frozen.warm_start,
            embedding=frozen.embedding,
            parts=frozen.parts,
            interviewer=frozen.interviewer,
            choices=spec.choices_in(arm),
            seed=seed,
            target=latent,
            assignment=assignment,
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
