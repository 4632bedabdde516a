"""Line-ups: a finished picture, with its target among decoys."""

from pbig.errors import InvalidInputError
from pbig.search.seeds import Stream
from pbig.search.space import rounded
from pbig_orchestrator.sessions import events, rules
from pbig_orchestrator.sessions.repository import Repository
from pbig_orchestrator.sessions.state import Session
from pbig_orchestrator.studies.records import Records
from pbig_orchestrator.studies.study import Study, Subject


async def subjects_of(records: Records, source: Study) -> dict[int, list[Subject]]:
    """The results that a study has so far, by target."""
    subjects: dict[int, dict[str, Subject]] = {}
    async for participant in records.participants(source.id):
        if participant.status == "completed" and participant.place is not None:
            cell = source.cell(participant.place)
            id = source.search_id(cell) if source.spec.mode == "shared" else participant.id
            if cell.target is not None:
                subjects.setdefault(cell.target, {})[id] = Subject(id=id, arm=participant.arm)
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
                if not await repository.was_erased(subject.id):
                    return _line_up(session, source, target, subject)
    return None


def _line_up(session: Session, source: Study, target: int, subject: Subject) -> events.LineUp:
    """Generated decoys share the target's attributes, or those alone would give it away."""
    rng, count = Stream.LINE_UP.rng(session.created.seed, target), session.created.choices
    correct, wanted = int(rng.integers(count)), source.target(target)
    latents, uploads = [], []
    if isinstance(wanted, events.Upload):
        others = sorted(set(source.spec.pictures) - {wanted.id})
        uploads = [others[i] for i in rng.permutation(len(others))[: count - 1]]
        uploads.insert(correct, wanted.id)
    else:
        space = source.frozen.space
        latents = list(rounded(space.given(space.like(wanted).condition).sample(count, rng)))
        latents[correct] = wanted
    return events.LineUp(
        query_id=rules.new_query_id(),
        subject=subject.id,
        subject_arm=subject.arm,
        target=target,
        latents=latents,
        uploads=uploads,
        correct=correct,
    )
