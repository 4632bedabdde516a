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
from pbig_orchestrator.reconciler import Reconciler
from pbig_orchestrator.sessions.repository import Repository
from pbig_orchestrator.sessions.service import Sessions
from pbig_orchestrator.settings import OrchestratorSettings
from pbig_orchestrator.tokens import Signer


@dataclass(frozen=True)
class Backends:
    store: Store
    generator: GeneratorClient
    reward: RewardClient
    repository: Repository
    sessions: Sessions
    signer: Signer
    access: Access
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
        generator = GeneratorClient(settings.generator_target)
        reward = RewardClient(settings.reward_target)
        stack.push_async_callback(generator.close)
        stack.push_async_callback(reward.close)
        repository, board = Repository(store), Board(store)
        reconciler = Reconciler(board, celery_app(settings), settings.reconcile_seconds)
        stack.callback(asyncio.create_task(reconciler.run()).cancel)
        yield Backends(
            store,
            generator,
            reward,
            repository,
            Sessions(repository, reward),
            await Signer.open(store),
            Access(settings, store),
            board,
            reconciler,
        )
