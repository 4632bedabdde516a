"""The generator service's images a second, beside a bare torch loop with the same encoding."""

import asyncio
import os
import time
from contextlib import suppress
from tempfile import TemporaryDirectory

import numpy as np
import torch
import uvloop
from stack import free_port, pbig

from pbig.errors import UnavailableError
from pbig.models.catalog import BUNDLED
from pbig.models.folder import read_folder
from pbig.models.folder_model import FolderModel
from pbig.models.images import encode_png
from pbig.rpc.clients import GeneratorClient
from pbig.rpc.tls import TlsSettings
from pbig.runtime.compute import keep_freed_memory

SECONDS, CALLERS, IMAGES_A_CALL = 3, 16, 3


def bare(model, batch, threads):
    torch.set_num_threads(threads)
    latents = model.space.sample(batch, np.random.default_rng(0))
    model.generate(latents)
    began, count = time.perf_counter(), 0
    while time.perf_counter() - began < SECONDS:
        count += len([encode_png(picture) for picture in model.generate(latents)])
    return count / (time.perf_counter() - began)


async def served(model, port):
    client, rng = GeneratorClient(f"127.0.0.1:{port}", TlsSettings()), np.random.default_rng(0)
    for _ in range(300):
        with suppress(UnavailableError):
            await client.replicas.check()
            break
        await asyncio.sleep(0.2)
    began, count = time.perf_counter(), 0

    async def call():
        nonlocal count
        while time.perf_counter() - began < 4 * SECONDS:
            await client.generate(model.version, model.space.sample(IMAGES_A_CALL, rng))
            count += IMAGES_A_CALL

    await asyncio.gather(*(call() for _ in range(CALLERS)))
    await client.replicas.close()
    return count / (time.perf_counter() - began)


def main():
    keep_freed_memory()  # As the service does.
    model, port = FolderModel(read_folder(BUNDLED / "faces")), free_port()
    settings = [(b, t) for t in sorted({1, os.cpu_count()}) for b in (8, 16, 32)]
    rate, batch, threads = max((bare(model, b, t), b, t) for b, t in settings)
    print(f"bare loop: {rate:.0f} images a second, at best (batch {batch}, {threads} threads)")
    arguments = ["serve", "generator", "--port", port, "--metrics-port", free_port()]
    with TemporaryDirectory() as home, pbig(home, *arguments):
        ours = uvloop.run(served(model, port))
    print(f"service: {ours:.0f} images a second, or {ours / rate:.0%}")


if __name__ == "__main__":
    main()
