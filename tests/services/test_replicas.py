"""Finding a service's replicas, as the addresses behind its name change."""

import asyncio

import pytest

from pbig.errors import UnavailableError
from pbig.rpc.replicas import Replicas, resolve
from pbig.rpc.tls import TlsSettings
from pbig.v1.generator_pb2 import ListModelsRequest
from pbig.v1.generator_pb2_grpc import GeneratorServiceStub
from tests.support.processes import free_port


@pytest.mark.parametrize(
    ("target", "address"),
    [
        ("dns:///localhost:7", "127.0.0.1:7"),
        ("[::1]:7", "[::1]:7"),
        ("ipv4:127.0.0.1:7,127.0.0.2:8", "127.0.0.2:8"),
        ("unix:/run/generator", "unix:/run/generator"),
    ],
)
async def test_targets_resolve(target, address):
    assert address in await resolve(target)


async def test_an_address_that_appears_in_dns_is_used_and_kept_while_dns_fails(generator):
    addresses = {f"127.0.0.1:{free_port()}"}

    async def dns(target):
        if not addresses:
            raise OSError
        return set(addresses)

    replicas = Replicas("generator", "generator:7245", GeneratorServiceStub, TlsSettings(), dns)
    with pytest.raises(UnavailableError):
        await replicas.call("ListModels", ListModelsRequest())
    for change in (lambda: addresses.add(generator.target), addresses.clear):
        change()
        await asyncio.sleep(2)
        assert (await replicas.call("ListModels", ListModelsRequest())).models
    await replicas.close()
