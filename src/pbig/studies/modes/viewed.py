"""Mode `viewed`: the target stays on screen."""

from pbig.studies.flow import CHOOSING, ParticipantFlow


class ViewedFlow(ParticipantFlow):
    name = "viewed"
    task = f"You will see a target, and a few pictures at a time. {CHOOSING}"
