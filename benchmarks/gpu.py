"""The paper's 256×256 StackGAN++ on a GPU: our runner against eager batches of one.

Its weights are random, which speed doesn't depend on. Neither side encodes PNGs.
"""

import argparse
import time

import numpy as np
import torch

from pbig.models.manifest import StackGanArchitecture
from pbig.models.networks.stackgan import Generator
from pbig.models.runner import Runner, to_bytes
from pbig.runtime.compute import best_device

NOISE, CODE = 228, 128
PAPER = StackGanArchitecture(width=64, stages=3, residual_blocks=2)


def rate(draw, batch, seconds):
    """`draw` returns pixels on the CPU, so the device has finished when it does."""
    inputs = torch.randn(batch, NOISE), torch.zeros(batch, 0, dtype=torch.long)
    draw(*inputs)
    began, count = time.perf_counter(), 0
    while time.perf_counter() - began < seconds:
        count += len(draw(*inputs))
    return count / (time.perf_counter() - began)


@torch.inference_mode()
def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--seconds", type=float, default=5)
    parser.add_argument("--batches", type=int, nargs="+", default=[1, 8, 32, 64])
    given = parser.parse_args()
    device = best_device(given.device)
    generator = Generator(NOISE, CODE, PAPER).eval().to(device)
    print(f"{sum(p.numel() for p in generator.parameters()) / 1e6:.0f} million weights on {device}")

    def eager(noise, labels):
        return to_bytes(generator(noise.to(device), labels)).cpu().numpy()

    probe = torch.randn(1, NOISE), torch.zeros(1, 0, dtype=torch.long)
    expected, plain = eager(*probe), rate(eager, 1, given.seconds)
    print(f"eager, batch 1: {plain:.0f} images a second")
    torch.backends.cudnn.benchmark = True
    runner = Runner(generator.to(memory_format=torch.channels_last), device)
    print(f"largest difference of a pixel: {np.abs(runner(*probe).astype(int) - expected).max()}")
    for batch in given.batches:
        ours = rate(runner, batch, given.seconds)
        print(f"runner, batch {batch}: {ours:.0f} images a second, {ours / plain:.1f} times eager")


if __name__ == "__main__":
    main()
