"""Trains a 32×32 StyleGAN2 with a 512-dimensional W, and saves it as rosinality's trainer does."""

import argparse
import copy
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
import torch.nn.functional as F

from pbig.models.networks.stylegan2 import Discriminator, Mapping, Synthesis
from pbig.models.runner import to_images
from pbig.training.dataset import prepare_dataset

STYLE, BATCH, PENALTY_EVERY = 512, 16, 16


class Generator(Synthesis):
    def __init__(self):
        super().__init__(STYLE, (96, 64, 48, 24))
        self.style = Mapping(STYLE, 2)

    def forward(self, count):
        return self.draw(self.style(torch.randn(count, STYLE)))


def train(images, given):
    generator, critic = Generator(), Discriminator((64, 48, 32, 16))
    average = copy.deepcopy(generator).requires_grad_(False)
    own, other = (
        torch.optim.Adam(n.parameters(), 0.004, (0.0, 0.99), fused=True)
        for n in (generator, critic)
    )
    for step in range(given.steps):
        real = to_images(images[torch.randint(len(images), (BATCH,)).tolist()]).contiguous()
        penalised = step % PENALTY_EVERY == 0
        fake, true = (
            critic(x, None, None) for x in (generator(BATCH), real.requires_grad_(penalised))
        )
        loss = F.softplus(fake).mean() + F.softplus(-true).mean()
        if penalised:  # R1
            (slope,) = torch.autograd.grad(true.sum(), real, create_graph=True)
            loss = loss + 0.25 * PENALTY_EVERY * slope.square().sum((1, 2, 3)).mean()
        F.softplus(-fake).mean().backward(inputs=list(generator.parameters()), retain_graph=True)
        loss.backward(inputs=list(critic.parameters()))
        for optimizer in (own, other):
            optimizer.step()
            optimizer.zero_grad()
        for mean, live in zip(average.parameters(), generator.parameters(), strict=True):
            mean.lerp_(live.detach(), max(0.005, 10 / (step + 10)))
        if (step + 1) % 250 == 0 or step + 1 == given.steps:
            judge = {name: value for name, value in critic.state_dict().items() if name != "spread"}
            states = {"g": generator.state_dict(), "g_ema": average.state_dict(), "d": judge}
            torch.save(states | {"args": argparse.Namespace(size=32)}, given.out)
            print(f"step {step + 1}: real {true.mean():.2f}, fake {fake.mean():.2f}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pictures", type=Path)
    parser.add_argument("--out", type=Path, default=Path("stylegan2.pt"))
    parser.add_argument("--steps", type=int, default=5000)
    given = parser.parse_args()
    torch.manual_seed(0)
    with TemporaryDirectory() as scratch:
        train(prepare_dataset(given.pictures, 32, Path(scratch), "none", False)[0].images, given)


if __name__ == "__main__":
    main()
