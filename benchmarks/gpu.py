"""A 256×256 generator of StackGAN++'s size on a GPU: our runner against eager batches of one.

Its weights are random, which speed doesn't depend on. Neither side encodes PNGs.
"""

import argparse
import time

import numpy as np
import torch
from torch import nn

from pbig.models.runner import Runner, to_bytes
from pbig.runtime.compute import best_device

NOISE, WIDTH = 228, 64


def gated(inputs, outputs):
    convolution = nn.Conv2d(inputs, 2 * outputs, 3, padding=1, bias=False)
    return [convolution, nn.BatchNorm2d(2 * outputs), nn.GLU(1)]


def doubled(channels):
    return [nn.Upsample(scale_factor=2), *gated(channels, channels // 2)]


class Residual(nn.Sequential):
    def __init__(self, channels):
        last = nn.Conv2d(channels, channels, 3, padding=1, bias=False)
        super().__init__(*gated(channels, channels), last, nn.BatchNorm2d(channels))

    def forward(self, x):
        return x + super().forward(x)


class Generator(nn.Sequential):
    """A stage that reaches 64×64, and two that each refine and double it."""

    def __init__(self):
        layers = [nn.Linear(NOISE, 512 * WIDTH), nn.GLU(1), nn.Unflatten(1, (16 * WIDTH, 4, 4))]
        for channels in (16, 8, 4, 2):
            layers += doubled(channels * WIDTH)
        for channels in (WIDTH, WIDTH // 2):
            layers += [*gated(channels, channels), Residual(channels), Residual(channels)]
            layers += doubled(channels)
        super().__init__(*layers, nn.Conv2d(WIDTH // 4, 3, 3, padding=1), nn.Tanh())

    def forward(self, noise, labels):
        return super().forward(noise)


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
    generator = Generator().eval().to(device)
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
