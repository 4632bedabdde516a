"""The modes that a study can have: one flow each. docs/extending.md says how to add one."""

from pbig.studies.flow import ParticipantFlow
from pbig.studies.modes.free import FreeFlow
from pbig.studies.modes.line_up import LineUpFlow
from pbig.studies.modes.semi_viewed import SemiViewedFlow
from pbig.studies.modes.shared import SharedFlow
from pbig.studies.modes.viewed import ViewedFlow

MODES: dict[str, ParticipantFlow] = {
    flow.name: flow
    for flow in (FreeFlow(), ViewedFlow(), SemiViewedFlow(), SharedFlow(), LineUpFlow())
}
