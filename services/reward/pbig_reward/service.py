"""The reward service's gRPC surface."""

import asyncio
import contextvars
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import lru_cache, partial
from typing import Any, TypeVar

import torch
import uvloop
from prometheus_client import Counter, Gauge
from pydantic import TypeAdapter, ValidationError

from pbig.errors import InvalidInputError, PbigError, UnavailableError
from pbig.models.catalog import Catalog
from pbig.rpc import codec
from pbig.rpc.channel import CacheMissError
from pbig.rpc.clients import GeneratorClient
from pbig.rpc.server import serve
from pbig.runtime.compute import CPU, best_device, torch_executor
from pbig.runtime.load import Load
from pbig.search.blas import one_blas_thread
from pbig.search.questions import Observation
from pbig.search.registry import BUILT_IN, find_strategy
from pbig.search.search import Search
from pbig.search.space import Latents, SearchSpace
from pbig.v1 import reward_pb2 as pb
from pbig.v1 import reward_pb2_grpc
from pbig_reward.cache import SearchCache
from pbig_reward.remote_model import RemoteModel
from pbig_reward.settings import RewardSettings

_STEPS = Counter("pbig_reward_steps", "Steps, by where their state came from", ["state"])
for state in ("new", "cached", "repeated", "rebuilt"):
    _STEPS.labels(state)
_BACKLOG = Gauge("pbig_reward_backlog", "Steps that are waiting or running")
_LOAD = Gauge("pbig_reward_load", "Steps that are waiting or running, averaged")
# The cost of a prior grows with the square of the latent, and a start must stay quick.
_MOST_WARMED, _LARGEST_WARMED = 8, 512
_SETTINGS = TypeAdapter(dict[str, Any])

_Reply = TypeVar("_Reply")


class RewardService(reward_pb2_grpc.RewardServiceServicer):
    def __init__(self, settings: RewardSettings, generator: GeneratorClient) -> None:
        self._cache = SearchCache(settings.cache_megabytes << 20, settings.cache_seconds)
        self._executor = torch_executor(settings.step_workers, settings.torch_threads)
        self._catalog = Catalog(settings)
        self._artifact = lru_cache(32)(self._catalog.read)
        self._model = partial(RemoteModel, generator, asyncio.get_running_loop())
        self._max_backlog, self._load = settings.max_backlog, Load()
        # Entering a device slows every operation a little, which a CPU is spared.
        device = best_device(settings.device)
        self._on_device = nullcontext if device == CPU else partial(torch.device, device)
        _BACKLOG.set_function(lambda: self._load.now)
        _LOAD.set_function(self._load.average)

    async def Propose(self, request: pb.StepRequest, context: object) -> pb.Proposal:
        return codec.encode_proposal(await self._queued(request, Search.propose))

    async def Refine(self, request: pb.StepRequest, context: object) -> pb.Refinements:
        refinements = await self._queued(request, Search.refine)
        return pb.Refinements(
            alternatives=codec.encode_tensor(refinements.alternatives),
            sliders=codec.encode_tensor(refinements.sliders),
        )

    async def warm_up(self) -> None:
        """Does what a first step would, since a new replica gets its share of searches all at once.

        That is importing much of torch, and fitting the prior that each model's searches share.
        """
        await asyncio.get_running_loop().run_in_executor(self._executor, self._warm_up)

    def _warm_up(self) -> None:
        offered = self._catalog.spaces(lambda *_: None)  # The generator reports damaged ones.
        small = [version for version, space in offered.items() if space.dim <= _LARGEST_WARMED]
        with self._on_device():
            for strategy in BUILT_IN:
                model = self._model("", SearchSpace(prior="normal", noise_dim=32), False)
                search = Search(model, seed=0, strategy=strategy)
                search.observe([Observation.of(search.propose(None, 0).queries[0].latents, 0)])
            for version in small[:_MOST_WARMED]:
                with suppress(PbigError):  # Its first session will be told.
                    model = self._model(version, offered[version], False)
                    model.learned = self._catalog.learned(version)
                    Search(model, interview=True).propose(None, 0)

    async def _queued(
        self, request: pb.StepRequest, step: Callable[[Search, Latents | None, int], _Reply]
    ) -> _Reply:
        if self._load.now >= self._max_backlog:
            raise UnavailableError("the queue is full")

        def run() -> _Reply:
            space, estimate = codec.decode_space(request.space), None
            if request.HasField("estimate"):
                estimate = codec.decode_latent(request.estimate, space, "estimate")
            with self._on_device(), self._search(request, space) as search:
                return step(search, estimate, request.turn)

        with self._load.holding():
            return await asyncio.get_running_loop().run_in_executor(
                self._executor, contextvars.copy_context().run, run
            )

    @contextmanager
    def _search(self, request: pb.StepRequest, space: SearchSpace) -> Iterator[Search]:
        """The search once it has learned the request's observations. It is cached afterwards."""
        base = request.base_key
        observations = [codec.decode_observation(item, space) for item in request.observations]
        encoded = (item.SerializeToString(deterministic=True) for item in request.observations)
        id, key = request.search.id, codec.history_key(base or codec.first_key(request), encoded)
        if (search := self._cache.take(id, key)) is not None:
            _STEPS.labels("repeated").inc()
        else:
            if not base:
                search = self._create(request.search, space)
                _STEPS.labels("rebuilt" if observations else "new").inc()
            elif (search := self._cache.take(id, base)) is not None:
                self._cache.keep_snapshot(id, base, search)
                _STEPS.labels("cached").inc()
            else:
                raise CacheMissError("this history isn't cached; send all of it")
            search.observe(observations)
        try:
            yield search
        finally:
            self._cache.put(key, search)

    def _create(self, pinned: pb.Search, space: SearchSpace) -> Search:
        kind, artifact = find_strategy(pinned.strategy).artifact, None
        if kind and pinned.artifact:
            artifact = self._artifact(kind, pinned.model_version, pinned.artifact)
        try:
            settings = _SETTINGS.validate_json(pinned.settings or "{}")
        except ValidationError:
            raise InvalidInputError("settings must be a JSON object") from None
        return Search(
            self._model(pinned.model_version, space, pinned.has_discriminator),
            choices=pinned.choices,
            seed=pinned.seed,
            strategy=pinned.strategy,
            settings=settings,
            condition=space,
            parts=pinned.parts,
            interview=pinned.HasField("interviewer")
            and codec.decode_interviewer(pinned.interviewer),
            start=codec.decode_tensor(pinned.start) if pinned.HasField("start") else None,
            artifact=artifact,
        )


def run(settings: RewardSettings) -> None:
    with one_blas_thread():  # So no step has to set that limit, and lift it again.
        uvloop.run(_serve(settings))


async def _serve(settings: RewardSettings) -> None:
    generator = GeneratorClient(settings.generator_target, settings)
    service = RewardService(settings, generator)
    try:
        await serve(
            settings,
            pb.DESCRIPTOR.services_by_name["RewardService"],
            partial(reward_pb2_grpc.add_RewardServiceServicer_to_server, service),
            service.warm_up,
        )
    finally:
        await generator.close()
