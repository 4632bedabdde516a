"""The tables of a study. Each batch of rows is one participant's."""

from collections.abc import AsyncIterator, Iterable, Iterator

import numpy as np

from pbig.search.history import Observation
from pbig_orchestrator.sessions import events
from pbig_orchestrator.sessions.state import Session
from pbig_orchestrator.studies.export.formats import Row, Type
from pbig_orchestrator.studies.records import Participant
from pbig_orchestrator.studies.roster import Roster
from pbig_orchestrator.studies.shared import SharedSearches
from pbig_orchestrator.studies.study import Study
from pbig_orchestrator.studies.summary import quality_of, server_seconds

ANSWERS: dict[str, Type] = {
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
    "subject": "text",
    "subject_arm": "text",
    "milliseconds": "integer",
    "server_milliseconds": "integer",
    "answered_at": "time",
    "beyond_quota": "boolean",
}
PARTICIPANTS: dict[str, Type] = {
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
    "viewed_seconds": "number",
    "withdrawn": "boolean",
    "beyond_quota": "boolean",
}
PAYMENTS: dict[str, Type] = {
    "platform_id": "text",
    "participant": "text",
    "status": "text",
    "code": "text",
    "minutes": "number",
    "flags": "text",
    "withdrawn": "boolean",
    "beyond_quota": "boolean",
}
LATENTS: dict[str, Type] = {
    "participant": "text",
    "query_id": "text",
    "role": "text",
    "slot": "integer",
    "latent": "latent",
}


async def answers(study: Study, roster: Roster) -> AsyncIterator[list[Row]]:
    beyond = await roster.beyond_quota(study.id)
    async for participant, session in roster.sessions(study.id):
        yield list(_answers(participant, session, participant.id in beyond))


def _answers(participant: Participant, session: Session, beyond_quota: bool) -> Iterator[Row]:
    created, quality, kept = session.created, quality_of(session), set(session.history)
    who = (
        *(participant.study, participant.id, participant.status),
        *(quality.reliability, " ".join(quality.flags), participant.arm),
        *(created.strategy, created.model_version, created.warm_start, created.embedding),
        created.choices,
    )
    if session.stage != "practice":
        kept |= _kept_in_practice(session)
    for number, answer in enumerate(session.answers, 1):
        event, shown = answer.event, answer.frame.shown
        given = event if isinstance(event, events.Answered) else None
        line_up = shown if isinstance(shown, events.LineUp) else None
        check = given and shown.check
        correct = check.is_passed_by(given.choice) if given and check else None
        if given and line_up:
            correct = given.choice == line_up.correct
        yield (
            *who,
            line_up.target if line_up else None if answer.practice else participant.target,
            *(number, answer.query_id, str(given.choice) if given else "adjusted"),
            *(answer.practice, answer.observation not in kept, check and check.kind),
            correct,
            *(line_up and line_up.subject, line_up and line_up.subject_arm),
            *(given and given.milliseconds, round(1000 * server_seconds(answer)), event.at),
            beyond_quota,
        )


def _kept_in_practice(session: Session) -> set[Observation]:
    """An answer was undone if a later one took its place, since the round ends with an answer."""
    return set({a.frame.answers: a.observation for a in session.answers if a.practice}.values())


def participants(study: Study, roster: Roster) -> AsyncIterator[list[Row]]:
    return _people(study, roster, PARTICIPANTS)


def payments(study: Study, roster: Roster) -> AsyncIterator[list[Row]]:
    """The only table with the platform's ids."""
    return _people(study, roster, PAYMENTS)


async def _people(study: Study, roster: Roster, columns: Iterable[str]) -> AsyncIterator[list[Row]]:
    codes = {str(outcome): code for outcome, code in study.codes.items()}
    beyond = await roster.beyond_quota(study.id)
    async for p in roster.summarised(study.id):
        values = dict(p) | _measures(p)
        values |= {"participant": p.id, "training_consent": p.training}
        values |= {"code": codes.get(p.status), "beyond_quota": p.id in beyond}
        yield [tuple(map(values.get, columns))]


def _measures(participant: Participant) -> dict[str, object]:
    if (summary := participant.summary) is None:
        return {}
    return dict(summary) | dict(summary.quality) | {"flags": " ".join(summary.quality.flags)}


async def latents(
    study: Study, roster: Roster, searches: SharedSearches
) -> AsyncIterator[list[Row]]:
    async for _, session in roster.sessions(study.id):
        yield [(session.id, *row) for row in _latents(session) if isinstance(row[-1], np.ndarray)]
    for search in study.shared_searches():
        if (estimate := (await searches.state(search)).estimate) is not None:
            yield [(search, None, "result", None, estimate)]


def _latents(session: Session) -> Iterator[Row]:
    yield None, "target", None, session.created.target
    if session.terms and session.terms.practice:
        yield None, "practice_target", None, session.terms.practice_target
    for answer in session.answers:
        estimate, *choices = answer.frame.shown.pictures
        yield answer.query_id, "estimate", None, estimate
        shown = answer.event.latents if isinstance(answer.event, events.Adjusted) else choices
        yield from ((answer.query_id, "choice", slot, x) for slot, x in enumerate(shown))
    if session.result:
        yield None, "result", None, session.source(session.result)
