"""Everything that the routes work with, opened and closed together."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from pbig.errors import NotFoundError
from pbig.jobs.board import Board
from pbig.jobs.broker import celery_app
from pbig.jobs.published import History, read_history
from pbig.models.catalog import Aid
from pbig.rpc.clients import GeneratorClient, ModelInfo, RewardClient
from pbig.store.connect import open_store
from pbig.store.interface import Store
from pbig_orchestrator.access import Access
from pbig_orchestrator.admission import Admission
from pbig_orchestrator.chores import repeat
from pbig_orchestrator.links import Links
from pbig_orchestrator.painter import Painter
from pbig_orchestrator.reconciler import Reconciler
from pbig_orchestrator.sessions.archive import Archive
from pbig_orchestrator.sessions.archiver import Archiver
from pbig_orchestrator.sessions.repository import Repository
from pbig_orchestrator.sessions.service import Sessions
from pbig_orchestrator.settings import OrchestratorSettings
from pbig_orchestrator.tokens import Signer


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
    board: Board
    reconciler: Reconciler

    async def model(self, name: str) -> ModelInfo:
        models = await self.generator.models()
        if name not in models:
            raise NotFoundError(f"unknown model {name!r}; choose from: {', '.join(models)}")
        return models[name]

    async def published(self, aid: Aid, model: ModelInfo) -> History:
        return await read_history(self.store, aid, model.version, model.shipped[aid])


@asynccontextmanager
async def open_backends(settings: OrchestratorSettings) -> AsyncIterator[Backends]:
    async with AsyncExitStack() as stack:
        store = await stack.enter_async_context(open_store(settings))
        generator = GeneratorClient(settings.generator_target, settings)
        reward = RewardClient(settings.reward_target, settings)
        stack.push_async_callback(generator.replicas.close)
        stack.push_async_callback(reward.replicas.close)
        archive, board, admission = Archive(settings.home), Board(store), Admission(settings, store)
        repository = Repository(store, archive, settings.session_cache_megabytes << 20)
        painter = Painter(generator, settings.image_cache_megabytes << 20, admission.load)
        reconciler, seconds = Reconciler(board, celery_app(settings)), settings.reconcile_seconds
        chores = [
            repeat("reconcile", reconciler.reconcile, seconds, reconciler.woken),
            repeat("measure", admission.measure_store, seconds),
        ]
        if settings.redis_url:  # SQLite is on disk already.
            chores.append(repeat("archive", Archiver(store, archive).tidy, seconds))
        for chore in chores:
            stack.callback(asyncio.create_task(chore).cancel)
        yield Backends(
            store,
            generator,
            reward,
            painter,
            repository,
            Sessions(repository, reward, painter, admission.load),
            Links(settings.base_url, await Signer.open(store)),
            Access(settings, store),
            admission,
            board,
            reconciler,
        )
