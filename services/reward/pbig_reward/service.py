"""The reward service's gRPC surface."""

import asyncio
import contextvars
from contextlib import nullcontext, suppress
from functools import lru_cache, partial

import torch
import uvloop
from prometheus_client import Counter, Gauge

from pbig.errors import InvalidInputError, PbigError, UnavailableError
from pbig.models.catalog import Catalog
from pbig.models.folder import ModelFolder
from pbig.models.weights import read_embedding, read_warm_start
from pbig.rpc import codec
from pbig.rpc.channel import CacheMissError
from pbig.rpc.server import serve
from pbig.runtime.compute import CPU, best_device, torch_executor
from pbig.runtime.load import Load
from pbig.search.history import CHOICES, Observation
from pbig.search.settings import DEFAULT_STRATEGY, STRATEGIES, parse_settings
from pbig.search.space import Latents, SearchSpace
from pbig.search.strategy import Foreknowledge, Refiner, Strategy, create_strategy
from pbig.v1 import reward_pb2 as pb
from pbig.v1 import reward_pb2_grpc
from pbig_reward.cache import StrategyCache
from pbig_reward.critic import RemoteDiscriminator
from pbig_reward.settings import RewardSettings

_STEPS = Counter("pbig_reward_steps", "Steps, by where their state came from", ["state"])
for state in ("new", "cached", "repeated", "rebuilt"):
    _STEPS.labels(state)
_BACKLOG = Gauge("pbig_reward_backlog", "Steps that are waiting or running")
_LOAD = Gauge("pbig_reward_load", "Steps that are waiting or running, averaged")
# The cost of a prior grows with the square of the latent, and a start must stay quick.
_MOST_WARMED, _LARGEST_WARMED = 8, 512


class RewardService(reward_pb2_grpc.RewardServiceServicer):
    def __init__(self, settings: RewardSettings, discriminator: RemoteDiscriminator) -> None:
        self._cache = StrategyCache(settings.cache_megabytes << 20, settings.cache_seconds)
        self._executor = torch_executor(settings.step_workers, settings.torch_threads)
        self._catalog = Catalog(settings.home)
        self._embedding = lru_cache(32)(partial(read_embedding, self._catalog))
        self._discriminator = discriminator
        self._max_backlog, self._load = settings.max_backlog, Load()
        # Entering a device slows every operation a little, which a CPU is spared.
        device = best_device(settings.device)
        self._on_device = nullcontext if device == CPU else partial(torch.device, device)
        _BACKLOG.set_function(lambda: self._load.now)
        _LOAD.set_function(self._load.average)

    async def Step(self, request: pb.StepRequest, context: object) -> pb.StepResponse:
        if self._load.now >= self._max_backlog:
            raise UnavailableError("the queue is full")

        def step() -> pb.StepResponse:
            with self._on_device():
                return self._step(request)

        with self._load.holding():
            return await asyncio.get_running_loop().run_in_executor(
                self._executor, contextvars.copy_context().run, step
            )

    async def warm_up(self) -> None:
        """Does what a first step would, since a new replica gets its share of searches all at once.

        That is importing much of torch, and fitting the prior that each model's searches share.
        """
        space = SearchSpace(prior="normal", noise_dim=32)
        for settings in STRATEGIES.values():
            strategy = create_strategy(settings(), space, 0, Foreknowledge())
            candidates = (await asyncio.to_thread(strategy.propose, space, None, 2, 0)).candidates
            await asyncio.to_thread(strategy.observe, [Observation(candidates[:2], 0)])
        offered = self._catalog.current(lambda *_: None)  # The generator reports damaged ones.
        small = [folder for folder in offered.values() if folder.space.dim <= _LARGEST_WARMED]
        for folder in small[:_MOST_WARMED]:
            with suppress(PbigError):  # Its first session will be told.
                await asyncio.get_running_loop().run_in_executor(
                    self._executor, self._fit_prior, folder
                )

    def _fit_prior(self, folder: ModelFolder) -> None:
        id = self._catalog.shipped("embedding", folder.version) or ""
        known = Foreknowledge(None, self._embedding(id, folder.version))
        with self._on_device():
            create_strategy(parse_settings(DEFAULT_STRATEGY), folder.space, 0, known)

    def _step(self, request: pb.StepRequest) -> pb.StepResponse:
        space = codec.decode_space(request.space)
        observations = [codec.decode_observation(item, space) for item in request.observations]
        estimate = None
        if request.HasField("estimate"):
            estimate = codec.decode_latent(request.estimate, space, "estimate")
        if request.choices not in CHOICES:
            raise InvalidInputError(f"choices must be from {CHOICES[0]} to {CHOICES[-1]}")

        encoded = (item.SerializeToString(deterministic=True) for item in request.observations)
        key = codec.history_key(request.base_key or codec.first_key(request), encoded)
        strategy = self._cache.take(key)
        if strategy is None:
            strategy = self._starting_point(request, space)
            strategy.observe(observations)
        else:
            _STEPS.labels("repeated").inc()
        critic = None
        if request.search.has_discriminator:
            critic = partial(self._discriminator.gradient, request.search.model_version)
        try:
            proposal = strategy.propose(space, estimate, request.choices, request.turn, critic)
            reply = codec.encode_proposal(proposal)
            if request.refine:
                reply.refinements.CopyFrom(_refine(strategy, space, estimate, request.turn))
        finally:
            self._cache.put(key, strategy)
        return reply

    def _starting_point(self, request: pb.StepRequest, space: SearchSpace) -> Strategy:
        search = request.search
        if not request.base_key:
            settings = parse_settings(search.strategy, search.settings or "{}")
            _STEPS.labels("rebuilt" if request.observations else "new").inc()
            start = None
            if search.HasField("start"):
                start = codec.decode_latent(search.start, space, "start")
            known = Foreknowledge(
                read_warm_start(self._catalog, search.warm_start, search.model_version),
                self._embedding(search.embedding, search.model_version),
                start,
            )
            return create_strategy(settings, space, search.seed, known)
        strategy = self._cache.take(request.base_key)
        if strategy is None:
            raise CacheMissError("this history isn't cached; send all of it")
        _STEPS.labels("cached").inc()
        return strategy


def _refine(
    strategy: Strategy, space: SearchSpace, estimate: Latents | None, turn: int
) -> pb.Refinements:
    if estimate is None or not isinstance(strategy, Refiner):
        raise InvalidInputError("refinements need an estimate, and a strategy that offers them")
    refinements = strategy.refine(space, estimate, turn)
    return pb.Refinements(
        alternatives=codec.encode_tensor(refinements.alternatives),
        sliders=codec.encode_tensor(refinements.sliders),
    )


def run(settings: RewardSettings) -> None:
    uvloop.run(_serve(settings))


async def _serve(settings: RewardSettings) -> None:
    discriminator = RemoteDiscriminator(settings.generator_target, settings)
    service = RewardService(settings, discriminator)
    try:
        await serve(
            settings,
            pb.DESCRIPTOR.services_by_name["RewardService"],
            partial(reward_pb2_grpc.add_RewardServiceServicer_to_server, service),
            service.warm_up,
        )
    finally:
        await discriminator.replicas.close()
