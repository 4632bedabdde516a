"""Line-ups: a finished picture, with its target among decoys."""

from pbig.errors import InvalidInputError, NotFoundError
from pbig.search.history import CHOICES
from pbig.search.seeds import Stream
from pbig.search.space import rounded
from pbig_orchestrator.errors import UnreadableError
from pbig_orchestrator.sessions import events, rules
from pbig_orchestrator.sessions.repository import Repository
from pbig_orchestrator.sessions.state import Session
from pbig_orchestrator.studies.records import Records
from pbig_orchestrator.studies.study import Study, Subject


async def subjects_of(records: Records, source: Study) -> dict[int, list[Subject]]:
    """The results that a study has so far, by target."""
    subjects: dict[int, dict[str, Subject]] = {}
    async for participant in records.participants(source.id):
        place, target = participant.held_place, participant.target
        if participant.status == "completed" and place is not None and target is not None:
            shared = source.spec.mode == "shared"
            id = source.search_id(source.cell(place)) if shared else participant.id
            subjects.setdefault(target, {})[id] = Subject(id=id, arm=participant.arm)
    return {target: list(found.values()) for target, found in sorted(subjects.items())}


def check_line_up(source: Study, targets: int, answers: int, choices: int) -> None:
    if not source.spec.target_count:
        raise InvalidInputError(f"source: a {source.spec.mode} study has no targets to pick out")
    if answers > targets:
        raise InvalidInputError(
            f"answers: nobody may see a target twice, and the source has results for {targets}"
        )
    if 0 < len(set(source.spec.pictures)) < choices:
        raise InvalidInputError(
            f"arms: the decoys are the source's other pictures, so it needs {choices} of them"
        )


async def can_be_shown(subject: str, repository: Repository) -> bool:
    """False once a participant's result is erased or damaged. A shared search's always can."""
    try:
        return "-" in subject or bool(await repository.load(subject))
    except (NotFoundError, UnreadableError):
        return False


async def next_line_up(
    session: Session, study: Study, source: Study, repository: Repository
) -> events.LineUp | None:
    """Places take the targets in turn, and each round of them shows other results.

    None if erasures have left nothing that this person hasn't seen.
    """
    assert session.terms
    subjects, targets = study.frozen.subjects, list(study.frozen.subjects)
    seen = {e.target for e in session.log if isinstance(e, events.LineUp)}
    first = (session.terms.place or 0) * session.terms.answers
    for turn in range(first, first + len(targets)):
        lap, index = divmod(turn, len(targets))
        if (target := targets[index]) not in seen:
            for i in range(lap, lap + len(subjects[target])):
                subject = subjects[target][i % len(subjects[target])]
                if await can_be_shown(subject.id, repository):
                    return _line_up(session, source, target, subject)
    return None


def _line_up(session: Session, source: Study, target: int, subject: Subject) -> events.LineUp:
    """Generated decoys share the target's attributes, or those alone would give it away.

    A target always has the same decoys, and only their order differs from judge to judge.
    Otherwise whoever joined twice would know it as the one picture that came again.
    """
    rng, count = Stream.DECOYS.rng(source.seed, target), session.created.choices
    order = Stream.LINE_UP.rng(session.created.seed, target).permutation(count).tolist()
    latents, uploads = [], []
    if isinstance(wanted := source.target(target), events.Upload):
        others = sorted(set(source.spec.pictures) - {wanted.id})
        ids = [wanted.id, *(others[i] for i in rng.permutation(len(others)))]
        uploads = [ids[i] for i in order]
    else:
        space = source.frozen.space
        alike = space.given(space.like(wanted).condition)
        drawn = [wanted, *rounded(alike.sample(CHOICES[-1] - 1, rng))]
        latents = [drawn[i] for i in order]
    return events.LineUp(
        query_id=rules.new_query_id(),
        subject=subject.id,
        subject_arm=subject.arm,
        target=target,
        latents=latents,
        uploads=uploads,
        correct=order.index(0),
    )
