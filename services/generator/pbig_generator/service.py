"""The generator's gRPC surface. A request is checked before it can join a batch."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import starmap

import numpy as np
import uvloop

from pbig.errors import InvalidInputError, PbigError
from pbig.models.captions.completer import Completer
from pbig.models.captions.text import LIMITS
from pbig.models.catalog import Catalog
from pbig.models.condition_input import read_condition
from pbig.models.folder import ModelFolder
from pbig.models.images import decoding
from pbig.models.memory.plan import TooLargeError
from pbig.rpc import codec
from pbig.rpc.server import serve
from pbig.runtime.logs import log_failure
from pbig.runtime.memory import share_one_heap
from pbig.schema import read_integer
from pbig.search.interview import DEFAULT_INTERVIEWER, Interviewer
from pbig.search.learned import ARTIFACT_KINDS
from pbig.search.parts import Parts
from pbig.search.prompts import LongPromptError
from pbig.search.space import Latents, SearchSpace
from pbig.v1 import generator_pb2 as pb
from pbig.v1 import generator_pb2_grpc
from pbig.v1.common_pb2 import Condition
from pbig_generator.engine import Engine
from pbig_generator.registry import Served
from pbig_generator.settings import GeneratorSettings

# How long a start waits for models to warm up, and a listing for a new one to be looked at.
_WARM_SECONDS, _LIST_SECONDS = 45, 3


class GeneratorService(generator_pb2_grpc.GeneratorServiceServicer):
    def __init__(self, settings: GeneratorSettings) -> None:
        self._catalog = Catalog(settings)
        self._engine = Engine(self._catalog, settings)
        self._registry = self._engine.registry
        # However many people type, they take one thread, and none that draws or lists.
        self._completing = ThreadPoolExecutor(1, "completions")

    async def ListModels(
        self, request: pb.ListModelsRequest, context: object
    ) -> pb.ListModelsResponse:
        return pb.ListModelsResponse(models=await self._listed())

    async def Generate(self, request: pb.GenerateRequest, context: object) -> pb.GenerateResponse:
        served = await self._registry.served(request.model_version)
        latents = await self._latents(served, request)
        images = await self._engine.generate(served, latents, request.speculative, request.previews)
        return pb.GenerateResponse(images=images)

    async def Discriminate(
        self, request: pb.DiscriminateRequest, context: object
    ) -> pb.DiscriminateResponse:
        served = await self._registry.served(request.model_version)
        scores, gradient = await self._engine.discriminate(
            served, await self._latents(served, request), request.with_gradient
        )
        return pb.DiscriminateResponse(
            scores=codec.encode_tensor(scores),
            gradient=codec.encode_tensor(gradient) if request.with_gradient else None,
        )

    async def Project(self, request: pb.ProjectRequest, context: object) -> pb.ProjectResponse:
        served = await self._registry.served(request.model_version)
        side = served.plan.folder.manifest.image_size
        if len(request.pixels) != 3 * side * side:
            raise InvalidInputError(f"pixels must be the RGB bytes of a {side}×{side} picture")
        pixels = np.frombuffer(request.pixels, np.uint8).reshape(side, side, 3)
        space = await self._space(served, request.condition)
        latent = await self._engine.project(served, pixels, space)
        return pb.ProjectResponse(latent=codec.encode_tensor(latent[None]))

    async def Encode(self, request: pb.EncodeRequest, context: object) -> pb.EncodeResponse:
        served = await self._registry.served(request.model_version)
        try:
            return pb.EncodeResponse(code=(await self._space(served, request.condition)).code)
        except LongPromptError as error:
            return pb.EncodeResponse(refusal=str(error))

    async def Warm(self, request: pb.WarmRequest, context: object) -> pb.WarmResponse:
        await self._engine.warm_up(await self._registry.served(request.model_version))
        return pb.WarmResponse()

    async def Complete(self, request: pb.CompleteRequest, context: object) -> pb.CompleteResponse:
        limit = read_integer(request.limit, "limit", LIMITS)

        def complete() -> pb.CompleteResponse:
            if not (version := self._catalog.version_of(request.model_name)):
                return pb.CompleteResponse(unknown_model=True)
            id = self._catalog.current_id("caption-generator", version)
            completer = self._completer(request.model_name, version, id)
            found = completer.complete(request.text, limit) if completer else []
            return pb.CompleteResponse(completions=found)

        return await asyncio.wrap_future(self._completing.submit(complete))

    async def warm_up(self) -> None:
        """A model that takes long goes on warming up while the others serve."""
        self._warming = asyncio.create_task(self._warm_all())
        await asyncio.wait([self._warming], timeout=_WARM_SECONDS)

    async def _warm_all(self) -> None:
        """In the order of their pictures' size, since small ones are quick."""
        for model in sorted(await self._listed(), key=lambda model: model.image_size):
            try:
                served = await self._registry.served(model.version)
                if self._engine.models.has_room(served.plan):
                    await self._engine.warm_up(served)
            except Exception as error:  # One broken model mustn't keep the others from serving.
                log_failure("a model can't be loaded", error, model=model.name)

    async def _listed(self) -> list[pb.Model]:
        """The models on offer, but for any that are damaged or too large."""
        versions = await asyncio.to_thread(self._catalog.offered, _report_damage)
        found = await asyncio.gather(*starmap(self._on_offer, versions.items()))
        offers = {name: offer for name, offer in zip(versions, found, strict=True) if offer}
        return await asyncio.to_thread(self._described, offers)

    async def _on_offer(self, name: str, version: str) -> tuple[ModelFolder, float] | None:
        try:
            return await self._registry.on_offer(version, _LIST_SECONDS)
        except TooLargeError as error:
            log_failure("a model is too large to offer", error, model=name)
        except Exception as error:
            _report_damage(name, error)
        return None

    def _described(self, offers: dict[str, tuple[ModelFolder, float]]) -> list[pb.Model]:
        models = []
        for name, (folder, seconds) in offers.items():
            try:
                learned = {k: self._catalog.current_id(k, folder.version) for k in ARTIFACT_KINDS}
            except PbigError as error:
                _report_damage(name, error)
                continue
            manifest, taken = folder.manifest, folder.manifest.conditioning
            # This also has it decoded before anybody types.
            if not self._completer(name, folder.version, learned["caption-generator"]):
                learned["caption-generator"] = None
            model = pb.Model(
                name=name,
                version=folder.version,
                description=manifest.description,
                credit=manifest.credit,
                image_size=manifest.image_size,
                space=codec.encode_space(folder.space),
                has_discriminator=folder.has_discriminator,
                warm_start=learned["warm-start"] or "",
                embedding=learned["embedding"] or "",
                condition_kind=taken.kind if taken else "",
                vector_dim=(taken.vector_dim or 0) if taken else 0,
                parts=map(
                    codec.encode_part, self._parts(name, folder.version, learned["embedding"])
                ),
                seconds_per_picture=seconds,
                interviewer=codec.encode_interviewer(
                    self._interviewer(name, folder.version, learned["interviewer"])
                ),
                caption_generator=learned["caption-generator"] or "",
            )
            models.append(model)
        return models

    def _interviewer(self, name: str, version: str, id: str | None) -> Interviewer:
        """A damaged one gives way to the default."""
        try:
            return self._catalog.interviewer(version, id) if id else DEFAULT_INTERVIEWER
        except PbigError as error:
            _report_damage(name, error)
            return DEFAULT_INTERVIEWER

    def _completer(self, name: str, version: str, id: str | None) -> Completer | None:
        """A damaged one leaves its model on offer, without completions."""
        try:
            return self._catalog.completer(version, id) if id else None
        except PbigError as error:
            _report_damage(name, error)
            return None

    def _parts(self, name: str, version: str, embedding: str | None) -> Parts:
        """A damaged embedding leaves its model on offer, since not every strategy needs one."""
        try:
            return self._catalog.embedded_parts(version, embedding) if embedding else ()
        except PbigError as error:
            _report_damage(name, error)
            return ()

    async def _latents(
        self, served: Served, request: pb.GenerateRequest | pb.DiscriminateRequest
    ) -> Latents:
        """The request's latents, with the condition written into them."""
        space = await self._space(served, request.condition)
        latents = codec.decode_tensor(request.latents)
        return space.snap(space.check(latents, "latents", range(1, codec.MAX_LATENTS + 1)))

    async def _space(self, served: Served, condition: Condition) -> SearchSpace:
        space = served.space.given(condition.labels) if condition.labels else served.space
        taken = served.plan.folder.manifest.conditioning
        for field, value in condition.ListFields():
            if field.name == "code":
                space = space.coded(codec.decode_code(value, space.code_dim))
            elif taken and field.name == taken.key:
                given = await decoding(read_condition, taken, value)
                space = space.coded(await self._engine.encode(served, given))
            elif field.name != "labels":
                raise InvalidInputError(f"this model takes no {field.name} condition")
        return space


def _report_damage(name: str, error: Exception) -> None:
    log_failure("a model can't be read", error, model=name)


def run(settings: GeneratorSettings) -> None:
    share_one_heap()
    service = GeneratorService(settings)
    uvloop.run(
        serve(
            settings,
            pb.DESCRIPTOR.services_by_name["GeneratorService"],
            partial(generator_pb2_grpc.add_GeneratorServiceServicer_to_server, service),
            service.warm_up,
        )
    )
