"""What a participant's session comes to, for the console and the export."""

from itertools import pairwise

import numpy as np
from pydantic import BaseModel, Field

from pbig.sessions import events
from pbig.sessions.state import GivenAnswer
from pbig.studies.quality import Quality, Reply, assess
from pbig.studies.scores import checkpoints
from pbig.studies.session import ParticipantSession, check_in, passed


class Summary(BaseModel):
    answers: int
    minutes: float
    likeness: int | None
    viewed_seconds: float | None = None
    quality: Quality
    seconds: dict[int, float] = Field(
        description="The median for an answer, by the number of answers"
    )
    line_ups: dict[str, tuple[int, int]] = Field(
        {}, description="Hits and tries, by the result's arm"
    )


def server_seconds(answer: GivenAnswer) -> float:
    """The time from storing the query to storing its answer, so it includes the network."""
    return (answer.event.at - answer.asked_at).total_seconds()


def seconds_of(answer: GivenAnswer) -> float:
    own = answer.event.milliseconds if isinstance(answer.event, events.Answered) else None
    return server_seconds(answer) if own is None else own / 1000


def quality_of(session: ParticipantSession) -> Quality:
    """A check counts by the first answer at its place, so no undoing makes it count again.

    Answers in words are left out: their values aren't shuffled, and take no comparing.
    """
    replies, checked = [], set()
    for answer in session.answers[session.practice_answers :]:
        check, event = check_in(answer.frame), answer.event
        again = check and answer.frame.answers in checked
        if isinstance(event, events.Adjusted) or answer.words or again:
            continue
        reply = Reply(event.choice, seconds_of(answer))
        if check:
            checked.add(answer.frame.answers)
            if (outcome := passed(answer)) is not None:
                reply = Reply(event.choice, reply.seconds, check.kind, outcome)
        replies.append(reply)
    return assess(replies, session.created.choices)


def summarise(session: ParticipantSession) -> Summary:
    answers = session.counted
    last = session.answers[-1].event if session.answers else session.created
    return Summary(
        answers=len(answers),
        minutes=round((last.at - session.created.at).total_seconds() / 60, 2),
        likeness=session.likeness,
        quality=quality_of(session),
        seconds={
            end: round(float(np.median([seconds_of(a) for a in answers[start:end]])), 2)
            for start, end in pairwise(checkpoints(session.assignment.answers))
            if end <= len(answers)
        },
        **session.flow.measures(session),
    )
