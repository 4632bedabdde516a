"""A study's figures so far, by arm."""

from collections import Counter, defaultdict
from collections.abc import AsyncIterator
from statistics import fmean

from pydantic import BaseModel, Field

from pbig.studies.participant import Participant, ParticipantStatus
from pbig.studies.study import Study


class ArmProgress(BaseModel):
    """The means are over those who completed or are under way, and aren't unreliable."""

    name: str
    statuses: dict[ParticipantStatus, int]
    flagged: int
    answers: int
    likeness: float | None
    distances: dict[int, float]
    seconds: dict[int, float]


class Identification(BaseModel):
    """How often judges picked the target, for the results of one arm."""

    arm: str
    hits: int
    tries: int
    rate: float
    interval: tuple[float, float] = Field(description="Wilson's, 95%, taking tries as independent")


class _Tally:
    def __init__(self) -> None:
        self.statuses, self.flagged, self.answers = Counter[ParticipantStatus](), 0, 0
        self.likeness: list[int] = []
        self.distances: defaultdict[int, list[float]] = defaultdict(list)
        self.seconds: defaultdict[int, list[float]] = defaultdict(list)


async def measure(
    study: Study, participants: AsyncIterator[Participant]
) -> tuple[list[ArmProgress], list[Identification]]:
    tallies, hits, tries = (
        {arm.name: _Tally() for arm in study.spec.arms},
        Counter[str](),
        Counter[str](),
    )
    async for participant in participants:
        tally, summary = tallies[participant.arm], participant.summary
        tally.statuses["withdrawn" if participant.withdrawn else participant.status] += 1
        if summary is None:
            continue
        tally.answers += summary.answers
        tally.flagged += bool(summary.quality.flags)
        if not summary.quality.weight or participant.held_place is None:
            continue
        tally.likeness += [summary.likeness] if summary.likeness else []
        for points, curve in (
            (tally.distances, summary.distances),
            (tally.seconds, summary.seconds),
        ):
            for answers, value in curve.items():
                points[answers].append(value)
        for arm, (hit, tried) in summary.line_ups.items():
            hits[arm] += hit
            tries[arm] += tried
    arms = [
        ArmProgress(
            name=name,
            statuses=tally.statuses,
            flagged=tally.flagged,
            answers=tally.answers,
            likeness=fmean(tally.likeness) if tally.likeness else None,
            distances=_means(tally.distances),
            seconds=_means(tally.seconds),
        )
        for name, tally in tallies.items()
    ]
    return arms, [identification(arm, hits[arm], tries[arm]) for arm in sorted(tries)]


def identification(arm: str, hits: int, tries: int) -> Identification:
    z2 = 1.96**2
    centre = (hits + z2 / 2) / (tries + z2)
    half = (z2 * (hits * (tries - hits) / tries + z2 / 4)) ** 0.5 / (tries + z2)
    interval = (max(centre - half, 0), min(centre + half, 1))
    return Identification(arm=arm, hits=hits, tries=tries, rate=hits / tries, interval=interval)


def _means(points: dict[int, list[float]]) -> dict[int, float]:
    return {answers: round(fmean(values), 3) for answers, values in sorted(points.items())}
