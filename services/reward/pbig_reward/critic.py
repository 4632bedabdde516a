"""The discriminator of equation 8, reached through the generator service."""

import asyncio

from pbig.rpc import codec
from pbig.rpc.channel import DEADLINE_SECONDS
from pbig.rpc.clients import GeneratorClient
from pbig.rpc.tls import TlsSettings
from pbig.search.space import Latents
from pbig.v1 import generator_pb2

_SECONDS = DEADLINE_SECONDS / 3  # A step's own caller must still be there to hear of a failure.


class RemoteDiscriminator:
    """Made on the event loop. `gradient` blocks, since strategies call it from their threads."""

    def __init__(self, target: str, tls: TlsSettings) -> None:
        self.replicas = GeneratorClient(target, tls).replicas
        self._loop = asyncio.get_running_loop()

    def gradient(self, model_version: str, latents: Latents) -> Latents:
        request = generator_pb2.DiscriminateRequest(
            model_version=model_version, latents=codec.encode_tensor(latents), with_gradient=True
        )
        call = self.replicas.call("Discriminate", request, seconds=_SECONDS)
        reply = asyncio.run_coroutine_threadsafe(call, self._loop).result(DEADLINE_SECONDS)
        return codec.decode_tensor(reply.gradient)
