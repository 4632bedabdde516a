"""Takes a study's participants one by one, and makes its report in memory that doesn't grow."""

from collections import Counter
from collections.abc import Sequence, Set
from datetime import UTC, datetime

from pbig.studies.participant import Participant, ParticipantStatus
from pbig.studies.places import StudyStatus
from pbig.studies.report import prose
from pbig.studies.report.examples import Examples
from pbig.studies.report.figures import (
    Analysis,
    ArmDesign,
    MeasureLabel,
    StudyReport,
    StudyVersion,
)
from pbig.studies.report.line_ups import LineUps, Try
from pbig.studies.report.measures import MEASURES
from pbig.studies.report.outcomes import Outcomes
from pbig.studies.response_fit import ResponseSample
from pbig.studies.scores import Scores
from pbig.studies.spec import Arm
from pbig.studies.study import Study
from pbig.studies.versions import Version


def counts(participant: Participant) -> bool:
    """Whether they completed, and have left their answers with us."""
    return participant.counted_status == "completed"


def is_flagged(participant: Participant) -> bool:
    return bool(participant.summary and participant.summary.quality.flags)


class _Population:
    """Everybody, or those without a flag."""

    def __init__(self, study: Study) -> None:
        self.study, self.outcomes = study, Outcomes(study)
        self.line_ups: dict[str, LineUps] = {}

    def add_judge(self, line_up: Study, source: Study, arm: str, tries: Sequence[Try]) -> None:
        if line_up.id not in self.line_ups:
            self.line_ups[line_up.id] = LineUps(line_up, source)
        self.line_ups[line_up.id].add(arm, tries)

    def analysis(self) -> Analysis:
        analysis = Analysis(
            statement="",
            people=self.outcomes.people,
            arms=self.outcomes.arms(),
            differences=self.outcomes.differences(),
            line_ups=[each for study in self.line_ups.values() for each in study.figures()],
        )
        analysis.statement = prose.statement(self.study, analysis)
        return analysis


class ReportBuilder:
    def __init__(self, study: Study) -> None:
        self._study, self.examples = study, Examples(study)
        self._everyone, self._unflagged = _Population(study), _Population(study)
        self._statuses = {arm.name: Counter[ParticipantStatus]() for arm in study.spec.arms}
        self._flagged, self._unscored = Counter[str](), Counter[str]()
        self._distractors = 0
        self._calibrated_slope: float | None = None
        self._versions, self._responses = Counter[int](), ResponseSample(study.spec.judge)

    def add(self, participant: Participant, scores: Scores | None) -> None:
        self._statuses[participant.arm][participant.counted_status] += 1
        if not counts(participant):
            return
        self._versions[participant.study_version] += 1
        self._unscored[participant.arm] += participant.target is not None and scores is None
        self._distractors = max(self._distractors, scores.distractors if scores else 0)
        self._everyone.outcomes.add(participant, scores)
        if is_flagged(participant):
            self._flagged[participant.arm] += 1
            return
        self._unflagged.outcomes.add(participant, scores)
        self.examples.add(participant, scores)
        if scores:
            self._responses.add(scores.answers)
            self._calibrated_slope = scores.calibrated_slope

    def add_judge(
        self,
        line_up: Study,
        source: Study,
        judge: Participant,
        tries: Sequence[Try],
        flagged_subjects: Set[str],
    ) -> None:
        """Leaving out the flagged leaves out both their judgments and their results."""
        self._everyone.add_judge(line_up, source, judge.arm, tries)
        if not is_flagged(judge):
            kept = [one for one in tries if one.subject not in flagged_subjects]
            self._unflagged.add_judge(line_up, source, judge.arm, kept)

    def report(
        self, status: StudyStatus, edits: Sequence[Version] = (), unreadable: int = 0
    ) -> StudyReport:
        """It may compute for seconds. `unreadable` counts the participants who were left out."""
        study, everyone = self._study, self._everyone.analysis()
        report = StudyReport(
            study=study.id,
            name=study.spec.name,
            mode=study.spec.mode,
            status=status,
            answers=study.spec.answers,
            judge=study.spec.judge,
            made_at=datetime.now(UTC),
            measures=[
                MeasureLabel(name=name, label=measure.label, meaning=measure.meaning)
                for name, measure in MEASURES.items()
                if any(name in arm.measures for arm in everyone.arms)
            ],
            everyone=everyone,
            unflagged=self._unflagged.analysis(),
            unscored=self._unscored.total(),
            notes=[],
            method=prose.method(study, everyone, self._distractors),
            design=[self._design(arm) for arm in study.spec.arms],
            versions=self._history(edits),
            response=self._responses.fit(self._calibrated_slope),
        )
        report.notes = list(prose.notes(study, report, self._everyone.outcomes.targets, unreadable))
        return report

    def _design(self, arm: Arm) -> ArmDesign:
        spec, frozen = self._study.spec, self._study.frozen_arm(arm.name)
        return ArmDesign(
            name=arm.name,
            model=spec.model_in(arm),
            model_version=frozen.model_version,
            strategy=arm.strategy,
            settings=frozen.settings,
            choices=spec.choices_in(arm),
            parts=arm.parts,
            interview=arm.interview,
            aids=spec.aids_in(arm),
            condition=spec.condition | arm.condition,
            told_attributes=arm.told_attributes,
            statuses=self._statuses[arm.name],
            flagged=self._flagged[arm.name],
            unscored=self._unscored[arm.name],
        )

    def _history(self, edits: Sequence[Version]) -> list[StudyVersion]:
        """Nobody saw a draft, so the history begins with the version that opened."""
        if not (later := [edit for edit in edits if not edit.draft]):
            return []
        first = Version(version=later[0].version - 1, at=self._study.opened_at or later[0].at)
        return [
            StudyVersion(
                version=each.version,
                at=each.at,
                changed=[*each.changes],
                people=self._versions[each.version],
            )
            for each in (first, *later)
        ]
