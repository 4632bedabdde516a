"""Puts attention checks and repeats among a participant's queries, at places they can't foresee."""

import numpy as np

from pbig.search.questions import CLOSEST, Question, Unsure
from pbig.search.seeds import Stream
from pbig.search.space import Latents, rounded
from pbig.sessions import events
from pbig.sessions.state import GivenAnswer
from pbig.studies.events import Assignment, Check, StudyShown
from pbig.studies.quality import ATTENTION, CheckKind
from pbig.studies.session import ParticipantSession, check_in

# A query that was seen a moment ago would be answered from memory.
_GAP = 3


def schedule(
    assignment: Assignment, can_match: bool, seed: int, in_words: int = 0
) -> dict[int, CheckKind]:
    """Each kind is spread over all that follows the answers `in_words`.

    The keys are numbers of answers given.
    """
    attention: tuple[CheckKind, ...] = ATTENTION if can_match else ("twins",)
    repeats: tuple[CheckKind, ...] = ("swapped", "repeat")
    spread = [
        ((i + 0.5) / count, order, kinds[i % len(kinds)])
        for order, (kinds, count) in enumerate(
            [(attention, assignment.attention_checks), (repeats, assignment.repeats)]
        )
        for i in range(count)
    ]
    if not spread:
        return {}
    first, rng = min(in_words + 2, assignment.answers - len(spread)), Stream.CHECKS.rng(seed)
    stretches = np.array_split(np.arange(first, assignment.answers), len(spread))
    return {
        int(rng.choice(stretch)): kind
        for stretch, (_, _, kind) in zip(stretches, sorted(spread), strict=True)
    }


def with_check(session: ParticipantSession, shown: StudyShown) -> StudyShown:
    """The next query, or a check in its place if one is due.

    An attention check is about whole pictures. A repeat asks what the earlier answer was about.
    None takes the place of a question in words, since its answer would end the interview.
    """
    created, choices = session.created, session.created.choices
    can_match = created.target is not None and not session.flow.hides_target
    due = schedule(session.assignment, can_match, created.seed, session.answers_in_words)
    kind = due.get(len(session.history))
    if kind is None or session.stage != "search" or shown.question.asked_attribute:
        return shown
    rng = Stream.CHECK.rng(created.seed, len(session.queries))
    latents: list[Latents] = shown.latents[:1] * choices
    question: Question = CLOSEST
    check = Check(kind=kind, expected="equal")
    if kind == "match" and created.target is not None:
        latents = list(rounded(created.space.given({}).sample(choices, rng)))
        check.expected = int(rng.integers(choices))
        latents[check.expected] = created.target
    elif kind != "twins":
        if (earlier := _earlier(session, rng)) is None:
            return shown
        shift = int(rng.integers(1, choices)) if kind == "swapped" else 0
        latents = list(np.roll(earlier.observation.latents, shift, axis=0))
        question, choice = earlier.question, earlier.observation.choice
        check.expected = (choice + shift) % choices if isinstance(choice, int) else choice
    return shown.model_copy(update={"question": question, "latents": latents, "check": check})


def _earlier(session: ParticipantSession, rng: np.random.Generator) -> GivenAnswer | None:
    """The answer to repeat: for preference an older one, not yet repeated, that chose a picture.

    Someone who couldn't tell may have remembered since, so that answer is never repeated.
    """
    answers = [a for a in session.counted if isinstance(a.event, events.Answered) and not a.words]
    repeated = {x.tobytes() for a in answers if check_in(a.frame) for x in a.frame.shown.latents}
    return max(
        (
            answer
            for answer in answers
            if not check_in(answer.frame) and answer.choice != Unsure.kind
        ),
        key=lambda answer: (
            answer.observation.latents[0].tobytes() not in repeated,
            answer.observation.winner is not None,
            len(session.history) - answer.frame.answers > _GAP,
            rng.random(),
        ),
        default=None,
    )
