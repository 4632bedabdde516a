"""Mode `free`: the target is a picture in the participant's mind."""

from typing import TYPE_CHECKING

from pbig.studies.flow import CHOOSING, SEARCH_FIELDS, ParticipantFlow, Wording
from pbig.studies.session import ParticipantSession

if TYPE_CHECKING:
    from pbig.studies.spec import StudySpec


class FreeFlow(ParticipantFlow):
    name = "free"
    task = (
        "Think of a picture, and keep it in mind. "
        f"You will see a few pictures at a time. {CHOOSING}"
    )
    fields = SEARCH_FIELDS

    def target_count(self, spec: "StudySpec") -> int:
        return 0

    def wording(self, session: ParticipantSession) -> Wording:
        return Wording(target="the picture in your mind")
