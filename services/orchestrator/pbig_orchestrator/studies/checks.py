"""Puts attention checks and repeats among a participant's queries, at places they can't foresee."""

import numpy as np

from pbig.search.seeds import Stream
from pbig.search.space import Latents, rounded
from pbig.studies.quality import ATTENTION, CheckKind
from pbig_orchestrator.sessions import events
from pbig_orchestrator.sessions.state import Answer, Session
from pbig_orchestrator.studies.summary import counted

# A query that was seen a moment ago would be answered from memory.
_GAP = 3


def schedule(terms: events.Terms, can_match: bool, seed: int) -> dict[int, CheckKind]:
    """Each kind is spread over the whole session. The keys are numbers of answers given."""
    attention: tuple[CheckKind, ...] = ATTENTION if can_match else ("twins",)
    repeats: tuple[CheckKind, ...] = ("swapped", "repeat")
    spread = [
        ((i + 0.5) / count, order, kinds[i % len(kinds)])
        for order, (kinds, count) in enumerate(
            [(attention, terms.attention_checks), (repeats, terms.repeats)]
        )
        for i in range(count)
    ]
    if not spread:
        return {}
    first, rng = min(2, terms.answers - len(spread)), Stream.CHECKS.rng(seed)
    stretches = np.array_split(np.arange(first, terms.answers), len(spread))
    return {
        int(rng.choice(stretch)): kind
        for stretch, (_, _, kind) in zip(stretches, sorted(spread), strict=True)
    }


def with_check(session: Session, shown: events.Shown) -> events.Shown:
    """The next query, with its pictures replaced if a check is due."""
    terms, created, choices = session.terms, session.created, session.created.choices
    assert terms
    can_match = created.target is not None and terms.mode != "semi-viewed"
    kind = schedule(terms, can_match, created.seed).get(len(session.history))
    if kind is None or session.stage != "search":
        return shown
    rng = Stream.CHECK.rng(created.seed, len(session.queries))
    latents: list[Latents] = shown.latents[:1] * choices
    check = events.Check(kind=kind, expected="equal")
    if kind == "match" and created.target is not None:
        latents = list(rounded(created.space.given({}).sample(choices, rng)))
        check.expected = int(rng.integers(choices))
        latents[check.expected] = created.target
    elif kind != "twins":
        if (earlier := _earlier(session, rng)) is None:
            return shown
        shift = int(rng.integers(1, choices)) if kind == "swapped" else 0
        latents = list(np.roll(earlier.observation.latents, shift, axis=0))
        choice = earlier.observation.choice
        check.expected = (choice + shift) % choices if isinstance(choice, int) else choice
    return shown.model_copy(update={"latents": latents, "check": check})


def _earlier(session: Session, rng: np.random.Generator) -> Answer | None:
    """For preference one that chose a picture, a while ago, and hasn't been repeated."""
    answers = [a for a in counted(session) if isinstance(a.event, events.Answered)]
    repeated = {x.tobytes() for a in answers if a.frame.shown.check for x in a.frame.shown.latents}
    return max(
        (answer for answer in answers if not answer.frame.shown.check),
        key=lambda answer: (
            answer.observation.latents[0].tobytes() not in repeated,
            answer.observation.winner is not None,
            len(session.history) - answer.frame.answers > _GAP,
            rng.random(),
        ),
        default=None,
    )
