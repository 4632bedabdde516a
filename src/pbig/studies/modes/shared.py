"""Mode `shared`: all answers for one target in one arm feed a single search."""

from typing import TYPE_CHECKING

from pbig.sessions import events
from pbig.studies.flow import StudyServices, fault
from pbig.studies.modes.viewed import ViewedFlow
from pbig.studies.places import Cell
from pbig.studies.session import ParticipantSession

if TYPE_CHECKING:
    from pbig.studies.spec import Arm, StudySpec
    from pbig.studies.study import Study

MOST_IN_ONE_SEARCH = 1000


class SharedFlow(ViewedFlow):
    name = "shared"
    estimate_meaning = "instructions.shared-estimate"
    interviews = False

    def validate(self, spec: "StudySpec") -> None:
        if spec.participants > MOST_IN_ONE_SEARCH * len(spec.arms) * spec.target_count:
            raise fault("participants", f"a shared search takes {MOST_IN_ONE_SEARCH} at most")

    def target_count(self, spec: "StudySpec") -> int:
        return len(spec.pictures) or spec.targets or 1

    def possible_aids(self, arm: "Arm") -> set[str]:
        """Nobody can undo, steer or end what others share."""
        return {"estimate"}

    def shared_search(self, study: "Study", cell: Cell) -> str:
        return f"{study.id}-{cell.arm}-{cell.target}"

    def shared_searches(self, study: "Study") -> dict[str, Cell]:
        """The searches that some place belongs to."""
        arms = len(study.spec.arms)
        targets = min(study.spec.target_count, -(-study.most_places // arms))
        cells = (Cell(arm, target) for arm in range(arms) for target in range(targets))
        return {self.shared_search(study, cell): cell for cell in cells}

    async def next_query(
        self, session: ParticipantSession, services: StudyServices
    ) -> events.Shown:
        if (search := session.assignment.shared_search) is None:  # A preview searches alone.
            return await super().next_query(session, services)
        return await services.next_shared_query(session, search)
