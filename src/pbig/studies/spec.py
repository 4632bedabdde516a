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
    ValidationInfo,
    model_validator,
)
from pydantic_core import PydanticCustomError

from pbig.errors import InvalidInputError, message_of
from pbig.evaluation.people import JudgeName
from pbig.models.manifest import NAME_PATTERN
from pbig.schema import Language, Seed
from pbig.search.questions import CHOICES
from pbig.search.registry import DEFAULT_STRATEGY, find_strategy
from pbig.studies.flow import ParticipantFlow, fault
from pbig.studies.modes import MODES

Outcome = Literal["completed", "declined", "withdrawn", "rejected", "turned_away"]

# Pass this as the validation context for a spec that was checked when it was stored. Its data must
# stay readable, also after its strategy has been uninstalled.
STORED = "stored"
# And this for an edit of a study that has opened, which checks only what such an edit can change.
OPENED = "opened"
MOST_PLACES = 100_000
_CHECKS_OF_A_KIND = 4
_CONSENT = (
    "In this study you compare pictures that a computer made. Your answers and their times are "
    "stored for research, with your participant id if your link has one.\n\n"
    "You can withdraw at any time, which erases your answers."
)
_PROLIFIC = "https://app.prolific.com/submissions/complete?cc={code}"


def _web_address(text: str) -> str:
    HttpUrl(text)
    return text


def _lowered(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _known_mode(value: object) -> object:
    if not isinstance(name := _lowered(value), str) or name not in MODES:
        raise PydanticCustomError("mode", f"Input should be one of: {', '.join(MODES)}")
    return name


_Text = Annotated[str, Field(max_length=20_000)]
_Word = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")]
_Url = Annotated[str, AfterValidator(_web_address)]
_Condition = dict[Annotated[str, Field(max_length=128)], Annotated[str, Field(max_length=512)]]


class _Part(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, str_strip_whitespace=True
    )


class Aids(_Part):
    """The aids that an arm's page offers.

    By default, all that its mode and strategy allow but uploads.
    """

    undo: bool | None = None
    estimate: bool | None = None
    sliders: bool | None = None
    stop: bool | None = None
    upload: bool = False


class Arm(_Part):
    name: str = Field(pattern=NAME_PATTERN)
    model: str | None = Field(None, max_length=128, description="By default the study's")
    strategy: Annotated[str, BeforeValidator(_lowered), Field(max_length=128)] = DEFAULT_STRATEGY
    settings: dict[str, Any] = {}
    choices: int | None = Field(None, ge=CHOICES[0], le=CHOICES[-1], description="2; line-ups 6")
    condition: _Condition = Field({}, description="Added to the study's, for the search alone")
    told_attributes: bool = Field(False, description="Fix the generated target's attributes")
    parts: bool = Field(False, description="Let queries and answers be about a part")
    interview: bool = Field(False, description="Let the first queries ask about attributes")
    aids: Aids = Aids()


class Checks(_Part):
    """The checks of a person's care, which count toward `answers`.

    By default there is one of each in ten, and at most four.
    """

    attention: int | None = Field(None, ge=0)
    repeats: int | None = Field(None, ge=0)
    reject_after: int | None = Field(None, ge=1, description="Failed attention checks that end it")


class Codes(_Part):
    """The completion codes. A code that isn't given is made up."""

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
    model: str = Field(max_length=128, description="Optional where every arm names its own")
    mode: Annotated[str, BeforeValidator(_known_mode), Field(json_schema_extra={"enum": [*MODES]})]
    answers: int = Field(ge=1, le=1000, description="From each participant, checks included")
    participants: int = Field(ge=1, le=MOST_PLACES)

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
    secure_link: bool = Field(False, description="Let in only links that Prolific has signed")
    prolific_workspace: _Word | None = Field(None, description="The one whose secure links count")
    exclude: list[_Word] = Field([], max_length=20, description="Turn away these studies' people")
    language: Language | None = Field(None, description="By default the browser's")
    judge: JudgeName = Field("vgg16", description="The perceptual distance that scores results")

    @property
    def flow(self) -> ParticipantFlow:
        return MODES[self.mode]

    @property
    def version_of_consent(self) -> str:
        texts = f"{self.consent}\0{self.training_consent}".encode()
        return self.consent_version or f"v{hashlib.sha256(texts).hexdigest()[:8]}"

    @property
    def needs_id(self) -> bool:
        """Otherwise, taking the id out of a link would get around `exclude` and `secure_link`."""
        return not self.anonymous or self.secure_link or bool(self.exclude)

    @property
    def target_count(self) -> int:
        return self.flow.target_count(self)

    @property
    def check_counts(self) -> tuple[int, int]:
        """Attention checks, and repeats."""
        usual = min(self.answers // 10, _CHECKS_OF_A_KIND) if "checks" in self.flow.fields else 0
        attention, repeats = self.checks.attention, self.checks.repeats
        return usual if attention is None else attention, usual if repeats is None else repeats

    @property
    def warnings(self) -> list[str]:
        """Warnings about what is allowed, but may not be meant. Each begins with its field."""
        warnings = []
        if self.checks.reject_after == 1:
            warnings.append(
                "checks.reject_after: in a study of five minutes or more, Prolific allows a "
                "rejection only after two failed attention checks. Use 2, unless this one is "
                "shorter"
            )
        if self.secure_link and not self.prolific_workspace:
            warnings.append(
                "secure_link: anybody with a researcher's account can have Prolific sign a link "
                "to this study. Give `prolific_workspace` to let in only your own"
            )
        return warnings

    def model_in(self, arm: Arm) -> str:
        return arm.model or self.model

    def choices_in(self, arm: Arm) -> int:
        return arm.choices or self.flow.default_choices

    def aids_in(self, arm: Arm) -> list[str]:
        possible = self.flow.possible_aids(arm)
        return [aid for aid, wanted in arm.aids if wanted or (wanted is None and aid in possible)]

    @model_validator(mode="before")
    @classmethod
    def _take_model_from_arms(cls, given: Any) -> Any:
        match given:
            case {"arms": [*arms]} if arms and "model" not in given:
                if all(isinstance(arm, dict) and arm.get("model") for arm in arms):
                    return given | {"model": arms[0]["model"]}
        return given

    @model_validator(mode="after")
    def _fit_together(self, info: ValidationInfo) -> Self:
        if info.context == STORED:
            return self
        codes = [code for _, code in self.codes if code]
        if len(set(codes)) < len(codes):
            raise fault("codes", "each outcome needs a code of its own")
        if info.context == OPENED:
            self.flow.validate(self)
            return self
        self._check_mode()
        if 2 * sum(self.check_counts) > self.answers:
            raise fault("checks", "at most half of the answers can be checks")
        if (self.checks.reject_after or 0) > self.check_counts[0]:
            raise fault("checks.reject_after", f"there are {self.check_counts[0]} attention checks")
        for i, arm in enumerate(self.arms):
            self._check_arm(arm, f"arms.{i}", self.arms[:i])
        return self

    def _check_mode(self) -> None:
        given = dict(self) | {"checks": any(self.check_counts)}
        for field in dict.fromkeys(field for flow in MODES.values() for field in flow.fields):
            if given[field] and field not in self.flow.fields:
                modes = [name for name, flow in MODES.items() if field in flow.fields]
                raise fault(field, f"it is only for mode {' or '.join(modes)}")
        if self.targets and self.pictures:
            raise fault("targets", "give targets or pictures, not both")
        self.flow.validate(self)

    def _check_arm(self, arm: Arm, field: str, before: list[Arm]) -> None:
        if any(other.name == arm.name for other in before):
            raise fault(f"{field}.name", f"two arms are named {arm.name}")
        if self.model_in(arm) != self.model:
            if not self.flow.searches:
                raise fault(f"{field}.model", f"mode {self.mode} draws with its source's models")
            if self.target_count and not self.pictures:
                raise fault(
                    f"{field}.model",
                    f"targets that {self.model} drew would favour it over {arm.model}. Upload "
                    "`pictures` as targets, or use mode free",
                )
        if arm.told_attributes and (self.pictures or not self.target_count):
            raise fault(f"{field}.told_attributes", "it needs generated targets")
        try:
            find_strategy(arm.strategy).settings.model_validate(arm.settings)
        except InvalidInputError as error:
            raise fault(f"{field}.strategy", str(error)) from None
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, [field, "settings", *first["loc"][:1]]))
            raise fault(place, message_of(first)) from None
        self._check_questions(arm, field)
        for aid in set(self.aids_in(arm)) - self.flow.possible_aids(arm):
            raise fault(f"{field}.aids.{aid}", "this mode, strategy or estimate rules it out")

    def _check_questions(self, arm: Arm, field: str) -> None:
        abilities = find_strategy(arm.strategy).abilities
        if arm.parts and not self.flow.searches:
            raise fault(f"{field}.parts", f"mode {self.mode} has no search to ask about them")
        if arm.parts and "parts" not in abilities:
            raise fault(f"{field}.parts", f"the {arm.strategy} strategy can't ask about parts")
        if arm.interview and not self.flow.interviews:
            raise fault(f"{field}.interview", f"in mode {self.mode} nobody has their own search")
        if arm.interview and "interview" not in abilities:
            raise fault(f"{field}.interview", f"the {arm.strategy} strategy can't ask in words")
        if arm.interview and arm.told_attributes:
            raise fault(f"{field}.interview", "told_attributes leaves nothing to ask about")
