"""What five pictures cost the generator service, as PNGs and as previews, and the previews' error.

It serves `faces` on loopback, and prints Markdown tables.
"""

import asyncio
import io
import time
from tempfile import TemporaryDirectory

import grpc
import numpy as np
import torch
import uvloop
from PIL import Image
from stack import free_port, pbig

from pbig.models.catalog import BUNDLED
from pbig.models.folder import read_folder
from pbig.models.folder_model import FolderModel
from pbig.models.images import encode_png
from pbig.models.networks.quantized.kernels import largest_weight
from pbig.models.previews import encode_jpeg, pixel_error
from pbig.rpc.codec import encode_tensor
from pbig.runtime.compute import keep_freed_memory
from pbig.v1.generator_pb2 import GenerateRequest, WarmRequest
from pbig.v1.generator_pb2_grpc import GeneratorServiceStub

PICTURES, CALLS, ROUNDS, CALLERS = 5, 96, 5, (1, 16)
FORMATS = {"PNG": False, "Preview": True}


def cpu_ms(work):
    work()
    began = time.process_time()
    for _ in range(CALLS):
        work()
    return 1000 * (time.process_time() - began) / CALLS


def bare(model, draw, encode):
    latents = model.space.sample(PICTURES, np.random.default_rng(0))
    pixels = draw(latents)
    return cpu_ms(lambda: draw(latents)), cpu_ms(lambda: list(map(encode, pixels)))


async def served(model, port, process):
    """For each format and number of callers, each round's CPU and wall time for a call, in ms."""
    rng, found = np.random.default_rng(0), {}

    async def call(previews, count):
        for _ in range(count):
            latents = encode_tensor(model.space.sample(PICTURES, rng))
            await stub.Generate(
                GenerateRequest(model_version=model.version, latents=latents, previews=previews)
            )

    def clocks():
        return np.array([sum(process.cpu_times()[:2]), time.perf_counter()])

    async with grpc.aio.insecure_channel(f"127.0.0.1:{port}") as channel:
        stub = GeneratorServiceStub(channel)
        await stub.Warm(WarmRequest(model_version=model.version), wait_for_ready=True, timeout=120)
        for _ in range(ROUNDS):
            for name, previews in FORMATS.items():
                for callers in CALLERS:
                    began = clocks()
                    await asyncio.gather(
                        *(call(previews, CALLS // callers) for _ in range(callers))
                    )
                    found.setdefault((name, callers), []).append(1000 * (clocks() - began) / CALLS)
    return found


def print_errors(model, preview):
    parts = np.split(model.space.sample(256, np.random.default_rng(1)), 16)
    exact, drawn = (np.concatenate(list(map(draw, parts))) for draw in (model.generate, preview))
    print(
        "\n| File | kB | Error in levels of 255, mean | Worst of 256 |\n| --- | --: | --: | --: |"
    )
    for name, files in {
        "PNG": map(encode_png, exact),
        "Preview, before its JPEG": map(encode_png, drawn),
        "JPEG of the exact picture": map(encode_jpeg, exact),
        "Preview": map(encode_jpeg, drawn),
    }.items():
        sizes, errors = np.transpose(
            [
                (len(file) / 1000, pixel_error(np.asarray(Image.open(io.BytesIO(file))), pixels))
                for file, pixels in zip(files, exact, strict=True)
            ]
        )
        print(f"| {name} | {sizes.mean():.1f} | {errors.mean():.2f} | {errors.max():.2f} |")


def main():
    keep_freed_memory()  # As the service does.
    torch.set_num_threads(1)
    model, port = FolderModel(read_folder(BUNDLED / "faces")), free_port()
    preview = model.preview if largest_weight() else model.generate
    alone = {
        "PNG": bare(model, model.generate, encode_png),
        "Preview": bare(model, preview, encode_jpeg),
    }
    arguments = ["serve", "generator", "--port", port, "--metrics-port", free_port()]
    with TemporaryDirectory() as home, pbig(home, *arguments) as process:
        found = uvloop.run(served(model, port, process))
    print(
        f"| {PICTURES} pictures | Callers | Drawing, ms | Encoding, ms | The service's CPU, ms "
        "| Pictures a second |\n| --- | --: | --: | --: | --: | --: |"
    )
    for (name, callers), rounds in found.items():
        (drawing, encoding), (cpu, wall) = alone[name], np.median(rounds, 0)
        print(
            f"| {name} | {callers} | {drawing:.2f} | {encoding:.2f} | {cpu:.2f} "
            f"| {1000 * PICTURES / wall:.0f} |"
        )
    print_errors(model, preview)


if __name__ == "__main__":
    main()
