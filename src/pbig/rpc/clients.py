"""Async clients of the generator and reward services."""

import asyncio
import math
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from contextvars import Context
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from cachetools import TTLCache

from pbig.errors import NotFoundError, PbigError
from pbig.models.captions.text import can_be_completed
from pbig.models.condition_input import read_condition
from pbig.models.images import Pixels, decoding, encode_png
from pbig.models.manifest import Conditioning
from pbig.rpc import codec
from pbig.rpc.channel import DEADLINE_SECONDS, CacheMissError
from pbig.rpc.pace import Pace
from pbig.rpc.replicas import Replicas
from pbig.rpc.tls import TlsSettings
from pbig.search.interview import Interviewer, askable
from pbig.search.learned import ArtifactKind, pinning
from pbig.search.parts import Parts
from pbig.search.prompts import LongPromptError
from pbig.search.questions import Observation
from pbig.search.registry import find_strategy
from pbig.search.space import Latents, SearchSpace
from pbig.search.strategy import Proposal, Refinements
from pbig.v1 import common_pb2, generator_pb2, generator_pb2_grpc, reward_pb2, reward_pb2_grpc

_RELIST_SECONDS, _COMPLETE_SECONDS = 10, 3


@dataclass(frozen=True)
class ModelInfo:
    name: str
    version: str
    description: str
    credit: str
    image_size: int
    space: SearchSpace
    has_discriminator: bool
    learned: dict[ArtifactKind, str | None]  # The current one's id, for each kind but this:
    interviewer: Interviewer
    conditioning: Conditioning | None
    parts: Parts  # Those of the current embedding.
    seconds_per_picture: float  # 0 if it isn't known yet.

    def parts_for(self, strategy: str, settings: Mapping[str, Any]) -> Parts:
        """The parts that a new search with this strategy can ask about."""
        spec = find_strategy(strategy)
        able = "parts" in spec.abilities and spec.artifact_for(settings) == "embedding"
        return self.parts if able and not self.space.is_large else ()

    def interviewer_for(self, strategy: str) -> Interviewer | None:
        """The one that a new search with this strategy gets, if it can ask about any attribute."""
        able = "interview" in find_strategy(strategy).abilities and askable(self.space)
        return self.interviewer if able else None

    def pinned_for(self, strategy: str, settings: Mapping[str, Any]) -> dict[str, Any]:
        """All of a strategy's settings and its artifact, as a new session or a study pins them."""
        spec = find_strategy(strategy)
        kind = spec.artifact_for(settings)
        return {"settings": spec.complete(settings)} | pinning(kind, kind and self.learned[kind])


class GeneratorClient:
    def __init__(self, target: str, tls: TlsSettings) -> None:
        self.replicas = Replicas("generator", target, generator_pb2_grpc.GeneratorServiceStub, tls)
        self.pace, self._listed_at = Pace(), -math.inf
        self.image_sizes: dict[str, int] = {}  # By each version that has been listed.
        self._recent: TTLCache[str, ModelInfo] = TTLCache(math.inf, 1)
        self._listing: asyncio.Task[None] | None = None

    async def close(self) -> None:
        if self._listing:
            self._listing.cancel()
        await self.replicas.close()

    async def models(self) -> dict[str, ModelInfo]:
        reply = await self.replicas.call("ListModels", generator_pb2.ListModelsRequest())
        self.pace.note_listed({model.version: model.seconds_per_picture for model in reply.models})
        self.image_sizes |= {model.version: model.image_size for model in reply.models}
        models = {
            model.name: ModelInfo(
                model.name,
                model.version,
                model.description,
                model.credit,
                model.image_size,
                codec.decode_space(model.space),
                model.has_discriminator,
                {
                    "warm-start": model.warm_start or None,
                    "embedding": model.embedding or None,
                    "caption-generator": model.caption_generator or None,
                },
                codec.decode_interviewer(model.interviewer),
                Conditioning(
                    kind=model.condition_kind,
                    code_dim=model.space.code_dim,
                    vector_dim=model.vector_dim or None,
                )
                if model.condition_kind
                else None,
                tuple(map(codec.decode_part, model.parts)),
                model.seconds_per_picture,
            )
            for model in reply.models
        }
        self._recent.clear()
        self._recent.update(models)
        return models

    async def recent_model(self, name: str) -> ModelInfo:
        """As it was listed within the last second, if it was."""
        return self._recent.get(name) or await self.model(name)

    async def model(self, name: str) -> ModelInfo:
        if name not in (models := await self.models()):
            raise NotFoundError(f"unknown model {name!r}; choose from: {', '.join(models)}")
        return models[name]

    async def conditioned(
        self, model: ModelInfo, condition: Mapping[str, str | list[float] | None]
    ) -> SearchSpace:
        """The model's space, with the labels fixed, and the code of a text, vector or picture."""
        labels = dict(condition)
        value = labels.pop(model.conditioning.key, None) if model.conditioning else None
        space = model.space.given({k: v if v is None else str(v) for k, v in labels.items()})
        if value is None or model.conditioning is None:
            return space.require_prompt()
        request = generator_pb2.EncodeRequest(model_version=model.version)
        given = await decoding(read_condition, model.conditioning, value)
        if isinstance(given, str):
            request.condition.text = given
        elif given.ndim == 1:
            request.condition.vector.extend(given.tolist())
        else:
            request.condition.image = encode_png(given.astype(np.uint8))
        reply = await self._call("Encode", request)
        if reply.refusal:
            raise LongPromptError(reply.refusal)
        return space.coded(codec.decode_code(reply.code, space.code_dim)).require_prompt()

    async def generate(
        self, version: str, latents: Latents, speculative: bool = False, previews: bool = False
    ) -> list[bytes]:
        """PNG files, or JPEGs for `previews`. `speculative` ones are drawn in idle time."""
        request = generator_pb2.GenerateRequest(
            model_version=version,
            latents=codec.encode_tensor(latents),
            speculative=speculative,
            previews=previews,
        )
        # Whoever else wants a slow picture finds it on the same replica, drawn or under way.
        affinity = None if self.pace.is_fast(version) else latents.tobytes().hex()
        began, seconds = time.monotonic(), self._deadline(version, len(latents))
        reply = await self.replicas.call("Generate", request, affinity, seconds)
        if not speculative:
            self.pace.note_timed(version, (time.monotonic() - began) / len(latents))
        return list(reply.images)

    async def complete(self, name: str, text: str, limit: int) -> list[str]:
        """Goes by the name, so that a keystroke waits for no listing of the models."""
        request = generator_pb2.CompleteRequest(
            model_name=name, text=text if can_be_completed(text) else "", limit=limit
        )
        reply = await self.replicas.call("Complete", request, seconds=_COMPLETE_SECONDS)
        if reply.unknown_model:
            await self.model(name)  # It says which there are.
        return list(reply.completions)

    async def gradient(self, version: str, latents: Latents) -> Latents:
        """Of the discriminator's score, for a step of a search."""
        request = generator_pb2.DiscriminateRequest(
            model_version=version, latents=codec.encode_tensor(latents), with_gradient=True
        )
        # The step's own caller must still be there to hear of a failure.
        seconds = self._deadline(version, len(latents)) / 3
        reply = await self.replicas.call("Discriminate", request, seconds=seconds)
        return codec.decode_tensor(reply.gradient)

    async def project(self, version: str, pixels: Pixels, space: SearchSpace) -> Latents:
        request = generator_pb2.ProjectRequest(
            model_version=version,
            pixels=pixels.tobytes(),
            condition=common_pb2.Condition(labels=space.condition, code=space.code),
        )
        reply = await self._call("Project", request)
        return codec.decode_latent(reply.latent, space, "latent")

    async def _call(self, method: str, request: Any) -> Any:
        seconds = self._deadline(request.model_version, 1)
        return await self.replicas.call(method, request, seconds=seconds)

    def _deadline(self, version: str, pictures: int) -> float:
        """Also keeps the pace up to date, in the background, for as long as there are calls."""
        if time.monotonic() > self._listed_at + _RELIST_SECONDS:
            self._listed_at = time.monotonic()
            self._listing = asyncio.create_task(self._relist(), context=Context())
        return self.pace.deadline(version, pictures)

    async def _relist(self) -> None:
        with suppress(PbigError):  # The call that prompted this will say what is wrong.
            await self.models()


@dataclass(frozen=True)
class Step:
    """A search as it stands."""

    search: reward_pb2.Search
    space: SearchSpace
    history: Sequence[Observation]
    estimate: Latents | None
    turn: int


class RewardClient:
    """With the generator's `pace`, a step gets the time to run a slow model."""

    def __init__(self, target: str, tls: TlsSettings, pace: Pace | None = None) -> None:
        self._pace = pace
        self.replicas = Replicas("reward", target, reward_pb2_grpc.RewardServiceStub, tls)
        # By a history's last observation: its search's first key, its length, and its own key.
        self._keys: WeakKeyDictionary[Observation, tuple[bytes, int, bytes]] = WeakKeyDictionary()

    async def propose(self, step: Step) -> Proposal:
        return codec.decode_proposal(await self._take("Propose", step))

    async def refine(self, step: Step) -> Refinements:
        reply = await self._take("Refine", step)
        return Refinements(*map(codec.decode_tensor, (reply.alternatives, reply.sliders)))

    async def extend(self, step: Step, key: bytes) -> tuple[Proposal, bytes]:
        """The step's history continues the one that `key` names. An empty key names none.

        Gives the key of the whole. Raises `CacheMissError` if the service has lost its beginning.
        """
        request = _request(step, step.history)
        request.base_key = key
        proposal = codec.decode_proposal(await self._call("Propose", request))
        return proposal, codec.history_key(
            key or codec.first_key(request), _encoded(request.observations)
        )

    async def _take(self, method: str, step: Step) -> Any:
        """Sends the newest observation, and all of them if the service asks."""
        history, request = step.history, _request(step, step.history[-1:])
        if history:
            first = codec.first_key(request)
            request.base_key = self._key(first, history[:-1])
            key = codec.history_key(request.base_key, _encoded(request.observations))
            self._keys[history[-1]] = first, len(history), key
        try:
            return await self._call(method, request)
        except CacheMissError:
            return await self._call(method, _request(step, history))

    def _key(self, first: bytes, history: Sequence[Observation]) -> bytes:
        """Goes on from the longest beginning of the history whose key is known."""
        key, length = first, len(history)
        while length:
            if (known := self._keys.get(history[length - 1])) and known[:2] == (first, length):
                key = known[2]
                break
            length -= 1
        return codec.history_key(key, _encoded(map(codec.encode_observation, history[length:])))

    async def _call(self, method: str, request: reward_pb2.StepRequest) -> Any:
        search = request.search
        seconds = self._pace.deadline(search.model_version) if self._pace else DEADLINE_SECONDS
        return await self.replicas.call(method, request, search.id, seconds)


def _encoded(observations: Iterable[reward_pb2.Observation]) -> Iterator[bytes]:
    return (observation.SerializeToString(deterministic=True) for observation in observations)


def _request(step: Step, observations: Sequence[Observation]) -> reward_pb2.StepRequest:
    return reward_pb2.StepRequest(
        search=step.search,
        space=codec.encode_space(step.space),
        observations=map(codec.encode_observation, observations),
        estimate=None if step.estimate is None else codec.encode_tensor(step.estimate[None]),
        turn=step.turn,
    )
