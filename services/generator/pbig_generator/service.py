"""The generator's gRPC surface. A request is checked before it can join a batch."""

import asyncio
from functools import partial

import numpy as np
import uvloop

from pbig.errors import InvalidInputError, PbigError
from pbig.models.catalog import Catalog
from pbig.models.condition_input import read_condition
from pbig.models.images import decoding
from pbig.rpc import codec
from pbig.rpc.server import serve
from pbig.runtime.logs import log_failure
from pbig.search.learned import ARTIFACT_KINDS
from pbig.search.parts import Parts
from pbig.search.space import Latents, SearchSpace
from pbig.v1 import generator_pb2 as pb
from pbig.v1 import generator_pb2_grpc
from pbig_generator.engine import Engine
from pbig_generator.settings import GeneratorSettings


class GeneratorService(generator_pb2_grpc.GeneratorServiceServicer):
    def __init__(self, settings: GeneratorSettings) -> None:
        self._catalog = Catalog(settings)
        self._engine = Engine(self._catalog, settings)

    async def ListModels(
        self, request: pb.ListModelsRequest, context: object
    ) -> pb.ListModelsResponse:
        return pb.ListModelsResponse(models=await asyncio.to_thread(self._listed))

    async def Generate(self, request: pb.GenerateRequest, context: object) -> pb.GenerateResponse:
        images = await self._engine.generate(request.model_version, await self._latents(request))
        return pb.GenerateResponse(images=images)

    async def Discriminate(
        self, request: pb.DiscriminateRequest, context: object
    ) -> pb.DiscriminateResponse:
        scores, gradient = await self._engine.discriminate(
            request.model_version, await self._latents(request), request.with_gradient
        )
        return pb.DiscriminateResponse(
            scores=codec.encode_tensor(scores),
            gradient=codec.encode_tensor(gradient) if request.with_gradient else None,
        )

    async def Project(self, request: pb.ProjectRequest, context: object) -> pb.ProjectResponse:
        side = self._catalog.version(request.model_version).manifest.image_size
        if len(request.pixels) != 3 * side * side:
            raise InvalidInputError(f"pixels must be the RGB bytes of a {side}×{side} picture")
        pixels = np.frombuffer(request.pixels, np.uint8).reshape(side, side, 3)
        latent = await self._engine.project(
            request.model_version, pixels, await self._space(request)
        )
        return pb.ProjectResponse(latent=codec.encode_tensor(latent[None]))

    async def Encode(self, request: pb.EncodeRequest, context: object) -> pb.EncodeResponse:
        return pb.EncodeResponse(code=(await self._space(request)).code)

    async def Warm(self, request: pb.WarmRequest, context: object) -> pb.WarmResponse:
        await self._engine.warm_up(
            await asyncio.to_thread(self._catalog.version, request.model_version)
        )
        return pb.WarmResponse()

    async def warm_up(self) -> None:
        for name, folder in self._catalog.current(_report_damage).items():
            if not self._engine.models.has_room(
                sum(f.stat().st_size for f in folder.path.iterdir())
            ):
                continue
            try:
                await self._engine.warm_up(folder)
            except Exception as error:  # One broken model mustn't keep the others from serving.
                log_failure("a model can't be loaded", error, model=name)

    def _listed(self) -> list[pb.Model]:
        """The models on offer, but for any whose files can't be read."""
        models = []
        for name, folder in self._catalog.current(_report_damage).items():
            try:
                learned = {k: self._catalog.current_id(k, folder.version) for k in ARTIFACT_KINDS}
            except PbigError as error:
                _report_damage(name, error)
                continue
            manifest, taken = folder.manifest, folder.manifest.conditioning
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
            )
            models.append(model)
        return models

    def _parts(self, name: str, version: str, embedding: str | None) -> Parts:
        """A damaged embedding leaves its model on offer, since not every strategy needs one."""
        try:
            return self._catalog.embedded_parts(version, embedding) if embedding else ()
        except PbigError as error:
            _report_damage(name, error)
            return ()

    async def _latents(self, request: pb.GenerateRequest | pb.DiscriminateRequest) -> Latents:
        """The request's latents, with the condition written into them."""
        space, latents = await self._space(request), codec.decode_tensor(request.latents)
        return space.snap(space.check(latents, "latents", range(1, codec.MAX_LATENTS + 1)))

    async def _space(
        self,
        request: pb.GenerateRequest | pb.DiscriminateRequest | pb.ProjectRequest | pb.EncodeRequest,
    ) -> SearchSpace:
        folder = self._catalog.version(request.model_version)
        space, taken = folder.space.given(request.condition.labels), folder.manifest.conditioning
        for field, value in request.condition.ListFields():
            if field.name == "code":
                space = space.coded(codec.decode_code(value, space.code_dim))
            elif taken and field.name == taken.key:
                given = await decoding(read_condition, taken, value)
                space = space.coded(await self._engine.encode(folder.version, given))
            elif field.name != "labels":
                raise InvalidInputError(f"this model takes no {field.name} condition")
        return space


def _report_damage(name: str, error: PbigError) -> None:
    log_failure("a model can't be read", error, model=name)


def run(settings: GeneratorSettings) -> None:
    service = GeneratorService(settings)
    uvloop.run(
        serve(
            settings,
            pb.DESCRIPTOR.services_by_name["GeneratorService"],
            partial(generator_pb2_grpc.add_GeneratorServiceServicer_to_server, service),
            service.warm_up,
        )
    )
