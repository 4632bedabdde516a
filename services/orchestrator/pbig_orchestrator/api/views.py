"""A session as clients see it."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from pbig.models.manifest import Attribute
from pbig.search.history import Progress
from pbig_orchestrator.links import Links
from pbig_orchestrator.sessions import events
from pbig_orchestrator.sessions.state import Frame, Picture, Session

_FILMSTRIP_LENGTH = 16


class Image(BaseModel):
    image: str = Field(description="A URL that needs no header")


class Estimate(Image):
    answers: int = Field(description="How many answers it rests on")


class Query(BaseModel):
    id: str
    images: list[str]


class Estimates(BaseModel):
    estimates: list[Estimate] = Field(description="One for each number of answers, from 0")


class Refinements(BaseModel):
    images: list[str] = Field(
        description="The estimate, then its alternatives. Add `&slider=X` for each slider in turn."
    )
    sliders: int = Field(description="How many there are. Each runs from -1 to 1.")


class View(BaseModel):
    id: str
    revision: int = Field(description="Undo, best, condition and finish must name it")
    status: Literal["active", "finished"]
    model: str
    strategy: str
    attributes: tuple[Attribute, ...]
    condition: dict[str, str]
    answers: int
    can_undo: bool
    query: Query | None = Field(description="Null once the session is finished")
    estimate: Estimate
    filmstrip: list[Estimate] = Field(description="Up to 16 earlier estimates, oldest first")
    progress: Progress | None = Field(description="Null with the pbig strategy")
    refinements: Refinements | None = Field(description="Null until they are asked for")
    best: Image | None
    target: Image | None = Field(description="The picture to find, in practice mode")
    result: Image | None = Field(description="The picture that was kept at the finish")
    return_url: str | None = Field(description="Where the page leads after the finish")


class Export(BaseModel):
    format: Literal[1] = 1
    id: str
    model: str
    model_version: str
    answers: int
    latent: list[float] = Field(description="The result, or until the finish the estimate")
    events: list[dict[str, Any]] = Field(description="The whole log, undone answers included")


def view(session: Session, links: Links) -> View:
    def url(picture: Picture) -> str:
        return links.image(session.id, picture)

    def image(picture: Picture | None) -> Image | None:
        return Image(image=url(picture)) if picture else None

    query = refinements = None
    if session.offer and (offered := session.offered):
        images = [url(Picture(session.offer, slot)) for slot in range(len(offered.latents))]
        refinements = Refinements(images=images, sliders=len(offered.sliders))
    if session.open_query:
        query = Query(id=session.open_query, images=[url(p) for p in session.frame.query])
    return View(
        id=session.id,
        revision=session.revision,
        status=session.status,
        model=session.created.model,
        strategy=session.created.strategy,
        attributes=session.space.attributes,
        condition=session.space.condition,
        answers=len(session.history),
        can_undo=session.can_undo,
        query=query,
        estimate=_estimate(session, session.frame, links),
        progress=session.frame.shown.progress,
        refinements=refinements,
        filmstrip=[_estimate(session, frame, links) for frame in _filmstrip(session)],
        best=image(session.best),
        target=image(Picture(0, 0) if session.created.pictures else None),
        result=image(session.result),
        return_url=session.created.return_url,
    )


def estimates(session: Session, links: Links) -> Estimates:
    latest = {frame.answers: frame for frame in session.frames}
    return Estimates(estimates=[_estimate(session, frame, links) for frame in latest.values()])


def _estimate(session: Session, frame: Frame, links: Links) -> Estimate:
    return Estimate(image=links.image(session.id, frame.estimate), answers=frame.answers)


def _filmstrip(session: Session) -> list[Frame]:
    """Evenly spaced. The spacing only ever doubles, so a page has most of them already."""
    stride = 1
    while session.frame.answers > stride * _FILMSTRIP_LENGTH:
        stride *= 2
    latest = {frame.answers: frame for frame in session.frames}
    return [latest[answers] for answers in range(0, session.frame.answers, stride)]


def export(session: Session) -> Export:
    return Export(
        id=session.id,
        model=session.created.model,
        model_version=session.created.model_version,
        answers=len(session.history),
        latent=session.latent(session.result or session.frame.estimate).tolist(),
        events=[
            event.model_dump(mode="json", exclude={"token_hash", "owner"}, context=events.READABLE)
            for event in session.log
        ],
    )
