"""The session calls."""

from functools import partial
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Response
from pydantic import BaseModel, ConfigDict, Field, HttpUrl, ValidationError, WrapValidator
from pydantic_core import PydanticCustomError

from pbig.errors import InvalidInputError
from pbig.schema import Language
from pbig.search.questions import CHOICES, Choice
from pbig.search.registry import DEFAULT_STRATEGY
from pbig.search.space import SHORTEST, rounded
from pbig.sessions import rules
from pbig.sessions.events import Owner
from pbig.sessions.rules import Rule
from pbig.sessions.state import Action, Session
from pbig_orchestrator.api import views
from pbig_orchestrator.api.dependencies import App, Previews, Token, starter
from pbig_orchestrator.api.images import Position
from pbig_orchestrator.api.views import Estimates, Export, View
from pbig_orchestrator.errors import UnreadableError
from pbig_orchestrator.keys import is_key

router = APIRouter(prefix="/v1/sessions", tags=["sessions"])

_Name = Annotated[str, Field(max_length=128)]
_Count = Annotated[int, Field(ge=0, le=2**53)]
_Condition = Annotated[
    dict[_Name, _Name | None],
    Field(description="Attribute name to value. One that is null or absent stays open."),
]


def _one_choice_error(value: object, validate: Any) -> Any:
    try:
        return validate(value)
    except ValidationError:
        raise PydanticCustomError(
            "choice", "Input should be an image's index from 0, 'equal', 'neither' or 'unsure'"
        ) from None


class _Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class NewSession(_Body):
    model: _Name
    strategy: _Name = DEFAULT_STRATEGY
    choices: int = Field(2, ge=CHOICES[0], le=CHOICES[-1])
    condition: dict[_Name, str | list[float] | None] | None = Field(
        None,
        description="Attributes by name, and the model's `text`, `vector`, or `image` in base64",
    )
    parts: bool = Field(
        False, description="Let queries and answers be about a part of the pictures"
    )
    interview: bool = Field(False, description="Let the first queries ask about attributes")
    seed: _Count | None = Field(None, description="The same seed and answers give the same images")
    practice: bool = Field(False, description="Show a generated target to find")
    start: list[float] | None = Field(None, description="A latent that is like the target")
    user_id: str | None = Field(
        None, min_length=1, max_length=256, description="Your own id for the person. Needs a key."
    )
    return_url: HttpUrl | None = Field(None, strict=False, description="Must be an allowed one")
    language: Language | None = Field(None, description="By default the app's, or the browser's")


class StartedSession(View):
    token: str = Field(description="Opens this session. It is sent only here.")
    link: str = Field(description="Opens the page on this session")


class Answer(_Body):
    query_id: _Name
    choice: Annotated[Choice, WrapValidator(_one_choice_error)]
    part: _Name | None = Field(
        None, description="The choice is about this part, whatever was asked"
    )
    milliseconds: _Count | None = Field(None, description="Since the pictures appeared")


class AtRevision(_Body):
    revision: _Count


class Undo(AtRevision):
    answers: _Count | None = Field(None, description="Go back until only so many are left")


class Rewind(AtRevision):
    answers: _Count = Field(description="How many to keep")


class Adjustment(AtRevision):
    picture: _Count = Field(0, description="An index into the refinements' images")
    sliders: list[Position] = Field([], max_length=8)
    best: bool = Field(True, description="False leaves the best as it is")


class Best(AtRevision):
    choice: _Count | None = Field(None, description="Mark this image of the open query")
    answers: _Count | None = Field(None, description="Mark the estimate after this many answers")
    clear: bool = Field(False, description="Leave no picture marked")


class Correction(AtRevision):
    condition: _Condition


class Finish(AtRevision):
    keep: Literal["estimate", "best"] | None = Field(
        None, description="By default the best if one was marked, and otherwise the estimate"
    )


async def _change(app: App, id: str, token: str | None, action: Action, rule: Rule) -> View:
    return views.view(await app.sessions.change(id, token, action, rule), app.links)


async def next_screen(app: App, session: Session, previews: bool) -> View:
    """The view after a change that can open a query, whose pictures are then got ready."""
    return views.view(session, app.links, await app.screens.prepare(session, previews))


@router.post("", status_code=201, dependencies=[Depends(starter)])
async def start_session(
    body: NewSession, app: App, secret: Token, previews: Previews, response: Response
) -> StartedSession:
    owner = None
    if body.user_id is not None:
        owner = Owner(app=await app.access.require_app(secret), user_id=body.user_id)
    return_url = body.return_url and app.access.check_return_url(body.return_url)
    model = await app.generator.model(body.model)
    space, start = await app.generator.conditioned(model, body.condition or {}), None
    if body.start is not None:
        start = model.space.read(body.start, "start")
        if not rounded(start)[0, : model.space.noise_dim].any():
            raise InvalidInputError("start must not be all zeros")
        start = space.project(start, SHORTEST)[0]
    key = await app.access.keys.find(secret)
    await app.access.keys.require_quota(key)
    session, token = await app.sessions.begin(
        model,
        space,
        start=start,
        strategy=body.strategy,
        choices=body.choices,
        parts=body.parts,
        interview=body.interview,
        seed=body.seed,
        practice=body.practice,
        owner=owner,
        return_url=return_url or None,
        app=await app.access.app_of(secret),
        key=key.id if key else None,
        language=body.language,
    )
    # Its id is random, so this declines only as a retry of a commit that went through.
    await app.access.keys.spend(key, partial(app.repository.create, session))
    response.headers["Location"] = f"{app.links.base}{router.prefix}/{session.id}"
    link = app.links.page(session.id, token)
    return StartedSession(**dict(await next_screen(app, session, previews)), token=token, link=link)


@router.get("/{id}")
async def get_session(id: str, app: App, token: Token) -> View:
    """The key of the app that started it may read it too, as it may its estimates and export."""
    if is_key(token):
        return views.view(await app.sessions.read_for_app(id, token), app.links)
    return await _change(app, id, token, "take part", lambda _: None)


@router.post("/{id}/answers")
async def answer(id: str, body: Answer, app: App, token: Token, previews: Previews) -> View:
    """The answer is stored before the reply. Sending it again changes nothing."""
    session = await app.sessions.change(
        id, token, "take part", lambda s: rules.answer(s, **dict(body))
    )
    return await next_screen(app, session, previews)


@router.post("/{id}/undo")
async def undo(id: str, body: Undo, app: App, token: Token, previews: Previews) -> View:
    """Takes back the last answer, change of attributes or rewind. With `answers`, several."""
    session = await app.sessions.change(
        id, token, "undo", lambda s: rules.undo(s, body.revision, body.answers)
    )
    return await next_screen(app, session, previews)


@router.post("/{id}/rewind")
async def rewind(id: str, body: Rewind, app: App, token: Token, previews: Previews) -> View:
    """Goes back to an earlier estimate, and keeps the fixed attributes. Undo takes it back."""
    session = await app.sessions.change(
        id, token, "own", lambda s: rules.rewind(s, body.revision, body.answers)
    )
    return await next_screen(app, session, previews)


@router.get("/{id}/estimates")
async def list_estimates(id: str, app: App, token: Token) -> Estimates:
    return views.estimates(await app.sessions.look(id, token, "estimate"), app.links)


@router.post("/{id}/refinements")
async def offer_refinements(id: str, body: AtRevision, app: App, token: Token) -> View:
    """Adds alternatives to the current estimate, and sliders, to the view."""
    return views.view(await app.sessions.offer_refinements(id, token, body.revision), app.links)


@router.post("/{id}/adjust")
async def adjust(id: str, body: Adjustment, app: App, token: Token, previews: Previews) -> View:
    """Makes a refined picture the estimate, and by default the best. It counts as one answer."""
    session = await app.sessions.change(
        id,
        token,
        "sliders",
        lambda s: rules.adjust(s, body.revision, body.picture, body.sliders, body.best),
    )
    return await next_screen(app, session, previews)


@router.post("/{id}/best")
async def mark_best(id: str, body: Best, app: App, token: Token) -> View:
    """Marks a picture as the best so far: by default the current estimate."""
    if body.clear:
        if body.choice is not None or body.answers is not None:
            raise InvalidInputError("clear takes neither choice nor answers")
        return await _change(app, id, token, "own", lambda s: rules.clear_best(s, body.revision))
    return await _change(
        app,
        id,
        token,
        "own",
        lambda s: rules.mark_best(s, body.revision, body.choice, body.answers),
    )


@router.post("/{id}/condition")
async def correct_attributes(
    id: str, body: Correction, app: App, token: Token, previews: Previews
) -> View:
    """Replaces the fixed attributes, and keeps the answers."""
    session = await app.sessions.change(
        id, token, "own", lambda s: rules.correct(s, body.revision, body.condition)
    )
    return await next_screen(app, session, previews)


@router.post("/{id}/finish")
async def finish(id: str, body: Finish, app: App, token: Token, previews: Previews) -> View:
    session = await app.sessions.change(
        id, token, "take part", lambda s: s.flow.finish(s, body.revision, body.keep)
    )
    return await next_screen(app, session, previews)


@router.get("/{id}/export")
async def export_session(id: str, app: App, token: Token) -> Export:
    return views.export(await app.sessions.look(id, token, "own"))


@router.delete("/{id}", status_code=204)
async def delete_session(id: str, app: App, token: Token) -> None:
    """Deletes a session, given the session's token, its app's key or the admin key.

    For a participant, this is withdrawing.
    """
    owner, started_by = None, None
    try:
        if app.access.is_operator(token):
            created = (await app.repository.load(id)).created
        else:
            created = (await app.sessions.look(id, token, "take part")).created
        owner, started_by = created.owner, created.app
    except UnreadableError:  # An app gets this only for one of its own.
        if is_key(token):
            started_by = await app.access.require_app(token)
        elif not app.access.is_operator(token):
            raise
    if await app.studies.records.participant(id):
        await app.studies.departures.withdraw(id)
    else:
        await app.repository.erase(id, owner, app=started_by)
