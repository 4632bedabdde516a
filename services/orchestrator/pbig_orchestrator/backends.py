"""Everything that the routes work with, opened and closed together."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from pbig.errors import NotFoundError
from pbig.rpc.clients import GeneratorClient, ModelInfo, RewardClient
from pbig.store.connect import open_store
from pbig.store.interface import Store
from pbig_orchestrator.access import Access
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

    async def model(self, name: str) -> ModelInfo:
        models = await self.generator.models()
        if name not in models:
            raise NotFoundError(f"unknown model {name!r}; choose from: {', '.join(models)}")
        return models[name]


@asynccontextmanager
async def open_backends(settings: OrchestratorSettings) -> AsyncIterator[Backends]:
    async with AsyncExitStack() as stack:
        store = await open_store(settings)
        generator = GeneratorClient(settings.generator_target)
        reward = RewardClient(settings.reward_target)
        for backend in (store, generator, reward):
            stack.push_async_callback(backend.close)
        repository = Repository(store)
        yield Backends(
            store,
            generator,
            reward,
            repository,
            Sessions(repository, reward),
            await Signer.open(store),
            Access(settings, store),
        )
