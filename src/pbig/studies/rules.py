"""What a participant's own requests add to the log. A plain session refuses them."""

from pbig.errors import ConflictError, ForbiddenError
from pbig.sessions import events
from pbig.sessions.state import Session
from pbig.studies.events import Rated
from pbig.studies.session import ParticipantSession


def rate(session: Session, likeness: int) -> Rated | None:
    if isinstance(session, ParticipantSession):
        if session.likeness == likeness:
            return None
        if session.stage == "rating" and not (
            session.finished or session.lapsed or session.likeness
        ):
            return Rated(likeness=likeness)
    raise ConflictError("this session isn't waiting for a rating")


def note_viewing(session: Session, milliseconds: int) -> events.Event | None:
    if not isinstance(session, ParticipantSession):
        raise ForbiddenError("this session is in no study")
    return session.flow.note_viewing(session, milliseconds)
