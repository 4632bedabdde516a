"""Hands a study's sessions to a MAML job, and takes them back when somebody is erased."""

import asyncio

from pbig.artifacts import layout
from pbig.artifacts.interface import Artifacts, off_loop
from pbig.errors import InvalidInputError
from pbig.jobs.records import Job, MamlJob
from pbig.jobs.store import JobStore
from pbig.studies.answers_file import ANSWERS_FILE, encode_sessions
from pbig.studies.study import Study
from pbig.studies.summary import quality_of
from pbig_orchestrator.studies.roster import Roster

_MOST_ANSWERS = 200_000


class Learning:
    def __init__(self, roster: Roster, jobs: JobStore, artifacts: Artifacts) -> None:
        self._roster, self._jobs, self._artifacts = roster, jobs, artifacts

    async def submit(self, study: Study, spec: MamlJob, id: str, model: str | None = None) -> Job:
        """Takes those who completed, consented to training, and have a weight above zero."""
        versions = {arm.model_version for arm in study.frozen.arms}
        if spec.model_version not in versions or not study.spec.flow.searches:
            raise InvalidInputError("study: its searches weren't on this version of this model")
        sessions, room = {}, _MOST_ANSWERS
        async for participant, session in self._roster.sessions(study.id):
            consents = participant.training and participant.status == "completed"
            same_model = session.created.model_version == spec.model_version
            if consents and same_model and room > 0 and quality_of(session).weight:
                choices = session.created.choices
                whole = (o for o in session.history if o.question.ranks_pictures)
                if answers := [o for o in whole if o.weight and len(o.latents) == choices]:
                    sessions[session.id], room = answers, room - len(answers)
        if not sessions:
            raise InvalidInputError(
                "study: no careful participant has consented to training, and answered about "
                "whole pictures"
            )
        file = await asyncio.to_thread(encode_sessions, list(sessions.values()))
        await off_loop(self._artifacts.write, f"{layout.job(id)}/{ANSWERS_FILE}", file)
        job = await self._jobs.submit(spec, id, model)
        for participant_id in sessions:  # An erasure meanwhile couldn't have found the job.
            if await self._roster.repository.was_erased(participant_id):
                await self.forget(study.id)
                return await self._jobs.get(id)
        return job

    async def forget(self, study: str) -> None:
        """Cancels the jobs that learn from it. What they have published stays."""
        async for job in self._jobs.jobs():
            if isinstance(job.spec, MamlJob) and job.spec.study == study:
                await self._jobs.cancel(job.id, "erasure")
                await self.remove_files(job)

    async def remove_files(self, job: Job) -> None:
        await off_loop(self._artifacts.remove_folder, layout.job(job.id))
