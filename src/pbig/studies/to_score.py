"""The pictures of a finished search, as the orchestrator hands them to a scoring job."""

from itertools import accumulate
from typing import Literal, Self

from pydantic import BaseModel

from pbig.search.parts import Part
from pbig.search.questions import Choice
from pbig.search.space import Latents, StoredLatent
from pbig.sessions.state import Picture
from pbig.studies.quality import ATTENTION
from pbig.studies.scores import checkpoints
from pbig.studies.session import ParticipantSession, check_in
from pbig.studies.summary import seconds_of


class EstimateToScore(BaseModel):
    answers: int
    seconds: float
    picture: int


class AnswerToScore(BaseModel):
    choice: Choice
    part: Part | None
    pictures: list[int]


class ToScore(BaseModel):
    """A picture is an index into `latents`, which has each distinct one once."""

    format: Literal[1] = 1
    model_version: str
    target: StoredLatent | None
    upload: str | None  # The target, if it isn't generated.
    latents: list[StoredLatent]
    estimates: list[EstimateToScore]  # The last is the result.
    answers: list[AnswerToScore]

    @classmethod
    def of(cls, session: ParticipantSession) -> Self:
        """Takes the session of somebody who has completed, and had a target."""
        latents: dict[bytes, tuple[int, Latents]] = {}

        def index(picture: Picture) -> int:
            latent = session.latent(picture)
            return latents.setdefault(latent.tobytes(), (len(latents), latent))[0]

        estimates = [
            EstimateToScore(answers=answers, seconds=round(seconds, 3), picture=index(picture))
            for answers, seconds, picture in _estimates(session)
        ]
        answers = [
            AnswerToScore(
                choice=answer.choice,
                part=answer.question.asked_part,
                pictures=list(map(index, answer.frame.query)),
            )
            for answer in session.counted
            if answer.choice is not None
            and not answer.words
            and not ((check := check_in(answer.frame)) and check.kind in ATTENTION)
        ]
        return cls(
            model_version=session.created.model_version,
            target=session.created.target,
            upload=session.assignment.upload,
            latents=[latent for _, latent in latents.values()],
            estimates=estimates,
            answers=answers,
        )


def _estimates(session: ParticipantSession) -> list[tuple[int, float, Picture]]:
    """The answers that counted, the seconds spent and the estimate, at each point of the curve."""
    given, counted = session.answers[session.practice_answers :], session.counted
    spent = dict(
        zip((a.observation for a in given), accumulate(map(seconds_of, given)), strict=True)
    )
    seconds = [0.0, *(spent[answer.observation] for answer in counted)]
    # Somebody who starts from a picture of their own has two frames before their first answer.
    shown = {frame.answers: frame.estimate for frame in session.frames}
    reached = [n for n in checkpoints(session.assignment.answers) if n < len(counted)]
    result = len(counted), sum(map(seconds_of, given)), session.result or session.frame.estimate
    return [*((n, seconds[n], shown[n]) for n in reached), result]
