"""What a person is given as they leave a study: a code, and where to take it."""

import httpx
from pydantic import BaseModel, Field

from pbig.studies.participant import Participant
from pbig.studies.spec import Outcome
from pbig.studies.study import Study


class Ending(BaseModel):
    outcome: Outcome
    withdrawn: bool = Field(False, description="After the end, that leaves the outcome as it was")
    code: str
    completion_url: str | None = Field(description="Null for an anonymous participant")
    survey_url: str | None = None
    debrief: str = Field("", description="Empty for somebody who could still take part")


def ending(study: Study, outcome: Outcome, on_platform: bool) -> Ending:
    """The ending for somebody who didn't take part."""
    code = study.codes[outcome]
    url = study.spec.completion_url.replace("{code}", code) if on_platform else None
    return Ending(outcome=outcome, code=code, completion_url=url)


def ending_of(study: Study, participant: Participant) -> Ending | None:
    """A participant's ending, or None while they can go on."""
    if participant.status == "active" or participant.status == "abandoned":
        return None
    end = ending(study, participant.status, bool(participant.platform_id))
    end.withdrawn, end.debrief = participant.withdrawn, study.spec.debrief
    if study.spec.survey_url and participant.status == "completed" and not participant.withdrawn:
        survey = httpx.URL(study.spec.survey_url)
        end.survey_url = str(survey.copy_add_param("participant", participant.id))
    return end
