"""What a participant calls, beside the session calls."""

from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Depends, Response
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StrictBool, StrictInt

from pbig.errors import ConflictError, InvalidInputError, NotFoundError
from pbig.store import interface as op
from pbig.studies import rules
from pbig.studies.endings import Ending, ending, ending_of
from pbig.studies.session import as_participant
from pbig.studies.study import Study
from pbig_orchestrator.api import views
from pbig_orchestrator.api.dependencies import App, Previews, Token, arrival, visitor
from pbig_orchestrator.api.problems import problem
from pbig_orchestrator.api.sessions import StartedSession, next_screen
from pbig_orchestrator.repositories.studies import ParticipantRecord
from pbig_orchestrator.sessions.service import require_token
from pbig_orchestrator.studies.enrolment import Consent, Entrant, TurnedAwayError
from pbig_orchestrator.studies.secure_links import SignedLink

router = APIRouter(prefix="/v1", tags=["participants"])


def _printable(text: str) -> str:
    if not text.isprintable():
        raise ValueError("it must hold no control characters")
    return text


_Id = Annotated[str, Field(min_length=1, max_length=128), AfterValidator(_printable)]


class Arrival(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    participant: _Id | None = Field(None, description="The platform's id for the person")
    submission: _Id | None = Field(None, description="A secret that reopens their session")
    prolific_token: str | None = Field(None, max_length=8192, description="That of a secure link")


class Joining(Arrival):
    consent: StrictBool
    consent_version: _Id | None = Field(None, description="The one that the person was shown")
    study_version: StrictInt | None = Field(None, ge=1, description="The invitation's `version`")
    training: StrictBool = Field(False, description="They also consent to training")
    preview: _Id | None = Field(None, description="The token of a preview link")


class Ticket(BaseModel):
    id: str
    token: str


class Texts(BaseModel):
    version: int = Field(description="The study's, when the participant joined")
    name: str
    instructions: str


class Rating(BaseModel):
    model_config = ConfigDict(extra="forbid")

    likeness: StrictInt = Field(ge=1, le=7)


class Viewing(BaseModel):
    model_config = ConfigDict(extra="forbid")

    milliseconds: StrictInt = Field(
        ge=0, le=2**53, description="In all, so far. 0 if it never came."
    )


class Presence(BaseModel):
    model_config = ConfigDict(extra="forbid")

    present: StrictBool


@router.post(
    "/studies/{id}/join",
    status_code=201,
    response_model=StartedSession,
    dependencies=[Depends(arrival)],
)
async def join_study(
    id: str, body: Joining, app: App, previews: Previews, response: Response
) -> StartedSession | Response:
    """Joins a study. The call is safe to repeat with the same `submission`."""
    study, enrolment = await app.studies.records.study(id), app.studies.enrolment
    if not body.consent:
        raise InvalidInputError("consent: nobody can join without it. Nothing was stored")
    if body.preview:
        entrant = await enrolment.preview(study, body.preview)
    else:
        entrant = await enrolment.entrant(study, body.participant, body.submission)
        try:
            if not await enrolment.is_known(entrant):
                await _screen(study, entrant, body, app)
                consent = Consent(body.training, body.consent_version, body.study_version)
                await enrolment.join(study, entrant, consent)
        except TurnedAwayError as error:
            return _turned_away(study, entrant, error)
    session = await app.sessions.change(entrant.id, entrant.token, "take part", lambda _: None)
    response.headers["Location"] = f"{app.links.base}/v1/sessions/{session.id}"
    link = app.links.page(session.id, entrant.token, id)
    return StartedSession(
        **dict(await next_screen(app, session, previews)), token=entrant.token, link=link
    )


@router.post("/studies/{id}/resume", response_model=Ticket | None, dependencies=[Depends(visitor)])
async def resume_study(id: str, body: Arrival, app: App) -> Ticket | Response | None:
    """The session that this link has opened before, or null.

    Call it first. A newcomer whom `exclude` or `secure_link` keeps out is refused here already.
    """
    study, enrolment = await app.studies.records.study(id), app.studies.enrolment
    entrant = await enrolment.entrant(study, body.participant, body.submission)
    if await enrolment.is_known(entrant):
        return Ticket(id=entrant.id, token=entrant.token)
    try:
        await _screen(study, entrant, body, app)
    except TurnedAwayError as error:
        return _turned_away(study, entrant, error)
    return None


@router.post("/studies/{id}/decline", dependencies=[Depends(visitor)])
async def decline_study(id: str, body: Arrival, app: App) -> Ending:
    """Gives the code for declining, and stores nothing.

    The reply is 409 for somebody who has joined, who must withdraw instead.
    """
    study, enrolment = await app.studies.records.study(id), app.studies.enrolment
    with suppress(InvalidInputError):  # Nobody can have joined by such a link.
        entrant = await enrolment.entrant(study, body.participant, body.submission)
        if await enrolment.is_known(entrant):
            raise ConflictError(
                "you have already joined. To have your answers erased, withdraw", reason="joined"
            )
        verified = SignedLink(entrant, body.submission, body.prolific_token).key
        if await app.store.get(verified):
            await app.store.commit([op.DeleteRecord(verified)])
    return ending(study, "declined", bool(body.participant))


@router.get("/sessions/{id}/texts")
async def get_texts(id: str, app: App, token: Token) -> Texts:
    """The texts that a participant joined under, which they keep whatever is edited later."""
    participant, records = await _participant(id, app, token), app.studies.records
    study = await records.study(participant.study)
    seen = await records.as_of(study, participant.study_version) or study  # A draft's preview.
    return Texts(version=seen.version, name=seen.spec.name, instructions=seen.spec.instructions)


@router.post("/sessions/{id}/presence", status_code=204)
async def report_presence(id: str, body: Presence, app: App, token: Token) -> None:
    """Says that the page was closed or hidden, or is back. A full study replaces who has left."""
    session = as_participant(await app.sessions.read(id, token, "take part"))
    await app.studies.absences.note_presence(session, body.present)


@router.post("/sessions/{id}/viewing")
async def report_viewing(id: str, body: Viewing, app: App, token: Token) -> views.View:
    """Says how long a target that is shown once was on screen, for the export."""
    session = await app.sessions.change(
        id, token, "take part", lambda s: rules.note_viewing(s, body.milliseconds)
    )
    return views.view(session, app.links)


@router.post("/sessions/{id}/rating")
async def rate_likeness(
    id: str, body: Rating, app: App, token: Token, previews: Previews
) -> views.View:
    session = await app.sessions.change(
        id, token, "take part", lambda s: rules.rate(s, body.likeness)
    )
    return await next_screen(app, session, previews)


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
    if given := ending_of(await app.studies.records.study(participant.study), participant):
        return given
    raise ConflictError("this participant hasn't finished")


async def _screen(study: Study, entrant: Entrant, body: Arrival, app: App) -> None:
    """Only newcomers are screened, so no edit and no expired token locks anybody out."""
    if study.spec.secure_link:
        link = SignedLink(entrant, body.submission, body.prolific_token)
        await app.studies.secure_links.require(app.store, study, link, app.links.base)
    await app.studies.enrolment.require_new(study, entrant)


def _turned_away(study: Study, entrant: Entrant, error: TurnedAwayError) -> Response:
    given = ending(study, "turned_away", bool(entrant.platform_id))
    return problem(409, str(error), reason=error.reason, ending=given)


async def _participant(id: str, app: App, token: str | None) -> ParticipantRecord:
    if (participant := await app.studies.records.participant(id)) is None:
        raise NotFoundError("this session is in no study, or was erased")
    require_token(token, participant.token_hash)
    await app.limits.call(id, in_study=True)
    return participant
