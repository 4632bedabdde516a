"""What all study modes share: a participant's way through practice, the search and a rating.

Each file in `modes/` overrides what differs in its mode. Nothing else asks which mode a study has.
A flow names the words that a participant reads by their keys in the pages' catalogues.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, Protocol

from pydantic_core import PydanticCustomError

from pbig.errors import ForbiddenError
from pbig.search.registry import find_strategy
from pbig.sessions import events
from pbig.sessions.flow import Display, Flow, SearchServices
from pbig.sessions.rules import require_current
from pbig.sessions.state import TARGET, Action, GivenAnswer, Picture
from pbig.studies.checks import with_check
from pbig.studies.events import Lapsed, Moved, Rated, Result, ShownStage, Stage, StudyShown
from pbig.studies.places import Cell
from pbig.studies.quality import ATTENTION
from pbig.studies.session import PRACTICE_TARGET, ParticipantSession, check_in
from pbig.studies.summary import quality_of

if TYPE_CHECKING:
    from pbig.studies.spec import Arm, StudySpec
    from pbig.studies.study import Frozen, Study, Subject

ColumnType = Literal["text", "integer", "number", "boolean", "time", "latent", "image"]

# The spec's fields that only some modes take.
TARGET_FIELDS, SEARCH_FIELDS = ("targets", "pictures"), ("practice", "rating", "checks")
_INSTRUCTIONS = {"match": "question.match-check", "twins": "question.twins-check"}


class StudyServices(SearchServices, Protocol):
    """The services that a mode can ask of the orchestrator."""

    async def next_shared_query(self, session: ParticipantSession, search: str) -> events.Shown:
        """A query of a shared search that this participant hasn't seen."""

    async def study(self, id: str) -> "Study": ...

    async def can_show(self, result: Result) -> bool:
        """Whether a result can still be drawn: it may have been erased, or be damaged."""


class Wording(NamedTuple):
    """The keys of a mode's words for the page."""

    round: str = "round.question"
    question: str | None = None
    estimate: str = "caption.estimate"
    target: str = "goal.target"


class ParticipantFlow(Flow[ParticipantSession, StudyServices]):
    personal = False

    name: ClassVar[str]
    task_key: ClassVar[str]  # Names the instructions in the catalogues. A study may have its own.
    # What the instructions say the estimate is. None where no estimate is shown as such.
    estimate_meaning: ClassVar[str | None] = "instructions.own-estimate"
    fields: ClassVar[tuple[str, ...]] = (*TARGET_FIELDS, *SEARCH_FIELDS)
    default_choices: ClassVar[int] = 2
    first_stage: ClassVar[Stage] = "search"  # After any practice round.
    # Whether participants search, and so leave results and answers that a model can learn from.
    searches: ClassVar[bool] = True
    # Whether each has a search of their own, which can then begin with questions in words.
    interviews: ClassVar[bool] = True
    # Whether they see their target for a while only, so that a second look would be an advantage.
    hides_target: ClassVar[bool] = False
    # Columns of the export that only this mode fills.
    answer_columns: ClassVar[Mapping[str, ColumnType]] = {}
    participant_columns: ClassVar[Mapping[str, ColumnType]] = {}

    # Setting a study up

    def validate(self, spec: "StudySpec") -> None:
        """Raises a `fault` if the spec doesn't suit the mode."""

    def target_count(self, spec: "StudySpec") -> int:
        """The number of targets. By default each target is sought once in each arm."""
        return len(spec.pictures) or spec.targets or -(-spec.participants // len(spec.arms))

    def possible_aids(self, arm: "Arm") -> set[str]:
        abilities, aids = find_strategy(arm.strategy).abilities, {"undo", "estimate", "upload"}
        if "progress" in abilities:
            aids.add("stop")
        if "refinements" in abilities and arm.aids.estimate is not False:
            aids.add("sliders")
        return aids

    def frozen_from(
        self, spec: "StudySpec", source: "Study", subjects: dict[int, list["Subject"]]
    ) -> "Frozen":
        """Freezes a study of a mode that takes a `source`, given that source's results so far."""
        raise NotImplementedError

    def shared_search(self, study: "Study", cell: "Cell") -> str | None:
        """The id of the search that everybody in this cell feeds, if they don't search alone."""
        return None

    def shared_searches(self, study: "Study") -> dict[str, "Cell"]:
        return {}

    # A participant's way

    async def next_events(
        self, session: ParticipantSession, services: StudyServices
    ) -> list[events.Event]:
        if session.finished:
            return []
        if session.lapsed:  # They are back. The quota and the study's status govern newcomers only.
            return [Lapsed(lapsed=False)]
        if session.stage == "rating":
            return [_ending(session)] if session.likeness or not session.assignment.rating else []
        return await self.next_in_task(session, services)

    async def next_in_task(
        self, session: ParticipantSession, services: StudyServices
    ) -> list[events.Event]:
        """The events that follow without the participant, before the closing rating."""
        assignment, answers = session.assignment, len(session.history)
        if not session.awaits_query:
            return []
        if session.stage == "practice":
            if answers < assignment.practice:
                return [StudyShown(**dict(await services.next_query(session)))]
            moved = Moved(stage=self.first_stage)
            return [moved, *await self.next_in_task(session.copy().extend([moved]), services)]
        limit = assignment.reject_after
        if limit and quality_of(session).attention_failed >= limit:
            return [_ending(session)]
        shown = StudyShown(**dict(await self.next_query(session, services)))
        if answers >= assignment.answers:  # For its estimate. Its query is never shown.
            return [shown, Moved(stage="rating")]
        return [with_check(session, shown)]

    async def next_query(
        self, session: ParticipantSession, services: StudyServices
    ) -> events.Shown:
        return await services.next_query(session)

    def outcome(self, session: ParticipantSession) -> Literal["completed", "rejected"]:
        """The outcome of a session that finishes now."""
        return "completed" if session.stage == "rating" else "rejected"

    def allows(self, session: ParticipantSession, action: Action) -> bool:
        return action == "take part" or action in session.assignment.aids

    def takes_answers(self, session: ParticipantSession) -> bool:
        return session.stage in ("practice", "search") and not (session.finished or session.lapsed)

    def can_stop(self, session: ParticipantSession) -> bool:
        """A participant may stop early only when that is suggested, and not to dodge a check."""
        if not session.takes_answers or session.stage != "search" or not session.allows("stop"):
            return False
        check, progress = check_in(session.frame), session.frame.shown.progress
        settled = progress is not None and progress.state == "settled"
        return settled and not (check and check.kind in ATTENTION)

    def finish(
        self, session: ParticipantSession, revision: int, keep: Literal["estimate", "best"] | None
    ) -> events.Event | None:
        if session.finished or session.stage == "rating":
            return None
        if not self.can_stop(session):
            raise ForbiddenError("this study ends after its last answer", reason="cannot-stop")
        require_current(session, revision)
        return Moved(stage="rating")

    def require_adjustable(self, session: ParticipantSession) -> None:
        """An adjustment counts as an answer, and so would take a check's place."""
        if check_in(session.frame):
            raise ForbiddenError(
                "answer this question first, and then fine-tune", reason="answer-first"
            )

    def require_room(self, session: ParticipantSession, event: events.Event, most: int) -> None:
        """A log that is full still takes all that the participant needs in order to finish."""
        if session.revision >= most and not isinstance(event, events.Answered | Moved | Rated):
            raise ForbiddenError(
                f"this session is at its limit of {most:,} events, and takes only answers",
                reason="only-answers",
            )

    def note_viewing(self, session: ParticipantSession, milliseconds: int) -> events.Event | None:
        """The page says how long a target that is shown once has been on screen."""
        raise ForbiddenError("this session has been sent no target to view once")

    def resumes_at(self, session: ParticipantSession) -> float | None:
        """The time when the participant's wait ends, if they have to wait.

        Until then they may stay away.
        """
        return None

    # What they see

    def display(self, session: ParticipantSession) -> Display:
        shows, check = session.allows("estimate"), check_in(session.frame)
        return Display(
            PRACTICE_TARGET if session.stage == "practice" else self.target(session),
            estimate=shows or (session.stage == "rating" and not session.finished),
            history=shows,
            progress=session.allows("stop"),
            instruction=_INSTRUCTIONS.get(check.kind) if check else None,
        )

    def target(self, session: ParticipantSession) -> Picture | None:
        """The target, if the participant may see it now."""
        return None if session.created.pictures[0] is None else TARGET

    def stage(self, session: ParticipantSession) -> tuple[ShownStage, float | None]:
        """The stage as the page knows it, and the seconds that are left of it if it is timed."""
        return "ended" if session.finished else session.stage, None

    def wording(self, session: ParticipantSession) -> Wording:
        return Wording()

    # What they leave

    def answer_values(self, answer: GivenAnswer) -> dict[str, Any]:
        """The values of `answer_columns`, and of any shared column that the mode fills itself."""
        return {}

    def measures(self, session: ParticipantSession) -> dict[str, Any]:
        """The fields of a `Summary` that only this mode has."""
        return {}


def _ending(session: ParticipantSession) -> events.Finished:
    return events.Finished(**session.frame.estimate._asdict())


def fault(field: str, message: str) -> PydanticCustomError:
    """A fault between a spec's fields, blamed on one so that a file's line can be named."""
    return PydanticCustomError("study", "{field}: {message}", {"field": field, "message": message})
