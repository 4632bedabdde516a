"""What a newcomer to a study is told before they join."""

from fastapi import APIRouter, Depends
from pydantic import BaseModel, Field

from pbig.schema import Language
from pbig.studies.endings import Ending, ending
from pbig.studies.spec import Parameters, StudySpec
from pbig_orchestrator.api.dependencies import App, visitor
from pbig_orchestrator.catalogues import english
from pbig_orchestrator.studies.enrolment import TurnedAwayError

router = APIRouter(prefix="/v1", tags=["participants"])

_DEFAULT_CONSENT = "consent.default"


class Outline(BaseModel):
    """What lies ahead of a newcomer, whichever arm they get."""

    practice: int
    viewing_seconds: float | None = Field(description="Null unless the target is shown once")
    delay_seconds: float
    rating: bool
    attention_checks: bool
    reject_after: int | None
    parts: bool = Field(description="Whether any arm asks about parts")
    interview: bool = Field(description="Whether any arm asks about attributes in words")
    aids: list[str] = Field(description="Those that every arm offers")
    possible_aids: list[str] = Field(description="Those that any arm offers")
    estimate_key: str | None = Field(description="The key of the words that explain the estimate")
    abandon_minutes: float
    replace_minutes: float


class Invitation(BaseModel):
    version: int = Field(description="Send it with `join` as `study_version`")
    name: str
    mode: str
    answers: int
    language: Language | None
    consent: str
    consent_key: str | None = Field(description="In the pages' catalogues, if it is the default")
    consent_version: str
    training_consent: str
    instructions: str
    task: str = Field(description="What to show where `instructions` is empty")
    task_key: str = Field(description="Its key in the pages' catalogues")
    outline: Outline
    parameters: Parameters
    earlier_parameters: list[Parameters] = Field(description="Older links have these. Newest first")
    anonymous: bool
    unavailable: str | None = Field(None, description="Why a newcomer can't join now")
    reason: str | None = Field(None, description="A fixed word for that")
    ending: Ending | None = Field(None, description="What such a newcomer is given")


@router.get("/studies/{id}/invitation", dependencies=[Depends(visitor)])
async def get_invitation(id: str, app: App) -> Invitation:
    study, places = await app.studies.records.with_places(id)
    spec = study.spec
    derived = {
        "consent_key": _DEFAULT_CONSENT if spec.consent == english(_DEFAULT_CONSENT) else None,
        "consent_version": spec.version_of_consent,
        "task": english(spec.flow.task_key),
        "task_key": spec.flow.task_key,
        "outline": _outline(spec),
        "version": study.version,
        "earlier_parameters": study.earlier_parameters,
        "anonymous": not spec.needs_id,
    }
    invitation = Invitation(**dict(spec) | derived)
    try:
        await app.studies.enrolment.require_room(study, places)
    except TurnedAwayError as error:
        invitation.unavailable, invitation.reason = str(error), error.reason
        invitation.ending = ending(study, "turned_away", True)
    return invitation


def _outline(spec: StudySpec) -> Outline:
    aids = [set(spec.aids_in(arm)) for arm in spec.arms]
    derived = {
        "viewing_seconds": spec.viewing_seconds if spec.flow.first_stage == "ready" else None,
        "attention_checks": spec.check_counts[0] > 0,
        "reject_after": spec.checks.reject_after,
        "parts": any(arm.parts for arm in spec.arms),
        "interview": any(arm.interview for arm in spec.arms),
        "aids": sorted(set.intersection(*aids)),
        "possible_aids": sorted(set.union(*aids)),
        "estimate_key": spec.flow.estimate_meaning,
    }
    return Outline(**dict(spec) | derived)
