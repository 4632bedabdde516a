"""A search of a pixel diffusion model, beside picking the best of random pictures.

Targets, distractors and random pictures start from full random noise, so none lies in the search
space. The calibrated person answers. Without a search, they either keep their favourite beside
each screen of four new pictures, or choose once among all. A perfect picker never errs.

All searches take each turn together, so that their pictures can be drawn in batches.
"""

import argparse
import itertools
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch
from diffusers import DDIMScheduler, DiffusionPipeline
from PIL import Image

import pbig
from pbig.evaluation.calibration import calibrate, fit_slope
from pbig.evaluation.judges import load_judge, relative_distances
from pbig.evaluation.people import CalibratedPerson
from pbig.evaluation.person import chances
from pbig.evaluation.protocol import DISTRACTORS
from pbig.models.diffusion.noise import starting_noise
from pbig.models.images import contact_sheet
from pbig.models.runner import to_pixels
from pbig.runtime.compute import best_device
from pbig.search import Observation
from pbig.search.features import features_of

CHOICES, RANDOM_SCREENS, RANDOM, REPEATS, SIDE, BATCH, SHOWN = 4, 30, 500, 8, 64, 256, 12


class Bench:
    def __init__(self, given):
        pipeline = DiffusionPipeline.from_pretrained(given.pipeline).to(device := best_device())
        self.model = pbig.Model.from_pipeline(pipeline, steps=given.steps)
        self.unet, self.rng = pipeline.unet, np.random.default_rng(given.seed)
        config = pipeline.scheduler.config
        self.scheduler = DDIMScheduler.from_config(config, timestep_spacing="trailing")
        self.scheduler.set_timesteps(given.steps)
        self.shape = torch.Size([self.unet.config.in_channels, *[self.unet.config.sample_size] * 2])
        probe = self.model.space.sample(1, self.rng)
        if np.abs(self.draw(probe).astype(int) - self.model.generate(probe)).mean() > 1:
            raise SystemExit("these batches don't draw what pbig does")

        self.distractors, self.random, self.targets = (
            self.denoise(torch.from_numpy(self.rng.standard_normal((n, *self.shape), np.float32)))
            for n in (DISTRACTORS, RANDOM, given.targets)
        )
        self.judge = load_judge(given.judge, SIDE, given.judge_weights, device)
        self.person = CalibratedPerson(judge=given.judge)
        drawn = SimpleNamespace(space=self.model.space, generate=lambda x: self.random[: len(x)])
        self.scales = calibrate(drawn, self.judge)
        self.slope = fit_slope(drawn, self.judge, self.person)

    @torch.inference_mode()
    def denoise(self, noise):
        batches = []
        for x in noise.to(self.unet.device).split(BATCH):
            for time in self.scheduler.timesteps:
                with torch.autocast("cuda", enabled=x.is_cuda):
                    predicted = self.unet(x, time).sample
                x = self.scheduler.step(predicted.float(), time, x).prev_sample
            batches.append(to_pixels(x))
        return np.concatenate(batches)

    def draw(self, latents):
        split = (torch.tensor(x).tensor_split([self.model.space.frequencies]) for x in latents)
        return self.denoise(torch.stack([starting_noise(*x, self.shape) for x in split]))

    def distances(self, pictures, others):
        return relative_distances(self.judge.see(pictures), self.judge.see(others), self.scales)

    def choose(self, distances):
        odds = chances(self.person, distances, self.slope)
        return int(self.rng.choice(len(odds), p=odds))

    def searches(self, checkpoints):
        """At each checkpoint, the estimate for every target."""
        seeds = self.rng.integers(2**53, size=len(self.targets)).tolist()
        searches = [pbig.Search(self.model, choices=CHOICES, seed=seed) for seed in seeds]
        estimates, wanted = [None] * len(searches), self.judge.see(self.targets)
        for turn in itertools.count():
            proposals = [s.propose(x, turn) for s, x in zip(searches, estimates, strict=True)]
            estimates = [proposal.estimate for proposal in proposals]
            if turn in checkpoints:
                yield turn, self.draw(estimates)
            if turn == max(checkpoints):
                return
            queries = [p.select(s, turn).latents for p, s in zip(proposals, seeds, strict=True)]
            screens = np.split(self.draw(np.concatenate(queries)), len(searches))
            seen = self.judge.see(np.concatenate(screens))
            for i, (latents, screen) in enumerate(zip(queries, screens, strict=True)):
                own = [term[CHOICES * i :][:CHOICES] for term in seen]
                near = relative_distances(own, [term[[i]] for term in wanted], self.scales)
                told = Observation.of(latents, self.choose(near[:, 0]))
                searches[i].observe([told.with_features(features_of(map(Image.fromarray, screen)))])

    def picks(self, distances):
        """What each way of picking takes from the random screens."""
        shown = self.rng.permutation(len(distances))[: CHOICES * RANDOM_SCREENS]
        favourite = shown[:0]
        for screen in shown.reshape(-1, CHOICES):
            among = np.append(favourite, screen)
            favourite = among[[self.choose(distances[among])]]
        return {
            "Random, keeping a favourite": favourite[0],
            "Random, choosing once": shown[self.choose(distances[shown])],
            "Random, a perfect picker": shown[distances[shown].argmin()],
        }

    def report(self, name, screens, distances, rivals):
        """`rivals` is each result's distance to each distractor."""
        ranks, count = 1 + (rivals < distances[:, None]).sum(1), len(self.targets)
        error = distances.reshape(-1, count).mean(0).std() / count**0.5
        figures = f"{distances.mean():.3f} ± {error:.3f} | {np.mean(ranks == 1):.0%}"
        print(
            f"| {name} | {screens} | {figures} | {np.exp(np.log(ranks).mean()):.0f} |", flush=True
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pipeline", help="a folder, or a repository such as google/ddpm-cifar10-32")
    parser.add_argument("--steps", type=int, default=8)
    parser.add_argument("--targets", type=int, default=128)
    parser.add_argument("--screens", type=int, nargs="+", default=[10, 20])
    parser.add_argument("--judge", default="vgg16")
    parser.add_argument("--judge-weights", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--sheet", type=Path, help="a PNG of targets above their results")
    given = parser.parse_args()
    bench = Bench(given)
    print(f"{given.targets} targets, {given.judge}, slope {bench.slope}\n")
    print("| Method | Screens | Distance | Identified | Rank |\n| --- | --- | --- | --- | --- |")

    near, rivals = (bench.distances(bench.random, x) for x in (bench.targets, bench.distractors))
    owners = np.tile(range(given.targets), REPEATS)
    picks = [bench.picks(near[:, owner]) for owner in owners]
    for name in picks[0]:
        taken = [pick[name] for pick in picks]
        bench.report(name, RANDOM_SCREENS, near[taken, owners], rivals[taken])
    rows = [bench.targets[:SHOWN]]
    for screens, found in bench.searches(given.screens):
        own = bench.distances(found, bench.targets).diagonal()
        bench.report("The search", screens, own, bench.distances(found, bench.distractors))
        rows.append(found[:SHOWN])
        if given.sheet:
            Image.fromarray(contact_sheet(np.concatenate(rows), len(rows[0]))).save(given.sheet)


if __name__ == "__main__":
    main()
