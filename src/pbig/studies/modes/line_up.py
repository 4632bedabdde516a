"""Mode `line-up`: a judge sees another study's result, and picks its target among decoys."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from pbig.errors import ConflictError, InvalidInputError
from pbig.search.learned import pinning
from pbig.search.questions import CHOICES
from pbig.search.seeds import Stream
from pbig.search.space import rounded
from pbig.sessions import events
from pbig.sessions.flow import Display
from pbig.sessions.state import Frame, GivenAnswer, Session
from pbig.studies.events import LineUp, Moved, Result, Upload
from pbig.studies.flow import ParticipantFlow, StudyServices, Wording, fault
from pbig.studies.session import ParticipantSession

if TYPE_CHECKING:
    from pbig.studies.spec import Arm, StudySpec
    from pbig.studies.study import Frozen, Study, Subject


class LineUpFlow(ParticipantFlow):
    name = "line-up"
    task_key = "task.line-up"
    estimate_meaning = None
    fields = ("source",)
    default_choices = 6
    searches = interviews = False
    answer_columns = {"subject": "text", "subject_arm": "text"}

    def validate(self, spec: "StudySpec") -> None:
        if not spec.source:
            raise fault("mode", "a line-up needs `source`, the id of the study to score")

    def target_count(self, spec: "StudySpec") -> int:
        return 0

    def possible_aids(self, arm: "Arm") -> set[str]:
        return {"estimate"}

    def frozen_from(
        self, spec: "StudySpec", source: "Study", subjects: dict[int, list["Subject"]]
    ) -> "Frozen":
        if spec.model != source.spec.model:
            raise InvalidInputError(f"model: it must be the source's, {source.spec.model}")
        if not source.spec.target_count:
            raise InvalidInputError(
                f"source: a {source.spec.mode} study has no targets to pick out"
            )
        if spec.answers > len(subjects):
            raise InvalidInputError(
                "answers: nobody may see a target twice, "
                f"and the source has results for {len(subjects)}"
            )
        if 0 < len(set(source.spec.pictures)) < (choices := max(map(spec.choices_in, spec.arms))):
            raise InvalidInputError(
                f"arms: the decoys are the source's other pictures, so it needs {choices} of them"
            )
        unused = {"space": source.frozen.space, "settings": {}, "parts": (), "interviewer": None}
        unused |= pinning(None, None)
        arms = [source.frozen.arms[0].model_copy(update=unused)] * len(spec.arms)
        return source.frozen.model_copy(update={"arms": arms, "subjects": subjects})

    async def next_in_task(
        self, session: ParticipantSession, services: StudyServices
    ) -> list[events.Event]:
        """An open line-up is replaced if its result has been erased."""
        if session.open_query and await services.can_show(Result(_shown(session.frame).subject)):
            return []
        if len(session.history) < session.assignment.answers:
            study = await services.study(session.assignment.study)
            source = await services.study(study.spec.source or "")
            for target, subject in _unseen(session, study):
                if await services.can_show(Result(subject.id)):
                    return [_line_up(session, source, target, subject)]
        if not session.frames:
            raise ConflictError("this study has no pictures left to show", reason="no-pictures")
        return [Moved(stage="rating")]

    def display(self, session: ParticipantSession) -> Display:
        """The result that is judged stands in the estimate's place."""
        return replace(super().display(session), estimate=True, history=False)

    def wording(self, session: ParticipantSession) -> Wording:
        return Wording(
            round="round.line-up", question="question.identify", estimate="caption.likeness"
        )

    def answer_values(self, answer: GivenAnswer) -> dict[str, Any]:
        shown = _shown(answer.frame)
        return {
            "target": shown.target,
            "correct": answer.observation.choice == shown.correct,
            "subject": shown.subject,
            "subject_arm": shown.subject_arm,
        }

    def measures(self, session: ParticipantSession) -> dict[str, Any]:
        line_ups: dict[str, tuple[int, int]] = {}
        for values in map(self.answer_values, session.counted):
            hits, tries = line_ups.get(values["subject_arm"], (0, 0))
            line_ups[values["subject_arm"]] = (hits + values["correct"], tries + 1)
        return {"line_ups": line_ups}


def _shown(frame: Frame) -> LineUp:
    assert isinstance(frame.shown, LineUp)
    return frame.shown


def _unseen(session: ParticipantSession, study: "Study") -> Iterator[tuple[int, "Subject"]]:
    """The results whose targets this judge hasn't seen, in the order in which to show them.

    Places take the targets in turn, and each round of them shows other results.
    """
    subjects, targets = study.frozen.subjects, list(study.frozen.subjects)
    seen = {event.target for event in session.log if isinstance(event, LineUp)}
    first = (session.assignment.place or 0) * session.assignment.answers
    for turn in range(first, first + len(targets)):
        lap, index = divmod(turn, len(targets))
        if (target := targets[index]) not in seen:
            for i in range(lap, lap + len(subjects[target])):
                yield target, subjects[target][i % len(subjects[target])]


def _line_up(session: Session, source: "Study", target: int, subject: "Subject") -> LineUp:
    """Generated decoys share the target's attributes, or those alone would give it away.

    A target always has the same decoys, and only their order differs from judge to judge.
    Otherwise whoever joined twice would know it as the one picture that came again.
    """
    rng, count = Stream.DECOYS.rng(source.seed, target), session.created.choices
    order = Stream.LINE_UP.rng(session.created.seed, target).permutation(count).tolist()
    latents, uploads = [], []
    if isinstance(wanted := source.target(target), Upload):
        others = sorted(set(source.spec.pictures) - {wanted.id})
        ids = [wanted.id, *(others[i] for i in rng.permutation(len(others)))]
        uploads = [ids[i] for i in order]
    else:
        space = source.frozen.space
        alike = space.given(space.like(wanted).condition)
        drawn = [wanted, *rounded(alike.sample(CHOICES[-1] - 1, rng))]
        latents = [drawn[i] for i in order]
    return LineUp(
        query_id=events.new_query_id(),
        subject=subject.id,
        subject_arm=subject.arm,
        target=target,
        latents=latents,
        uploads=uploads,
        correct=order.index(0),
    )
