"""A search of an unconditional diffusion model, beside picking the best of random pictures.

Targets, distractors and random pictures start from full random noise, so none lies in the search
space. The calibrated person answers. Without a search, they either keep their favourite beside
each screen of four new pictures, or choose once among all. A perfect picker never errs.
"""

import argparse
import json
import multiprocessing
from pathlib import Path

import numpy as np
import torch
from diffusers import DDIMPipeline, DDIMScheduler, DiffusionPipeline
from PIL import Image

import pbig
from pbig.evaluation.calibration import calibrate, fit_slope
from pbig.evaluation.judges import load_judge, relative_distances
from pbig.evaluation.people import CalibratedPerson
from pbig.evaluation.person import chances
from pbig.evaluation.protocol import DISTRACTORS
from pbig.models.images import contact_sheet
from pbig.runtime.compute import best_device

CHOICES, MOST_SCREENS, RANDOM, SIDE, BATCH, REPEATS = 4, 30, 500, 64, 50, 8


class Bench:
    def __init__(self, given):
        self.given, device = given, best_device()
        self.pipeline = DiffusionPipeline.from_pretrained(given.pipeline).to(device)
        self.model = pbig.Model.from_pipeline(self.pipeline, steps=given.steps)
        self.judge = load_judge(given.judge, SIDE, given.judge_weights, device)
        self.person = CalibratedPerson(judge=given.judge)

    def ordinary(self, count):
        """Pictures as people draw them today, by the sampler that the search uses."""
        config = self.pipeline.scheduler.config
        plain = DDIMPipeline(self.pipeline.unet, self.pipeline.scheduler)
        plain.scheduler = DDIMScheduler.from_config(config, timestep_spacing="trailing")
        plain.set_progress_bar_config(disable=True)
        seeded = torch.Generator().manual_seed(self.given.seed)
        batches = [
            plain(BATCH, seeded, num_inference_steps=self.given.steps, output_type="np").images
            for _ in range(-(-count // BATCH))
        ]
        return (255 * np.concatenate(batches)[:count]).round().astype(np.uint8)

    def distances(self, pictures, others):
        return relative_distances(self.judge.see(pictures), self.judge.see(others), self.scales)

    def choose(self, distances, rng):
        odds = chances(self.person, distances, self.slope)
        return int(rng.choice(len(odds), p=odds))

    def search(self, target, number):
        """The estimate at each checkpoint."""
        rng, estimates = np.random.default_rng([self.given.seed, number]), []
        search = pbig.Search(self.model, choices=CHOICES, seed=int(rng.integers(2**53)))
        for screen in range(1, max(self.given.screens) + 1):
            query = search.ask()
            distances = self.distances(np.stack(query.images), target[None])[:, 0]
            search.tell(query, self.choose(distances, rng))
            if screen in self.given.screens:
                estimates.append(np.asarray(search.estimate.image))
        return estimates

    def picks(self, distances, screens, rng):
        """What each way of picking takes from so many screens of random pictures."""
        shown = rng.permutation(len(distances))[: CHOICES * screens]
        favourite = shown[:0]
        for screen in shown.reshape(-1, CHOICES):
            among = np.append(favourite, screen)
            favourite = among[[self.choose(distances[among], rng)]]
        return {
            "Random, keeping a favourite": favourite[0],
            "Random, choosing once": shown[self.choose(distances[shown], rng)],
            "Random, a perfect picker": shown[distances[shown].argmin()],
        }


def start_worker(given, scales, slope):
    global bench
    torch.set_num_threads(1)
    bench = Bench(given)
    bench.scales, bench.slope = scales, slope


def search_in_worker(target, number):
    return bench.search(target, number)


class Drawn:
    """Pictures that are drawn already, as the model that a judge is calibrated on."""

    def __init__(self, model, pictures):
        self.space, self.generate = model.space, lambda latents: pictures[: len(latents)]


def row(name, screens, distances, rivals, targets):
    """`rivals` is each result's distance to each distractor."""
    ranks = 1 + (rivals < distances[:, None]).sum(1)
    error = distances.reshape(-1, targets).mean(0).std() / targets**0.5
    figures = f"{distances.mean():.3f} ± {error:.3f} | {np.mean(ranks == 1):.0%}"
    print(f"| {name} | {screens} | {figures} | {np.exp(np.log(ranks).mean()):.0f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pipeline", help="a folder, or a repository such as google/ddpm-cifar10-32")
    parser.add_argument("--steps", type=int, default=8)
    parser.add_argument("--targets", type=int, default=128)
    parser.add_argument("--screens", type=json.loads, default=[10, 20], help="such as [10,20]")
    parser.add_argument("--judge", default="vgg16")
    parser.add_argument("--judge-weights", type=Path)
    parser.add_argument("--processes", type=int, default=1)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--sheet", type=Path, help="a PNG of targets above their results")
    given = parser.parse_args()

    bench = Bench(given)
    pictures = bench.ordinary(DISTRACTORS + RANDOM + given.targets)
    distractors, random, targets = np.split(pictures, [DISTRACTORS, DISTRACTORS + RANDOM])
    drawn = Drawn(bench.model, distractors)
    bench.scales = calibrate(drawn, bench.judge)
    bench.slope = fit_slope(drawn, bench.judge, bench.person)
    print(f"{given.targets} targets, {given.judge}, slope {bench.slope}\n", flush=True)

    shared = given, bench.scales, bench.slope
    with multiprocessing.get_context("spawn").Pool(given.processes, start_worker, shared) as pool:
        searching = pool.starmap_async(
            search_in_worker, zip(targets, range(len(targets)), strict=True), 1
        )
        print(
            "| Method | Screens | Distance | Identified | Rank |\n| --- | --- | --- | --- | --- |"
        )
        to_targets, rivals = (bench.distances(random, x) for x in (targets, distractors))
        rng, owners = np.random.default_rng(given.seed), np.tile(range(len(targets)), REPEATS)
        picks = [bench.picks(to_targets[:, owner], MOST_SCREENS, rng) for owner in owners]
        for name in picks[0]:
            taken = [pick[name] for pick in picks]
            row(name, MOST_SCREENS, to_targets[taken, owners], rivals[taken], len(targets))
        results = np.array(searching.get())
    for screens, found in zip(given.screens, results.swapaxes(0, 1), strict=True):
        own = bench.distances(found, targets).diagonal()
        row("The search", screens, own, bench.distances(found, distractors), len(targets))
    if given.sheet:
        shown = np.concatenate([targets[:12], *results[:12].swapaxes(0, 1)])
        Image.fromarray(contact_sheet(shown, len(targets[:12]))).save(given.sheet)


if __name__ == "__main__":
    main()
