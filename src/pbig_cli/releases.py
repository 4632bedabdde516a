"""The `pbig models` commands that change which version of a model new sessions get."""

import asyncio

from pbig.runtime.settings import Settings, load_settings
from pbig_cli.catalog import open_catalog
from pbig_cli.running import running_generator

_WARM_SECONDS = 1800  # Enough to hash and load tens of gigabytes.


class _WarmSettings(Settings):
    generator_target: str | None = None


def warm(name: str) -> None:
    """Load the staged version, or else the current one, on each generator replica.

    They are at PBIG_GENERATOR_TARGET. By default that is where `pbig up` or `pbig serve` has one.
    """
    from pbig.rpc.clients import GeneratorClient
    from pbig.rpc.tls import TlsSettings
    from pbig.v1.generator_pb2 import WarmRequest

    catalog, settings = open_catalog(), load_settings(_WarmSettings)
    version = catalog.release(name).staged or catalog.named(name).version
    target = settings.generator_target or running_generator(settings.home) or "127.0.0.1:7245"

    async def warm_all() -> list[str]:
        replicas = GeneratorClient(target, load_settings(TlsSettings)).replicas
        try:
            return await replicas.call_each(
                "Warm", WarmRequest(model_version=version), _WARM_SECONDS
            )
        finally:
            await replicas.close()

    print(f"Version {version} is warm on {', '.join(sorted(asyncio.run(warm_all())))}.")


def promote(name: str) -> None:
    """Give new sessions the staged version, unless it is too large for the generators."""
    catalog = open_catalog()
    print(f"New sessions get version {catalog.promote(name).version}.")
    if (folder := catalog.named(name)).has_discriminator and (note := catalog.require_fit(folder)):
        print(f"{name}: {note}.")


def revert(name: str) -> None:
    """Give new sessions the version before, or bring a retired model back."""
    print(f"New sessions get version {open_catalog().revert(name).version}.")


def retire(name: str) -> None:
    """Stop offering a model. Its sessions go on, and stay readable."""
    open_catalog().retire(name)
    print(f"{name} is retired.")
