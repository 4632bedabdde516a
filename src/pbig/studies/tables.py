"""A study's tables: their columns, and each participant's rows. docs/study-data.md explains them.

Every study has the same columns. Those that belong to another mode stay empty.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from pbig.sessions import events
from pbig.sessions.events import Shown
from pbig.studies.endings import code_of
from pbig.studies.flow import ColumnType
from pbig.studies.modes import MODES
from pbig.studies.participant import Participant
from pbig.studies.platform_ids import canonical
from pbig.studies.scores import Scores
from pbig.studies.session import ParticipantSession, check_in, passed
from pbig.studies.spec import StudySpec
from pbig.studies.study import Study
from pbig.studies.summary import quality_of, server_seconds

Row = tuple[Any, ...]

_PROLIFIC_ID = re.compile("[a-z0-9]{24}")

ANSWERS: dict[str, ColumnType] = {
    "study": "text",
    "participant": "text",
    "status": "text",
    "reliability": "number",
    "flags": "text",
    "arm": "text",
    "strategy": "text",
    "model_version": "text",
    "warm_start": "text",
    "embedding": "text",
    "choices": "integer",
    "target": "integer",
    "number": "integer",
    "query_id": "text",
    "choice": "text",
    "practice": "boolean",
    "undone": "boolean",
    "check": "text",
    "correct": "boolean",
    **{name: type for flow in MODES.values() for name, type in flow.answer_columns.items()},
    "milliseconds": "integer",
    "server_milliseconds": "integer",
    "answered_at": "time",
    "beyond_quota": "boolean",
    "question": "text",
    "part": "text",
    "asked_part": "text",
    "strategy_revision": "integer",
    "study_version": "integer",
    "model": "text",
    "attribute": "text",
    "value": "text",
}
PARTICIPANTS: dict[str, ColumnType] = {
    "participant": "text",
    "status": "text",
    "arm": "text",
    "target": "integer",
    "consented_at": "time",
    "consent_version": "text",
    "training_consent": "boolean",
    "answers": "integer",
    "minutes": "number",
    "likeness": "integer",
    "reliability": "number",
    "flags": "text",
    "attention_checks": "integer",
    "attention_failed": "integer",
    "repeats": "integer",
    "repeats_failed": "integer",
    "median_seconds": "number",
    "top_side_share": "number",
    **{name: type for flow in MODES.values() for name, type in flow.participant_columns.items()},
    "withdrawn": "boolean",
    "beyond_quota": "boolean",
    "distance": "number",
    "identified": "boolean",
    "study_version": "integer",
    "ended_version": "integer",
}
ESTIMATES: dict[str, ColumnType] = {
    "participant": "text",
    "arm": "text",
    "target": "integer",
    "answers": "integer",
    "seconds": "number",
    "distance": "number",
}
PAYMENTS: dict[str, ColumnType] = {
    "platform_id": "text",
    "participant": "text",
    "status": "text",
    "code": "text",
    "minutes": "number",
    "flags": "text",
    "withdrawn": "boolean",
    "beyond_quota": "boolean",
    "in_approvals": "boolean",
}
LATENTS: dict[str, ColumnType] = {
    "participant": "text",
    "query_id": "text",
    "role": "text",
    "slot": "integer",
    "latent": "latent",
}


def tables_of(spec: StudySpec) -> list[str]:
    """The exports that a study has."""
    scored = ["estimates"] * bool(spec.target_count)
    pairs = ["pairs", "pair-set"] * bool(spec.training_consent)
    searched = [*scored, "pictures", *pairs] * spec.flow.searches
    return ["answers", "participants", "latents", *searched, "study", "payments", "approvals"]


def answer_rows(
    participant: Participant, session: ParticipantSession, beyond_quota: bool
) -> Iterator[Row]:
    created, quality = session.created, quality_of(session)
    practice = session.answers[: session.practice_answers]
    kept = set(session.history)
    if session.stage != "practice":  # The round ends with an answer, so a later one undid the rest.
        kept.update({a.frame.answers: a.observation for a in practice}.values())
    pinned = {"strategy", "model", "model_version", "warm_start", "embedding", "choices"}
    shared = dict.fromkeys(ANSWERS) | created.model_dump(include=pinned)
    shared |= {
        "study": participant.study,
        "participant": participant.id,
        "status": participant.status,
        "reliability": quality.reliability,
        "flags": " ".join(quality.flags),
        "arm": participant.arm,
        "beyond_quota": beyond_quota,
        "study_version": participant.study_version,
    }
    for number, answer in enumerate(session.answers, 1):
        given = answer.event if isinstance(answer.event, events.Answered) else None
        check = given and check_in(answer.frame)
        shown = answer.frame.shown
        part, asked_part = answer.question.asked_part, given and shown.question.asked_part
        values = shared | {
            "target": participant.target if number > len(practice) else None,
            "number": number,
            "query_id": answer.query_id,
            "question": answer.question.kind,
            "part": part and part.name,
            "asked_part": asked_part and asked_part.name,
            "strategy_revision": shown.strategy_revision if isinstance(shown, Shown) else None,
            "choice": str(given.choice) if given else "adjusted",
            "practice": number <= len(practice),
            "undone": answer.observation not in kept,
            "check": check and check.kind,
            "correct": passed(answer),
            "milliseconds": given and given.milliseconds,
            "server_milliseconds": round(1000 * server_seconds(answer)),
            "answered_at": answer.event.at,
        }
        yield tuple((values | answer.words | session.flow.answer_values(answer)).values())


def participant_row(
    study: Study,
    participant: Participant,
    scores: Scores | None,
    beyond_quota: bool,
    columns: Iterable[str],
) -> Row:
    """A row of `PARTICIPANTS`, or of `PAYMENTS`: the only table with the platform's ids."""
    values = dict(participant) | {
        "participant": participant.id,
        "training_consent": participant.training,
        "code": code_of(study, participant),
        "beyond_quota": beyond_quota,
        "distance": scores and scores.distance,
        "identified": scores and scores.identified,
        "in_approvals": id_to_approve(participant) is not None,
    }
    if summary := participant.summary:
        values |= dict(summary) | dict(summary.quality) | {"flags": " ".join(summary.quality.flags)}
    return tuple(map(values.get, columns))


def id_to_approve(participant: Participant) -> str | None:
    """The Prolific id of somebody who completed.

    Anybody can put any text in their link, so what hasn't the form of one id is never passed on.
    """
    id = canonical(participant.platform_id or "")
    return id if participant.status == "completed" and _PROLIFIC_ID.fullmatch(id) else None


def estimate_rows(participant: Participant, scores: Scores) -> list[Row]:
    who = (participant.id, participant.arm, participant.target)
    return [(*who, e.answers, e.seconds, e.distance) for e in scores.estimates]


def latent_rows(session: ParticipantSession) -> list[Row]:
    return [(session.id, *row) for row in _pictures(session) if isinstance(row[-1], np.ndarray)]


def _pictures(session: ParticipantSession) -> Iterator[Row]:
    yield None, "target", None, session.created.target
    if session.assignment.practice:
        yield None, "practice_target", None, session.assignment.practice_target
    for answer in session.answers:
        estimate, *choices = answer.frame.shown.pictures
        yield answer.query_id, "estimate", None, estimate
        shown = answer.event.latents if isinstance(answer.event, events.Adjusted) else choices
        role = "sample" if answer.words else "choice"
        yield from ((answer.query_id, role, slot, x) for slot, x in enumerate(shown))
    if session.result:
        yield None, "result", None, session.source(session.result)
