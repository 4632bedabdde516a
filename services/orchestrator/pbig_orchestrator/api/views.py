"""A session as clients see it."""

from base64 import b64encode
from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, Field

from pbig.schema import Language
from pbig.search.parts import Part
from pbig.search.prompts import read_prompt
from pbig.search.questions import Question
from pbig.search.space import READABLE, Attribute
from pbig.search.strategy import Progress
from pbig.sessions.state import Frame, Picture, Session
from pbig.studies.events import ShownStage
from pbig.studies.session import ParticipantSession
from pbig_orchestrator.catalogues import english
from pbig_orchestrator.links import Links

_FILMSTRIP_LENGTH = 16


class Image(BaseModel):
    image: str = Field(description="A URL that needs no header")


class Estimate(Image):
    answers: int = Field(description="How many answers it rests on")


class BestImage(Image):
    is_estimate: bool = Field(description="Whether the current estimate is the same picture")


class Query(BaseModel):
    id: str
    question: Question
    part: Part | None = Field(description="The part to compare, or null for the whole picture")
    attribute: Attribute | None = Field(
        description="The attribute to ask about in words. There is then an image for each value."
    )
    images: list[str]
    instruction: str | None = Field(None, description="In a study, show this as the question")
    instruction_key: str | None = Field(None, description="Its key in the pages' catalogues")


class Estimates(BaseModel):
    estimates: list[Estimate] = Field(description="One for each number of answers, from 0")


class Refinements(BaseModel):
    images: list[str] = Field(
        description="The estimate, then its alternatives. Add `&slider=X` for each slider in turn."
    )
    sliders: int = Field(description="How many there are. Each runs from -1 to 1.")


class Wording(BaseModel):
    """A mode's words for the page."""

    round: str = Field(description="As in: Question 3 of 40")
    question: str | None = Field(description="Replaces the page's usual one")
    estimate: str = Field(description="The estimate's caption")
    target: str = Field(description="What a result is rated against")


class StudyView(BaseModel):
    """Where a participant is in their study."""

    id: str
    mode: str
    stage: ShownStage
    seconds: float | None = Field(description="Until `viewing` or `waiting` is over")
    viewing_seconds: float = Field(description="How long a target that is shown once stays")
    viewed_seconds: float | None = Field(description="How much of that has been reported as seen")
    budget: int = Field(description="The answers that this round takes")
    aids: list[str]
    can_stop: bool
    can_upload: bool = Field(description="Whether they may now give a picture to start from")
    preview: bool
    abandon_minutes: float = Field(description="How long they keep their place while away")
    wording: Wording = Field(description="In English")
    wording_keys: Wording = Field(description="The same words' keys in the pages' catalogues")


class View(BaseModel):
    id: str
    revision: int = Field(description="Undo, best, condition and finish must name it")
    status: Literal["active", "finished"]
    model: str
    strategy: str
    attributes: tuple[Attribute, ...]
    condition: dict[str, str] = Field(description="The attributes that are fixed")
    prompt: str | None = Field(description="What a text-to-image model draws from")
    parts: tuple[Part, ...] = Field(description="Those that a query or an answer may be about")
    interview: bool = Field(description="Whether a query may ask about an attribute in words")
    answers: int
    can_undo: bool
    query: Query | None = Field(description="Null while the session takes no answers")
    estimate: Estimate | None = Field(description="Null only where a study hides it")
    filmstrip: list[Estimate] = Field(description="Up to 16 earlier estimates, oldest first")
    progress: Progress | None = Field(description="Null with a strategy that can't tell")
    refinements: Refinements | None = Field(description="Null until they are asked for")
    best: BestImage | None
    target: Image | None = Field(description="The picture to find, in practice mode")
    result: Image | None = Field(description="The picture that was kept at the finish")
    return_url: str | None = Field(description="Where the page leads after the finish")
    language: Language | None = Field(description="The one that it was started in, if any")
    study: StudyView | None
    previews: dict[str, str] = Field(
        {}, description="With `Prefer: previews`: JPEGs as data URLs, by their pictures' own URLs"
    )


class Export(BaseModel):
    format: Literal[1] = 1
    id: str
    model: str
    model_version: str
    answers: int
    latent: list[float] = Field(description="The result, or until the finish the estimate")
    events: list[dict[str, Any]] = Field(description="The whole log, undone answers included")


def view(session: Session, links: Links, previews: Mapping[Picture, bytes] = {}) -> View:
    def url(picture: Picture) -> str:
        return links.image(session.id, picture)

    def image(picture: Picture | None) -> Image | None:
        return Image(image=url(picture)) if picture else None

    query = refinements = best = None
    if session.offer and (offered := session.offered):
        images = [url(Picture(session.offer, slot)) for slot in range(len(offered.latents))]
        refinements = Refinements(images=images, sliders=len(offered.sliders))
    display = session.flow.display(session)
    if session.open_query and session.takes_answers:
        query = Query(
            id=session.open_query,
            question=session.frame.shown.question,
            part=session.frame.shown.question.asked_part,
            attribute=session.frame.shown.question.asked_attribute,
            images=[url(picture) for picture in session.frame.query],
            instruction=display.instruction and english(display.instruction),
            instruction_key=display.instruction,
        )
    if session.best:
        same = np.array_equal(session.latent(session.best), session.latent(session.frame.estimate))
        best = BestImage(image=url(session.best), is_estimate=same)
    earlier = filmstrip(session) if display.history else []
    return View(
        id=session.id,
        revision=session.revision,
        status=session.status,
        model=session.created.model,
        strategy=session.created.strategy,
        attributes=session.space.attributes,
        condition=session.space.condition,
        prompt=read_prompt(session.space.code) if session.space.prompted else None,
        parts=session.created.parts,
        interview=session.created.interviewer is not None,
        answers=len(session.history),
        can_undo=session.can_undo,
        query=query,
        estimate=estimate_of(session, session.frame, links) if display.estimate else None,
        progress=session.frame.shown.progress if display.progress else None,
        refinements=refinements,
        filmstrip=[estimate_of(session, frame, links) for frame in earlier],
        best=best,
        target=image(display.target),
        result=image(session.result if display.history else None),
        return_url=session.created.return_url,
        language=session.created.language,
        study=_study_view(session) if isinstance(session, ParticipantSession) else None,
        previews={url(picture): _data_url(jpeg) for picture, jpeg in previews.items()},
    )


def _data_url(jpeg: bytes) -> str:
    return f"data:image/jpeg;base64,{b64encode(jpeg).decode()}"


def _study_view(session: ParticipantSession) -> StudyView:
    assignment, flow = session.assignment, session.flow
    stage, seconds = flow.stage(session)
    return StudyView(
        id=assignment.study,
        mode=assignment.mode,
        stage=stage,
        seconds=seconds,
        viewing_seconds=assignment.viewing_seconds,
        viewed_seconds=session.viewed_seconds,
        budget=assignment.practice if stage == "practice" else assignment.answers,
        aids=assignment.aids,
        can_stop=flow.can_stop(session),
        can_upload=session.allows("upload") and session.takes_answers and session.can_restart,
        preview=assignment.place is None,
        abandon_minutes=assignment.abandon_minutes,
        wording=_english_wording(session),
        wording_keys=Wording(**flow.wording(session)._asdict()),
    )


def _english_wording(session: ParticipantSession) -> Wording:
    keys = session.flow.wording(session)
    target = english(keys.target)
    question = keys.question and english(keys.question, goal=target)
    if question and (part := session.frame.shown.question.asked_part):
        question = f"{english('question.part', part=part.name)} {question}"
    if question and (attribute := session.frame.shown.question.asked_attribute):
        question = english("question.attribute", attribute=attribute.name)
    return Wording(
        round=english(keys.round), question=question, estimate=english(keys.estimate), target=target
    )


def estimates(session: Session, links: Links) -> Estimates:
    latest = {frame.answers: frame for frame in session.frames}
    return Estimates(estimates=[estimate_of(session, frame, links) for frame in latest.values()])


def estimate_of(session: Session, frame: Frame, links: Links) -> Estimate:
    return Estimate(image=links.image(session.id, frame.estimate), answers=frame.answers)


def filmstrip(session: Session) -> list[Frame]:
    """Evenly spaced. The spacing only ever doubles, so a page has most of them already."""
    stride = 1
    while session.frame.answers > stride * _FILMSTRIP_LENGTH:
        stride *= 2
    latest = {frame.answers: frame for frame in session.frames}
    return [latest[answers] for answers in range(0, session.frame.answers, stride)]


def export(session: Session) -> Export:
    words = {id(answer.event): answer.words for answer in session.answers}
    return Export(
        id=session.id,
        model=session.created.model,
        model_version=session.created.model_version,
        answers=len(session.history),
        latent=session.latent(session.result or session.frame.estimate).tolist(),
        events=[
            event.model_dump(
                mode="json", exclude={"token_hash", "owner", "app", "key"}, context=READABLE
            )
            | words.get(id(event), {})
            for event in session.log
        ],
    )
