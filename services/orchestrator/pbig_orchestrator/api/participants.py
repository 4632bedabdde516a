"""What a participant calls, beside the session calls."""

from typing import Annotated, Literal

import httpx
from fastapi import APIRouter, Depends, Response
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StrictBool, StrictInt

from pbig.errors import InvalidInputError, NotFoundError
from pbig.studies.spec import Outcome, Parameters
from pbig_orchestrator.api import views
from pbig_orchestrator.api.dependencies import App, Token, arrival, visitor
from pbig_orchestrator.api.sessions import StartedSession
from pbig_orchestrator.errors import ConflictError
from pbig_orchestrator.sessions import rules
from pbig_orchestrator.sessions.service import require_token
from pbig_orchestrator.studies.enrolment import free_place
from pbig_orchestrator.studies.records import Participant
from pbig_orchestrator.studies.study import Study

router = APIRouter(prefix="/v1", tags=["participants"])


def _printable(text: str) -> str:
    if not text.isprintable():
        raise ValueError("it must hold no control characters")
    return text


_Id = Annotated[str, Field(min_length=1, max_length=128), AfterValidator(_printable)]


class Invitation(BaseModel):
    name: str
    mode: str
    answers: int
    consent: str
    consent_version: str
    training_consent: str
    instructions: str
    parameters: Parameters
    anonymous: bool
    unavailable: str | None = Field(description="Why a newcomer can't join now")


class Arrival(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    participant: _Id | None = Field(None, description="The platform's id for the person")
    submission: _Id | None = Field(None, description="A secret that reopens their session")


class Joining(Arrival):
    consent: StrictBool
    consent_version: _Id | None = Field(None, description="The one that the person was shown")
    training: StrictBool = Field(False, description="They also consent to training")
    preview: _Id | None = Field(None, description="The token of a preview link")


class Ticket(BaseModel):
    id: str
    token: str


class Rating(BaseModel):
    model_config = ConfigDict(extra="forbid")

    likeness: StrictInt = Field(ge=1, le=7)


class Ending(BaseModel):
    outcome: Outcome | Literal["abandoned"]
    code: str | None
    completion_url: str | None = Field(description="Null for an anonymous participant")
    survey_url: str | None
    debrief: str


@router.get("/studies/{id}/invitation", dependencies=[Depends(visitor)])
async def get_invitation(id: str, app: App) -> Invitation:
    places, unavailable = await app.studies.records.places(id), None
    spec = (await app.studies.records.study(id)).spec
    try:
        free_place(places)
    except ConflictError as error:
        unavailable = str(error)
    facts = dict(spec) | {"consent_version": spec.version_of_consent, "unavailable": unavailable}
    return Invitation(**facts)


@router.post("/studies/{id}/join", status_code=201, dependencies=[Depends(arrival)])
async def join_study(id: str, body: Joining, app: App, response: Response) -> StartedSession:
    """Safe to repeat with the same `submission`."""
    study, enrolment = await app.studies.records.study(id), app.studies.enrolment
    if not body.consent:
        raise InvalidInputError("consent: nobody can join without it. Nothing was stored")
    if body.consent_version not in (None, study.spec.version_of_consent):
        raise InvalidInputError(f"consent_version: this study's is {study.spec.version_of_consent}")
    if body.preview:
        entrant = await enrolment.preview(study, body.preview)
    else:
        entrant = enrolment.entrant(study, body.participant, body.submission)
        await enrolment.join(study, entrant, body.training)
    session = await app.sessions.change(entrant.id, entrant.token, "take part", lambda _: None)
    response.headers["Location"] = f"{app.links.base}/v1/sessions/{session.id}"
    link = app.links.page(session.id, entrant.token, id)
    return StartedSession(**dict(views.view(session, app.links)), token=entrant.token, link=link)


@router.post("/studies/{id}/resume", dependencies=[Depends(visitor)])
async def resume_study(id: str, body: Arrival, app: App) -> Ticket | None:
    """The session that this link has opened before, or null. It stores nothing."""
    enrolment = app.studies.enrolment
    entrant = enrolment.entrant(
        await app.studies.records.study(id), body.participant, body.submission
    )
    return Ticket(id=entrant.id, token=entrant.token) if await enrolment.is_known(entrant) else None


@router.post("/studies/{id}/decline", dependencies=[Depends(visitor)])
async def decline_study(id: str, body: Arrival, app: App) -> Ending:
    """It stores nothing."""
    return _ending(await app.studies.records.study(id), "declined", bool(body.participant))


@router.post("/sessions/{id}/rating")
async def rate_likeness(id: str, body: Rating, app: App, token: Token) -> views.View:
    session = await app.sessions.change(
        id, token, "take part", lambda s: rules.rate(s, body.likeness)
    )
    return views.view(session, app.links)


@router.post("/sessions/{id}/withdraw")
async def withdraw(id: str, app: App, token: Token) -> Ending:
    """Erases the session, also after its end."""
    await _participant(id, app, token)
    await app.studies.departures.withdraw(id)
    return await get_ending(id, app, token)


@router.get("/sessions/{id}/ending")
async def get_ending(id: str, app: App, token: Token) -> Ending:
    """The completion code, once everything is saved. It is 409 until then."""
    participant = await _participant(id, app, token)
    while not await app.store.confirm([participant.unchanged]):
        participant = await _participant(id, app, token)
    if participant.status == "active":
        raise ConflictError("this participant hasn't finished")
    study = await app.studies.records.study(participant.study)
    ending = _ending(study, participant.status, bool(participant.platform_id))
    if study.spec.survey_url and participant.status == "completed":
        ending.survey_url = str(httpx.URL(study.spec.survey_url).copy_add_param("participant", id))
    return ending


async def _participant(id: str, app: App, token: str | None) -> Participant:
    if (participant := await app.studies.records.participant(id)) is None:
        raise NotFoundError("this session is in no study, or was erased")
    require_token(token, participant.token_hash)
    await app.limits.participant(id)
    return participant


def _ending(study: Study, outcome: Outcome | Literal["abandoned"], on_platform: bool) -> Ending:
    code = None if outcome == "abandoned" else study.codes[outcome]
    url = study.spec.completion_url.replace("{code}", code) if code and on_platform else None
    return Ending(
        outcome=outcome, code=code, completion_url=url, survey_url=None, debrief=study.spec.debrief
    )
