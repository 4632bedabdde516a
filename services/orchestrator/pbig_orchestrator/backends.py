"""Everything that the routes work with, opened and closed together."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import partial

from pbig.artifacts.interface import Artifacts
from pbig.artifacts.store import open_artifacts
from pbig.jobs.broker import celery_app
from pbig.jobs.store import JobStore
from pbig.models.migration import migrate_releases
from pbig.models.releases import Releases
from pbig.rpc.clients import GeneratorClient, RewardClient
from pbig.runtime.periodic import periodically
from pbig.runtime.tasks import stop
from pbig.store.connect import note_store_in_use, open_store
from pbig.store.interface import Store
from pbig_orchestrator.access import Access
from pbig_orchestrator.admission import Admission
from pbig_orchestrator.background.app_index import list_by_app
from pbig_orchestrator.background.archiver import Archiver
from pbig_orchestrator.background.expiry import Expiry
from pbig_orchestrator.background.reconciler import Reconciler
from pbig_orchestrator.background.retention import erase_expired
from pbig_orchestrator.background.scoring import Scoring
from pbig_orchestrator.health import Health
from pbig_orchestrator.image_cache import ImageCache
from pbig_orchestrator.limits import Limits
from pbig_orchestrator.links import Links
from pbig_orchestrator.pictures import Pictures
from pbig_orchestrator.repositories.archive import Archive
from pbig_orchestrator.repositories.outbox import Outbox
from pbig_orchestrator.repositories.sessions import SessionRepository
from pbig_orchestrator.repositories.studies import StudyRepository
from pbig_orchestrator.repositories.uploads import Uploads
from pbig_orchestrator.sessions.look_ahead import LookAhead
from pbig_orchestrator.sessions.proposer import Proposer
from pbig_orchestrator.sessions.screens import Screens
from pbig_orchestrator.sessions.service import Sessions
from pbig_orchestrator.settings import OrchestratorSettings
from pbig_orchestrator.studies.absences import Absences
from pbig_orchestrator.studies.departures import Departures
from pbig_orchestrator.studies.enrolment import Enrolment
from pbig_orchestrator.studies.learning import Learning
from pbig_orchestrator.studies.participation import Participation
from pbig_orchestrator.studies.registry import Registry
from pbig_orchestrator.studies.roster import Roster
from pbig_orchestrator.studies.secure_links import SecureLinks
from pbig_orchestrator.studies.shared import SharedSearches
from pbig_orchestrator.studies.tallies import Tallies
from pbig_orchestrator.tokens import Signer
from pbig_orchestrator.webhooks.delivery import Webhooks

_STRAYS_SECONDS = 600  # How often a replica asks whether the daily search for them is due.


@dataclass(frozen=True)
class Studies:
    records: StudyRepository
    registry: Registry
    enrolment: Enrolment
    departures: Departures
    absences: Absences
    roster: Roster
    searches: SharedSearches
    learning: Learning
    uploads: Uploads
    scoring: Scoring
    secure_links: SecureLinks
    tallies: Tallies


@dataclass(frozen=True)
class Backends:
    store: Store
    artifacts: Artifacts
    generator: GeneratorClient
    reward: RewardClient
    images: ImageCache
    repository: SessionRepository
    sessions: Sessions
    screens: Screens
    links: Links
    access: Access
    admission: Admission
    health: Health
    jobs: JobStore
    reconciler: Reconciler
    limits: Limits
    pictures: Pictures
    releases: Releases
    studies: Studies
    webhooks: Webhooks


@asynccontextmanager
async def open_backends(settings: OrchestratorSettings) -> AsyncIterator[Backends]:
    async with AsyncExitStack() as stack:
        store = await stack.enter_async_context(open_store(settings))
        note_store_in_use(settings)
        await migrate_releases(store, settings)
        artifacts = open_artifacts(settings)
        generator = GeneratorClient(settings.generator_target, settings)
        reward = RewardClient(settings.reward_target, settings, generator.pace)
        stack.push_async_callback(generator.close)
        stack.push_async_callback(reward.replicas.close)
        archive, jobs = Archive(store, artifacts), JobStore(store)
        admission, archiver = Admission(settings, store), Archiver(store, archive, settings)
        repository = SessionRepository(store, archive, settings.session_cache_megabytes << 20)
        images = ImageCache(generator, settings.image_cache_megabytes << 20, admission.load)
        reconciler, seconds = Reconciler(jobs, celery_app(settings)), settings.reconcile_seconds
        signer = await Signer.open(store)
        limits, proposer = Limits(settings, store, signer), Proposer(reward, images)
        links, access = Links(settings.base_url, signer), Access(settings, store, signer)
        webhooks = Webhooks(Outbox(store), access.keys, links, settings)
        stack.push_async_callback(webhooks.close)

        records, uploads = StudyRepository(store), Uploads(artifacts)
        roster, searches = Roster(records, repository), SharedSearches(records, repository, reward)
        host = Participation(records, repository, proposer, searches)
        ahead = LookAhead(repository, host, images, admission, settings.look_ahead)
        stack.push_async_callback(ahead.close)
        sessions = Sessions(
            repository,
            proposer,
            host,
            images,
            ahead,
            limits,
            admission,
            access,
            webhooks,
            settings.max_events,
        )
        learning = Learning(roster, jobs, artifacts)
        departures = Departures(records, repository, learning)
        absences = Absences(records, repository, sessions)
        registry = Registry(records, generator, uploads, departures)
        enrolment = Enrolment(records, repository, sessions, absences, signer, admission, limits)
        scoring, tallies = Scoring(roster, jobs, reconciler.woken), Tallies(roster)

        timers = [
            periodically("scoring", scoring.submit_due, seconds),
            periodically("tallies", tallies.catch_up, seconds),
            periodically("reconcile", reconciler.reconcile, seconds, reconciler.woken),
            periodically("measure", admission.measure_store, seconds),
            periodically(
                "patrol", Expiry(records, repository, absences, departures).expire_idle, seconds
            ),
            periodically("webhooks", webhooks.send_due, seconds, webhooks.woken),
            periodically("notices", webhooks.measure, seconds),
            periodically("shared", searches.catch_up, seconds),
            periodically("archive", archiver.file_listed, seconds),
            periodically("idle", lambda: archiver.file_idle(admission.fullness), seconds),
            periodically("apps", partial(list_by_app, store, signer), 60),
            periodically("strays", archiver.remove_strays, _STRAYS_SECONDS),
        ]
        if days := settings.retention_days:
            expire = partial(erase_expired, store, repository, days)
            timers.append(periodically("retention", expire, seconds))
        stack.push_async_callback(searches.close)
        stack.push_async_callback(stop, [asyncio.create_task(timer) for timer in timers])
        yield Backends(
            store,
            artifacts,
            generator,
            reward,
            images,
            repository,
            sessions,
            Screens(generator, images, admission.load),
            links,
            access,
            admission,
            Health(store, signer, generator, reward),
            jobs,
            reconciler,
            limits,
            Pictures(images, uploads, repository, searches),
            Releases(artifacts),
            Studies(
                records,
                registry,
                enrolment,
                departures,
                absences,
                roster,
                searches,
                learning,
                uploads,
                scoring,
                SecureLinks(str(settings.prolific_keys_url)),
                tallies,
            ),
            webhooks,
        )
