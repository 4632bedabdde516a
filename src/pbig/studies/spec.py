"""A study as a researcher writes it. docs/studies.md explains each field."""

import hashlib
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    HttpUrl,
    ValidationError,
    model_validator,
)
from pydantic_core import PydanticCustomError

from pbig.evaluation.protocol import Seed
from pbig.models.manifest import NAME_PATTERN
from pbig.search.history import CHOICES
from pbig.search.settings import DEFAULT_STRATEGY, STRATEGIES, StrategyName

Mode = Literal["free", "viewed", "semi-viewed", "shared", "line-up"]
Outcome = Literal["completed", "declined", "withdrawn", "rejected", "turned_away"]

MOST_IN_ONE_SEARCH = 1000
_CHECKS_OF_A_KIND = 4
_CONSENT = (
    "In this study you compare pictures that a computer made. Your answers and their times are "
    "stored for research, with your participant id if your link has one.\n\n"
    "You can withdraw at any time, which erases your answers."
)
_PROLIFIC = "https://app.prolific.com/submissions/complete?cc={code}"


def fault(field: str, message: str) -> PydanticCustomError:
    """A fault between fields, blamed on one of them so that a file's line can be named."""
    return PydanticCustomError("study", "{field}: {message}", {"field": field, "message": message})


def _web_address(text: str) -> str:
    HttpUrl(text)
    return text


def _lowered(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


_Text = Annotated[str, Field(max_length=20_000)]
_Word = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")]
_Url = Annotated[str, AfterValidator(_web_address)]
_Condition = dict[Annotated[str, Field(max_length=128)], Annotated[str, Field(max_length=512)]]


class _Part(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, str_strip_whitespace=True
    )


class Aids(_Part):
    """What an arm's page offers. By default, all that its mode and strategy allow but uploads."""

    undo: bool | None = None
    estimate: bool | None = None
    sliders: bool | None = None
    stop: bool | None = None
    upload: bool = False


class Arm(_Part):
    name: str = Field(pattern=NAME_PATTERN)
    strategy: Annotated[StrategyName, BeforeValidator(_lowered)] = DEFAULT_STRATEGY
    settings: dict[str, Any] = {}
    choices: int | None = Field(None, ge=CHOICES[0], le=CHOICES[-1], description="2; line-ups 6")
    condition: _Condition = Field({}, description="Added to the study's, for the search alone")
    told_attributes: bool = Field(False, description="Fix the generated target's attributes")
    aids: Aids = Aids()

    @property
    def all_settings(self) -> dict[str, Any]:
        return STRATEGIES[self.strategy].model_validate(self.settings).model_dump(mode="json")


class Checks(_Part):
    """They count toward `answers`. By default there is one of each in ten, and at most four."""

    attention: int | None = Field(None, ge=0)
    repeats: int | None = Field(None, ge=0)
    reject_after: int | None = Field(None, ge=1, description="Failed attention checks that end it")


class Codes(_Part):
    """One that isn't given is made up."""

    completed: _Word | None = None
    declined: _Word | None = None
    withdrawn: _Word | None = None
    rejected: _Word | None = None
    turned_away: _Word | None = None


class Parameters(_Part):
    """The names under which the platform adds its ids to the link."""

    participant: _Word = "PROLIFIC_PID"
    submission: _Word = "SESSION_ID"


class StudySpec(_Part):
    name: str = Field(min_length=1, max_length=200)
    model: str = Field(max_length=128)
    mode: Annotated[Mode, BeforeValidator(_lowered)]
    answers: int = Field(ge=1, le=1000, description="From each participant, checks included")
    participants: int = Field(ge=1, le=100_000)

    arms: list[Arm] = Field([Arm(name="main")], min_length=1, max_length=16)
    condition: _Condition = {}
    targets: int | None = Field(None, ge=1, le=100_000, description="How many to generate")
    pictures: list[Annotated[str, Field(max_length=1024)]] = Field(
        [], max_length=1000, description="Uploaded targets, by their ids"
    )
    source: _Word | None = Field(None, description="The study whose results a line-up shows")
    seed: Seed | None = Field(None, description="The same one gives the same targets. Secret.")

    practice: int = Field(0, ge=0, le=50, description="Answers in a practice round")
    viewing_seconds: float = Field(30, gt=0, le=3600)
    delay_seconds: float = Field(0, ge=0, le=7 * 24 * 3600)
    rating: bool = False
    checks: Checks = Checks()
    abandon_minutes: float = Field(30, gt=0, le=30 * 24 * 60)
    replace_minutes: float = Field(
        2, gt=0, le=30 * 24 * 60, description="In a full study, a newcomer replaces one so silent"
    )

    consent: _Text = Field(_CONSENT, min_length=1)
    consent_version: _Word | None = Field(None, description="By default a hash of the texts")
    training_consent: _Text = Field("", description="If given, it is asked as a second question")
    instructions: _Text = ""
    debrief: _Text = ""
    survey_url: _Url | None = None
    codes: Codes = Codes()
    completion_url: _Url = _PROLIFIC
    parameters: Parameters = Parameters()
    anonymous: bool = Field(True, description="Let people in whose link has no participant id")

    @property
    def version_of_consent(self) -> str:
        texts = f"{self.consent}\0{self.training_consent}".encode()
        return self.consent_version or f"v{hashlib.sha256(texts).hexdigest()[:8]}"

    @property
    def target_count(self) -> int:
        """By default each target is sought once in each arm, and a shared study has one."""
        if self.mode in ("free", "line-up"):
            return 0
        each_once = -(-self.participants // len(self.arms))
        return len(self.pictures) or self.targets or (1 if self.mode == "shared" else each_once)

    @property
    def check_counts(self) -> tuple[int, int]:
        """Attention checks, and repeats."""
        usual = 0 if self.mode == "line-up" else min(self.answers // 10, _CHECKS_OF_A_KIND)
        attention, repeats = self.checks.attention, self.checks.repeats
        return usual if attention is None else attention, usual if repeats is None else repeats

    @property
    def warnings(self) -> list[str]:
        """What is allowed, but may not be meant. Each begins with its field."""
        if self.checks.reject_after != 1:
            return []
        return [
            "checks.reject_after: in a study of five minutes or more, Prolific allows a rejection "
            "only after two failed attention checks. Use 2, unless this one is shorter"
        ]

    def choices_in(self, arm: Arm) -> int:
        return arm.choices or (6 if self.mode == "line-up" else 2)

    def aids_in(self, arm: Arm) -> list[str]:
        possible = self._possible_aids(arm)
        return [aid for aid, wanted in arm.aids if wanted or (wanted is None and aid in possible)]

    def _possible_aids(self, arm: Arm) -> set[str]:
        if self.mode in ("shared", "line-up"):
            return {"estimate"}
        aids = {"undo", "estimate", "upload"}
        if arm.strategy == "ideal-point":
            aids |= {"stop"} if arm.aids.estimate is False else {"stop", "sliders"}
        return aids

    @model_validator(mode="after")
    def _fit_the_mode(self) -> Self:
        seeking = ("viewed", "semi-viewed", "shared")
        for field, given, modes in (
            ("targets", self.targets, seeking),
            ("pictures", self.pictures, seeking),
            ("delay_seconds", self.delay_seconds, ("semi-viewed",)),
            ("source", self.source, ("line-up",)),
            ("practice", self.practice, ("free", *seeking)),
            ("rating", self.rating, ("free", *seeking)),
            ("checks", any(self.check_counts), ("free", *seeking)),
        ):
            if given and self.mode not in modes:
                raise fault(field, f"it is only for mode {' or '.join(modes)}")
        if self.mode == "line-up" and not self.source:
            raise fault("mode", "a line-up needs `source`, the id of the study to score")
        if self.targets and self.pictures:
            raise fault("targets", "give targets or pictures, not both")
        searches = len(self.arms) * self.target_count
        if self.mode == "shared" and self.participants > MOST_IN_ONE_SEARCH * searches:
            raise fault("participants", f"a shared search takes {MOST_IN_ONE_SEARCH} at most")
        return self

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        if 2 * sum(self.check_counts) > self.answers:
            raise fault("checks", "at most half of the answers can be checks")
        if (self.checks.reject_after or 0) > self.check_counts[0]:
            raise fault("checks.reject_after", f"there are {self.check_counts[0]} attention checks")
        codes = [code for _, code in self.codes if code]
        if len(set(codes)) < len(codes):
            raise fault("codes", "each outcome needs a code of its own")
        for i, arm in enumerate(self.arms):
            self._check_arm(arm, f"arms.{i}", self.arms[:i])
        return self

    def _check_arm(self, arm: Arm, field: str, before: list[Arm]) -> None:
        if any(other.name == arm.name for other in before):
            raise fault(f"{field}.name", f"two arms are named {arm.name}")
        if arm.told_attributes and (self.pictures or not self.target_count):
            raise fault(f"{field}.told_attributes", "it needs generated targets")
        for aid in set(self.aids_in(arm)) - self._possible_aids(arm):
            raise fault(f"{field}.aids.{aid}", "this mode, strategy or estimate rules it out")
        try:
            STRATEGIES[arm.strategy].model_validate(arm.settings)
        except ValidationError as error:
            first = error.errors()[0]
            raise fault(f"{field}.settings.{first['loc'][0]}", first["msg"]) from None
