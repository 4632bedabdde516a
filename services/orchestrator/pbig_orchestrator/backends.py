"""Everything that the routes work with, opened and closed together."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import partial

from pbig.jobs.board import Board
from pbig.jobs.broker import celery_app
from pbig.jobs.published import History, read_history
from pbig.models.catalog import Aid
from pbig.rpc.clients import GeneratorClient, ModelInfo, RewardClient
from pbig.runtime.tasks import stop
from pbig.store.connect import note_store_in_use, open_store
from pbig.store.interface import Store
from pbig_orchestrator.access import Access
from pbig_orchestrator.admission import Admission
from pbig_orchestrator.chores import repeat
from pbig_orchestrator.health import Health
from pbig_orchestrator.limits import Limits
from pbig_orchestrator.links import Links
from pbig_orchestrator.painter import Painter
from pbig_orchestrator.pictures import Pictures
from pbig_orchestrator.reconciler import Reconciler
from pbig_orchestrator.sessions.archive import Archive
from pbig_orchestrator.sessions.archiver import Archiver
from pbig_orchestrator.sessions.proposer import Proposer
from pbig_orchestrator.sessions.repository import Repository
from pbig_orchestrator.sessions.retention import erase_expired
from pbig_orchestrator.sessions.service import Sessions
from pbig_orchestrator.settings import OrchestratorSettings
from pbig_orchestrator.studies.absences import Absences
from pbig_orchestrator.studies.course import Course
from pbig_orchestrator.studies.departures import Departures
from pbig_orchestrator.studies.enrolment import Enrolment
from pbig_orchestrator.studies.learning import Learning
from pbig_orchestrator.studies.records import Records
from pbig_orchestrator.studies.registry import Registry
from pbig_orchestrator.studies.roster import Roster
from pbig_orchestrator.studies.shared import SharedSearches
from pbig_orchestrator.studies.uploads import Uploads
from pbig_orchestrator.tokens import Signer

_STRAYS_SECONDS = 600  # How often a replica asks whether the daily search for them is due.


@dataclass(frozen=True)
class Studies:
    records: Records
    registry: Registry
    enrolment: Enrolment
    departures: Departures
    absences: Absences
    roster: Roster
    searches: SharedSearches
    learning: Learning
    uploads: Uploads


@dataclass(frozen=True)
class Backends:
    store: Store
    generator: GeneratorClient
    reward: RewardClient
    painter: Painter
    repository: Repository
    sessions: Sessions
    links: Links
    access: Access
    admission: Admission
    health: Health
    board: Board
    reconciler: Reconciler
    limits: Limits
    pictures: Pictures
    studies: Studies

    async def published(self, aid: Aid, model: ModelInfo) -> History:
        return await read_history(self.store, aid, model.version, model.shipped[aid])


@asynccontextmanager
async def open_backends(settings: OrchestratorSettings) -> AsyncIterator[Backends]:
    async with AsyncExitStack() as stack:
        store = await stack.enter_async_context(open_store(settings))
        note_store_in_use(settings)
        generator = GeneratorClient(settings.generator_target, settings)
        reward = RewardClient(settings.reward_target, settings)
        stack.push_async_callback(generator.replicas.close)
        stack.push_async_callback(reward.replicas.close)
        archive, board = Archive(store, settings.home), Board(store)
        admission, archiver = Admission(settings, store), Archiver(store, archive, settings)
        repository = Repository(store, archive, settings.session_cache_megabytes << 20)
        painter = Painter(generator, settings.image_cache_megabytes << 20, admission.load)
        reconciler, seconds = Reconciler(board, celery_app(settings)), settings.reconcile_seconds
        signer = await Signer.open(store)
        limits, proposer = Limits(settings, store, signer), Proposer(reward)

        records, uploads = Records(store), Uploads(settings.home)
        roster, searches = Roster(records, repository), SharedSearches(records, repository, reward)
        course = Course(records, repository, proposer, searches)
        sessions = Sessions(
            repository, proposer, course, painter, limits, admission.load, settings.max_events
        )
        learning = Learning(roster, board, settings.home)
        departures = Departures(records, repository, learning)
        absences = Absences(records, repository, sessions, course, departures)
        registry = Registry(records, generator, uploads, departures)
        enrolment = Enrolment(records, repository, sessions, absences, signer, admission, limits)

        chores = [
            repeat("reconcile", reconciler.reconcile, seconds, reconciler.woken),
            repeat("measure", admission.measure_store, seconds),
            repeat("patrol", absences.patrol, seconds),
            repeat("shared", searches.catch_up, seconds),
            repeat("archive", archiver.file_listed, seconds),
            repeat("idle", lambda: archiver.file_idle(admission.fullness), seconds),
            repeat("strays", archiver.remove_strays, _STRAYS_SECONDS),
        ]
        if days := settings.retention_days:
            expire = partial(erase_expired, store, repository, days)
            chores.append(repeat("retention", expire, seconds))
        stack.push_async_callback(searches.close)
        stack.push_async_callback(stop, [asyncio.create_task(chore) for chore in chores])
        yield Backends(
            store,
            generator,
            reward,
            painter,
            repository,
            sessions,
            Links(settings.base_url, signer),
            Access(settings, store, signer),
            admission,
            Health(store, signer, generator, reward),
            board,
            reconciler,
            limits,
            Pictures(painter, uploads, repository, searches),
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
            ),
        )
