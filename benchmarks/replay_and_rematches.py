"""Looks inside simulated searches, to show why weighted replay and rematches change so little.

For a weighted and an unweighted replay, with no warm start, it prints:
- what rematches were answered, beside the other queries;
- how many of the answers that chose an image the ensemble agrees with at the end, by their age.
"""

import argparse
from collections import Counter
from functools import partial

import numpy as np
import torch

from pbig.evaluation import trial
from pbig.evaluation.calibration import calibrate
from pbig.evaluation.judges import load_judge
from pbig.evaluation.people import PersonSpec
from pbig.evaluation.protocol import Task
from pbig.models.catalog import Catalog
from pbig.models.folder_model import FolderModel
from pbig.runtime.settings import Settings
from pbig.search.registry import register
from pbig.search.search import Search
from pbig.search.strategies.paper import ensemble
from pbig.search.strategies.paper.settings import PbigSettings
from pbig.search.strategies.paper.strategy import PbigStrategy
from pbig.search.strategy import StrategySpec

ANSWERS = 300
AGES = {"oldest 100": slice(100), "newest 20": slice(-20, None)}


class Recording(PbigStrategy):
    def __init__(self, inputs):
        super().__init__(inputs.settings, inputs.space, inputs.seed)
        self.history = []
        Recording.latest = self

    def observe(self, observations):
        self.history += observations
        super().observe(observations)

    def agrees(self, observation):
        features = torch.from_numpy(observation.latents) * self._scale
        return (
            int(ensemble.rewards(self._parameters, features).mean(0).argmax()) == observation.choice
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--targets", type=int, default=4)
    options = parser.parse_args()
    register(StrategySpec("recording", Recording, PbigSettings))
    torch.set_num_threads(1)
    model, judge = FolderModel(Catalog(Settings()).named(options.model)), load_judge("vgg16")
    shared = {"model_version": model.version, "scales": calibrate(model, judge)}

    for settings in (PbigSettings(), PbigSettings(replay_decay=1)):
        verdicts = {"rematches": Counter(), "other queries": Counter()}
        agreed = {age: [] for age in AGES}
        for target in range(options.targets):
            spec = Task(
                person=PersonSpec(),
                seed=0,
                target=target,
                answers=ANSWERS,
                **shared,
            )
            trial.run_trial(
                spec, model, judge, partial(Search, strategy="recording", settings=dict(settings))
            )
            strategy, seen = Recording.latest, set()
            for observation in strategy.history:
                kind = "rematches" if observation.latents[0].tobytes() in seen else "other queries"
                verdicts[kind][
                    "chosen" if observation.winner is not None else observation.choice
                ] += 1
                seen |= {latent.tobytes() for latent in observation.latents}
            for age, part in AGES.items():
                chosen = [o for o in strategy.history[part] if o.winner is not None]
                agreed[age] += map(strategy.agrees, chosen)
        print(f"replay_decay {settings.replay_decay}")
        for kind, counts in verdicts.items():
            print(f"  {kind}: {dict(counts)}")
        for age, matches in agreed.items():
            print(f"  agrees with {np.mean(matches):.0%} of {len(matches)} choices in the {age}")


if __name__ == "__main__":
    main()
