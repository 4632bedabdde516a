"""Async clients of the generator and reward services."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc

from pbig.errors import UnavailableError
from pbig.models.catalog import Aid
from pbig.models.images import Pixels
from pbig.rpc import codec
from pbig.rpc.channel import CHANNEL_OPTIONS, DEADLINE_SECONDS, CacheMissError, calling
from pbig.runtime.logs import request_metadata
from pbig.search.history import Observation, Proposal, Refinements
from pbig.search.space import Latents, SearchSpace
from pbig.v1 import common_pb2, generator_pb2, generator_pb2_grpc, reward_pb2, reward_pb2_grpc


@dataclass(frozen=True)
class ModelInfo:
    name: str
    version: str
    description: str
    credit: str
    image_size: int
    space: SearchSpace
    has_discriminator: bool
    shipped: dict[Aid, str | None]


class _Client:
    def __init__(self, service: str, target: str) -> None:
        self._service = service
        self._channel = grpc.aio.insecure_channel(target, CHANNEL_OPTIONS)

    async def check(self) -> None:
        """Raises `UnavailableError` unless the service says that it is serving."""
        health: Any = health_pb2_grpc.HealthStub(self._channel)
        with calling(self._service):
            reply = await health.Check(health_pb2.HealthCheckRequest(), timeout=2)
        if reply.status != health_pb2.HealthCheckResponse.SERVING:
            raise UnavailableError(f"the {self._service} service isn't serving")

    async def close(self) -> None:
        await self._channel.close()


class GeneratorClient(_Client):
    def __init__(self, target: str) -> None:
        super().__init__("generator", target)
        self._stub = generator_pb2_grpc.GeneratorServiceStub(self._channel)

    async def models(self) -> dict[str, ModelInfo]:
        with calling(self._service):
            reply = await self._stub.ListModels(
                generator_pb2.ListModelsRequest(),
                timeout=DEADLINE_SECONDS,
                metadata=request_metadata(),
            )
        return {
            model.name: ModelInfo(
                model.name,
                model.version,
                model.description,
                model.credit,
                model.image_size,
                codec.decode_space(model.space),
                model.has_discriminator,
                {"warm-start": model.warm_start or None, "embedding": model.embedding or None},
            )
            for model in reply.models
        }

    async def generate(self, version: str, latents: Latents) -> list[bytes]:
        request = generator_pb2.GenerateRequest(
            model_version=version, latents=codec.encode_tensor(latents)
        )
        with calling(self._service):
            reply = await self._stub.Generate(
                request, timeout=DEADLINE_SECONDS, metadata=request_metadata()
            )
        return list(reply.images)

    async def project(self, version: str, pixels: Pixels, space: SearchSpace) -> Latents:
        request = generator_pb2.ProjectRequest(
            model_version=version,
            pixels=pixels.tobytes(),
            condition=common_pb2.Condition(labels=space.condition),
        )
        with calling(self._service):
            reply = await self._stub.Project(
                request, timeout=DEADLINE_SECONDS, metadata=request_metadata()
            )
        return codec.decode_latent(reply.latent, space, "latent")


@dataclass(frozen=True)
class Step:
    """A search as it stands."""

    search: reward_pb2.Search
    space: SearchSpace
    history: Sequence[Observation]
    estimate: Latents | None
    choices: int
    turn: int


class RewardClient(_Client):
    def __init__(self, target: str) -> None:
        super().__init__("reward", target)
        self._stub = reward_pb2_grpc.RewardServiceStub(self._channel)

    async def propose(self, step: Step) -> Proposal:
        return codec.decode_proposal(await self._take(step, refine=False))

    async def refine(self, step: Step) -> Refinements:
        reply = (await self._take(step, refine=True)).refinements
        return Refinements(*map(codec.decode_tensor, (reply.alternatives, reply.sliders)))

    async def _take(self, step: Step, refine: bool) -> reward_pb2.StepResponse:
        """Sends the newest observation, and all of them if the service asks."""
        observations = [codec.encode_observation(observation) for observation in step.history]
        request = reward_pb2.StepRequest(
            search=step.search,
            space=codec.encode_space(step.space),
            observations=observations[-1:],
            estimate=None if step.estimate is None else codec.encode_tensor(step.estimate[None]),
            choices=step.choices,
            turn=step.turn,
            refine=refine,
        )
        if observations:
            request.base_key = codec.history_key(codec.first_key(request), observations[:-1])
        try:
            return await self._call(request)
        except CacheMissError:
            request.base_key = b""
            del request.observations[:]
            request.observations.extend(observations)
            return await self._call(request)

    async def _call(self, request: reward_pb2.StepRequest) -> reward_pb2.StepResponse:
        with calling(self._service):
            return await self._stub.Step(
                request, timeout=DEADLINE_SECONDS, metadata=request_metadata()
            )
