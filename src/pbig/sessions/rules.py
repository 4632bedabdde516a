"""What each request adds to a session's log.

Each rule returns the event to append, or None if the request has already taken effect.
"""

from collections.abc import Callable, Mapping, Sequence

from pbig.errors import ConflictError, InvalidInputError, NotFoundError
from pbig.search.questions import Choice, answered_question
from pbig.search.registry import find_strategy
from pbig.search.space import Latents
from pbig.sessions import events
from pbig.sessions.state import Picture, Session

Rule = Callable[[Session], events.Event | None]


def answer(
    session: Session,
    query_id: str,
    choice: Choice,
    milliseconds: int | None = None,
    part: str | None = None,
) -> events.Answered | None:
    if query_id not in session.queries:
        raise NotFoundError(f"unknown query {query_id!r}")
    asked, given = session.queries[query_id]
    question = answered_question(asked, part, session.created.parts)
    question.answer(choice, asked.pictures(session.created.choices))
    if given:
        if (given.question, given.choice) == (question, choice):
            return None
        raise ConflictError("this query already has a different answer")
    _require_open(session)
    if query_id != session.open_query:
        raise ConflictError("this query was replaced by an undo or another change")
    return events.Answered(query_id=query_id, choice=choice, part=part, milliseconds=milliseconds)


def undo(session: Session, revision: int, answers: int | None) -> events.Undone | None:
    done = _event_after(session, revision)
    if isinstance(done, events.Undone) and done.answers == answers:
        return None
    require_current(session, revision)
    if answers is not None:
        _require_fewer(session, answers)
    if not session.can_undo:
        raise ConflictError("there is nothing to undo")
    return events.Undone(query_id=events.new_query_id(), answers=answers, restores_best=True)


def rewind(session: Session, revision: int, answers: int) -> events.Rewound | None:
    done = _event_after(session, revision)
    if isinstance(done, events.Rewound) and done.answers == answers:
        return None
    require_current(session, revision)
    _require_fewer(session, answers)
    return events.Rewound(query_id=events.new_query_id(), answers=answers)


def refinable(session: Session, revision: int) -> None:
    if "refinements" not in find_strategy(session.created.strategy).abilities:
        raise InvalidInputError(f"the {session.created.strategy} strategy offers no refinements")
    if not (session.offered and session.offer == revision):
        require_current(session, revision)
    session.flow.require_adjustable(session)


def offer(session: Session, revision: int, offered: events.Offered) -> events.Offered | None:
    refinable(session, revision)
    return None if session.offered else offered


def adjust(
    session: Session, revision: int, picture: int, sliders: Sequence[float], best: bool = True
) -> events.Adjusted | None:
    """The picture is preferred to the others on offer, and to sliding twice as far."""
    then = session.as_of(revision)
    if (offered := then.offered) is None:
        require_current(session, revision)
        raise ConflictError("ask for the estimate's refinements first")
    chosen = offered.slid(picture, sliders, then.space)
    beyond = offered.slid(picture, [2 * position for position in sliders], then.space)
    latents = {latent.tobytes(): latent for latent in (chosen, beyond, *offered.latents)}
    done = _event_after(session, revision)
    if (
        isinstance(done, events.Adjusted)
        and done.best == best
        and (done.latents[0] == chosen).all()
    ):
        return None
    require_current(session, revision)
    session.flow.require_adjustable(session)
    return events.Adjusted(latents=list(latents.values()), best=best) if len(latents) > 1 else None


def correct(
    session: Session, revision: int, condition: Mapping[str, str | None]
) -> events.Corrected | None:
    fixed = session.space.given(condition).condition
    done = _event_after(session, revision)
    if isinstance(done, events.Corrected) and done.condition == fixed:
        return None
    require_current(session, revision)
    return None if fixed == session.space.condition else events.Corrected(condition=fixed)


def mark_best(
    session: Session, revision: int, choice: int | None, answers: int | None
) -> events.BestMarked | None:
    """Marks an image of the open query, or the estimate after `answers`, or the current one."""
    done = _event_after(session, revision)
    if isinstance(done, events.BestMarked):
        asked = _markable(session.as_of(revision), choice, answers)
        if asked == (done.event, done.slot):
            return None
    require_current(session, revision)
    picture = _markable(session, choice, answers)
    return None if picture == session.best else events.BestMarked(**picture._asdict())


def clear_best(session: Session, revision: int) -> events.BestCleared | None:
    if isinstance(_event_after(session, revision), events.BestCleared):
        return None
    require_current(session, revision)
    return events.BestCleared() if session.best else None


def restart(session: Session, revision: int, start: Latents) -> events.Restarted | None:
    if isinstance(_event_after(session, revision), events.Restarted):
        return None
    require_current(session, revision)
    if not session.can_restart:
        raise ConflictError("a starting picture must come before the first answer about pictures")
    return events.Restarted(start=start)


def _markable(session: Session, choice: int | None, answers: int | None) -> Picture:
    if choice is not None and answers is not None:
        raise InvalidInputError("give choice or answers, not both")
    if choice is not None:
        if (question := session.frame.shown.question).asked_attribute:
            raise InvalidInputError("choice: this query's pictures are only samples of its values")
        question.answer(choice, session.created.choices)
        return session.frame.query[choice]
    for frame in reversed(session.frames):
        if answers in (None, frame.answers):
            return frame.estimate
    raise InvalidInputError(f"answers must be from 0 to {session.frame.answers}")


def _require_fewer(session: Session, answers: int) -> None:
    if answers >= session.frame.answers:
        raise InvalidInputError(f"answers must be less than the {session.frame.answers} so far")


def _event_after(session: Session, revision: int) -> events.Event | None:
    return session.log[revision] if revision < session.revision else None


def _require_open(session: Session) -> None:
    if session.finished:
        raise ConflictError("this session is finished")
    if not session.takes_answers:
        raise ConflictError("this session takes no answers at this stage")


def require_current(session: Session, revision: int) -> None:
    _require_open(session)
    if revision != session.revision:
        raise ConflictError(f"the session is at revision {session.revision}, not {revision}")
