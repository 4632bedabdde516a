"""What each request adds to a session's log.

Each rule returns the event to append, or None if the request has already taken effect.
"""

import secrets
from collections.abc import Mapping, Sequence
from typing import Literal

from pbig.errors import InvalidInputError, NotFoundError
from pbig.search.history import Choice
from pbig.search.space import Latents
from pbig_orchestrator.errors import ConflictError, ForbiddenError
from pbig_orchestrator.sessions import events
from pbig_orchestrator.sessions.state import TARGET, Picture, Session


def new_query_id() -> str:
    """It starts with a letter, or a spreadsheet would take some for numbers."""
    return f"q{secrets.token_hex(6)}"


def answer(
    session: Session, query_id: str, choice: Choice, milliseconds: int | None = None
) -> events.Answered | None:
    if query_id not in session.queries:
        raise NotFoundError(f"unknown query {query_id!r}")
    _check_index(session, choice)
    if session.queries[query_id] == choice:
        return None
    if session.queries[query_id] is not None:
        raise ConflictError("this query already has a different answer", session)
    _check_searching(session)
    if query_id != session.open_query:
        raise ConflictError("this query was replaced by an undo or another change", session)
    return events.Answered(query_id=query_id, choice=choice, milliseconds=milliseconds)


def undo(session: Session, revision: int, answers: int | None) -> events.Undone | None:
    done = _event_after(session, revision)
    if isinstance(done, events.Undone) and done.answers == answers:
        return None
    _check_current(session, revision)
    if answers is not None and answers >= session.frame.answers:
        raise InvalidInputError(f"answers must be less than the {session.frame.answers} so far")
    if not session.can_undo:
        raise ConflictError("there is nothing to undo", session)
    return events.Undone(query_id=new_query_id(), answers=answers)


def refinable(session: Session, revision: int) -> None:
    if session.frame.shown.progress is None:
        raise InvalidInputError(f"the {session.created.strategy} strategy offers no refinements")
    if not (session.offered and session.offer == revision):
        _check_current(session, revision)
    _check_not_tested(session)


def offer(session: Session, revision: int, offered: events.Offered) -> events.Offered | None:
    refinable(session, revision)
    return None if session.offered else offered


def adjust(
    session: Session, revision: int, picture: int, sliders: Sequence[float]
) -> events.Adjusted | None:
    """The picture is preferred to the others on offer, and to sliding twice as far."""
    then = _as_of(session, revision)
    if (offered := then.offered) is None:
        _check_current(session, revision)
        raise ConflictError("ask for the estimate's refinements first", session)
    chosen = offered.slid(picture, sliders, then.space)
    beyond = offered.slid(picture, [2 * position for position in sliders], then.space)
    latents = {latent.tobytes(): latent for latent in (chosen, beyond, *offered.latents)}
    done = _event_after(session, revision)
    if isinstance(done, events.Adjusted) and (done.latents[0] == chosen).all():
        return None
    _check_current(session, revision)
    _check_not_tested(session)
    return events.Adjusted(latents=list(latents.values())) if len(latents) > 1 else None


def correct(
    session: Session, revision: int, condition: Mapping[str, str | None]
) -> events.Corrected | None:
    fixed = session.space.given(condition).condition
    done = _event_after(session, revision)
    if isinstance(done, events.Corrected) and done.condition == fixed:
        return None
    _check_current(session, revision)
    return None if fixed == session.space.condition else events.Corrected(condition=fixed)


def mark_best(
    session: Session, revision: int, choice: int | None, answers: int | None
) -> events.BestMarked | None:
    """Marks an image of the open query, or the estimate after `answers`, or the current one."""
    done = _event_after(session, revision)
    if isinstance(done, events.BestMarked):
        asked = _markable(_as_of(session, revision), choice, answers)
        if asked == (done.event, done.slot):
            return None
    _check_current(session, revision)
    picture = _markable(session, choice, answers)
    return None if picture == session.best else events.BestMarked(**picture._asdict())


def finish(
    session: Session, revision: int, keep: Literal["estimate", "best"] | None
) -> events.Finished | events.Moved | None:
    """Keeps the picture that was asked for. By default that is the best, if one was marked."""
    if session.terms:
        return _stop_early(session, revision)
    if keep == "best" and session.best is None:
        raise InvalidInputError("keep: no picture has been marked as best")
    picture = session.best if session.best and keep != "estimate" else session.frame.estimate
    if session.result == picture:
        return None
    _check_current(session, revision)
    return events.Finished(**picture._asdict())


def restart(session: Session, revision: int, start: Latents) -> events.Restarted | None:
    if isinstance(_event_after(session, revision), events.Restarted):
        return None
    _check_current(session, revision)
    if session.history:
        raise ConflictError("a starting picture must come before the first answer", session)
    return events.Restarted(start=start)


def rate(session: Session, likeness: int) -> events.Rated | None:
    if session.likeness == likeness:
        return None
    if session.stage != "rating" or session.finished or session.lapsed or session.likeness:
        raise ConflictError("this session isn't waiting for a rating", session)
    return events.Rated(likeness=likeness)


def begin_viewing(session: Session) -> events.Moved | None:
    """The time runs from when the target is first sent, so an outage before that costs none."""
    if session.target != TARGET:
        raise ForbiddenError("the time for looking at the target is over")
    return events.Moved(stage="viewing") if session.stage == "ready" else None


def note_viewing(session: Session, milliseconds: int) -> events.Viewed | None:
    """The longest time that is reported counts."""
    terms = session.terms
    if not terms or terms.mode != "semi-viewed" or session.stage in ("practice", "ready"):
        raise ForbiddenError("this session has been sent no target to view once")
    milliseconds = min(milliseconds, round(1000 * terms.viewing_seconds))
    known = session.viewed_seconds
    if session.finished or (known is not None and milliseconds / 1000 <= known):
        return None
    return events.Viewed(milliseconds=milliseconds)


def check_room(session: Session, event: events.Event, most: int) -> None:
    """A log that is full still takes what ends it, and a participant's remaining answers."""
    ending = isinstance(event, events.Finished | events.Moved | events.Rated)
    owed = session.terms and isinstance(event, events.Answered)
    if session.revision >= most and not (ending or owed):
        rest = "only answers" if session.terms else "no more: finish it, or start another"
        raise ForbiddenError(f"this session is at its limit of {most:,} events, and takes {rest}")


def _stop_early(session: Session, revision: int) -> events.Moved | None:
    if session.finished or session.stage == "rating":
        return None
    if not session.can_stop:
        raise ForbiddenError("this study ends after its last answer")
    _check_current(session, revision)
    return events.Moved(stage="rating")


def _markable(session: Session, choice: int | None, answers: int | None) -> Picture:
    if choice is not None and answers is not None:
        raise InvalidInputError("give choice or answers, not both")
    if choice is not None:
        _check_index(session, choice)
        return session.frame.query[choice]
    for frame in reversed(session.frames):
        if answers in (None, frame.answers):
            return frame.estimate
    raise InvalidInputError(f"answers must be from 0 to {session.frame.answers}")


def _as_of(session: Session, revision: int) -> Session:
    return Session(session.id, session.created, session.log[1:revision])


def _event_after(session: Session, revision: int) -> events.Event | None:
    return session.log[revision] if revision < session.revision else None


def _check_index(session: Session, choice: Choice) -> None:
    if isinstance(choice, int) and not 0 <= choice < session.created.choices:
        raise InvalidInputError(
            f"choice {choice} is out of range: the images are 0 to {session.created.choices - 1}"
        )


def _check_not_tested(session: Session) -> None:
    """An adjustment counts as an answer, and so would take a check's place."""
    if session.frame.shown.check:
        raise ForbiddenError("answer this question first, and then fine-tune")


def _check_searching(session: Session) -> None:
    if session.finished:
        raise ConflictError("this session is finished", session)
    if not session.searching:
        raise ConflictError("this session takes no answers at this stage of its study", session)


def _check_current(session: Session, revision: int) -> None:
    _check_searching(session)
    if revision != session.revision:
        raise ConflictError(
            f"the session is at revision {session.revision}, not {revision}", session
        )
