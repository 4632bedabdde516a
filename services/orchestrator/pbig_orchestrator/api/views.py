"""A session as clients see it."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from pbig.models.manifest import Attribute
from pbig_orchestrator.api.images import image_url
from pbig_orchestrator.sessions import events
from pbig_orchestrator.sessions.state import Frame, Picture, Session
from pbig_orchestrator.tokens import Signer

_FILMSTRIP_LENGTH = 16


class Image(BaseModel):
    image: str = Field(description="A URL that needs no header")


class Estimate(Image):
    answers: int = Field(description="How many answers it rests on")


class Query(BaseModel):
    id: str
    images: list[str]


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
    best: Image | None
    target: Image | None = Field(description="The picture to find, in practice mode")
    result: Image | None = Field(description="The picture that was kept at the finish")


class Export(BaseModel):
    format: Literal[1] = 1
    id: str
    model: str
    model_version: str
    answers: int
    latent: list[float] = Field(description="The result, or until the finish the estimate")
    events: list[dict[str, Any]] = Field(description="The whole log, undone answers included")


def view(session: Session, signer: Signer) -> View:
    def url(picture: Picture) -> str:
        return image_url(signer, session.id, picture)

    def image(picture: Picture | None) -> Image | None:
        return Image(image=url(picture)) if picture else None

    def estimate(frame: Frame) -> Estimate:
        return Estimate(image=url(frame.estimate), answers=frame.answers)

    query = None
    if session.open_query:
        query = Query(id=session.open_query, images=[url(p) for p in session.frame.query])
    return View(
        id=session.id,
        revision=session.revision,
        status="finished" if session.finished else "active",
        model=session.created.model,
        strategy=session.created.strategy,
        attributes=session.space.attributes,
        condition=session.space.condition,
        answers=len(session.history),
        can_undo=session.can_undo,
        query=query,
        estimate=estimate(session.frame),
        filmstrip=[estimate(frame) for frame in _filmstrip(session)],
        best=image(session.best),
        target=image(Picture(0, 0) if session.created.pictures else None),
        result=image(session.result),
    )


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
            event.model_dump(mode="json", exclude={"token_hash"}, context=events.READABLE)
            for event in session.log
        ],
    )
