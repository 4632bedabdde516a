"""The discriminator of equation 8, reached through the generator service."""

import grpc

from pbig.rpc import codec
from pbig.rpc.channel import DEADLINE_SECONDS, calling, open_channel
from pbig.rpc.tls import TlsSettings
from pbig.runtime.logs import request_metadata
from pbig.search.space import Latents
from pbig.v1 import generator_pb2, generator_pb2_grpc


class RemoteDiscriminator:
    """Blocks, since strategies call it from their own threads."""

    def __init__(self, target: str, tls: TlsSettings) -> None:
        self._stub = generator_pb2_grpc.GeneratorServiceStub(open_channel(grpc, target, tls))

    def gradient(self, model_version: str, latents: Latents) -> Latents:
        request = generator_pb2.DiscriminateRequest(
            model_version=model_version, latents=codec.encode_tensor(latents), with_gradient=True
        )
        with calling("generator"):
            # A blocking channel that was idle learns of a restarted generator only while it waits.
            reply = self._stub.Discriminate(
                request,
                timeout=DEADLINE_SECONDS / 3,
                metadata=request_metadata(),
                wait_for_ready=True,
            )
        return codec.decode_tensor(reply.gradient)
