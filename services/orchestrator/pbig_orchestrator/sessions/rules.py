"""What each request adds to a session's log.

Each rule returns the event to append, or None if the request has already taken effect.
"""

import secrets
from collections.abc import Mapping
from typing import Literal

from pbig.errors import InvalidInputError, NotFoundError
from pbig.search.history import Choice
from pbig_orchestrator.errors import ConflictError
from pbig_orchestrator.sessions import events
from pbig_orchestrator.sessions.state import Picture, Session


def new_query_id() -> str:
    return secrets.token_hex(6)


def answer(session: Session, query_id: str, choice: Choice) -> events.Answered | None:
    if query_id not in session.queries:
        raise NotFoundError(f"unknown query {query_id!r}")
    _check_index(session, choice)
    if session.queries[query_id] == choice:
        return None
    if session.queries[query_id] is not None:
        raise ConflictError("this query already has a different answer", session)
    _check_unfinished(session)
    if query_id != session.open_query:
        raise ConflictError("this query was replaced by an undo or a change of attributes", session)
    return events.Answered(query_id=query_id, choice=choice)


def undo(session: Session, revision: int) -> events.Undone | None:
    if isinstance(_event_after(session, revision), events.Undone):
        return None
    _check_current(session, revision)
    if not session.can_undo:
        raise ConflictError("there is nothing to undo", session)
    return events.Undone(query_id=new_query_id())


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
) -> events.Finished | None:
    """Keeps the picture that was asked for. By default that is the best, if one was marked."""
    if keep == "best" and session.best is None:
        raise InvalidInputError("keep: no picture has been marked as best")
    picture = session.best if session.best and keep != "estimate" else session.frame.estimate
    if session.result == picture:
        return None
    _check_current(session, revision)
    return events.Finished(**picture._asdict())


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


def _check_unfinished(session: Session) -> None:
    if session.finished:
        raise ConflictError("this session is finished", session)


def _check_current(session: Session, revision: int) -> None:
    _check_unfinished(session)
    if revision != session.revision:
        raise ConflictError(
            f"the session is at revision {session.revision}, not {revision}", session
        )
