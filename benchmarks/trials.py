"""Runs simulated searches for the scripts here, and keeps each result so that a run resumes."""

import argparse
import hashlib
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import torch

from pbig.evaluation.judges import load_judge
from pbig.evaluation.protocol import PersonSpec, Task, TrialResult
from pbig.evaluation.trial import calibrate, run_trial
from pbig.models.model import Model
from pbig.runtime.files import write_atomically
from pbig.search.registry import find_strategy
from pbig.search.search import Search

RESULTS = Path(__file__).parent / "results"


@dataclass(frozen=True)
class Searcher:
    identity: str  # All that decides its behaviour, for the names of its kept results.
    create: object  # `Search`, with a strategy and its settings filled in.


class Subject:
    """A model with its current warm start and embedding."""

    def __init__(self, name):
        self.model = Model.load(name, device="cpu")
        self.version = self.model.version

    def searcher(self, strategy, artifact=True):
        spec = find_strategy(strategy)
        used = self.model.learned.get(spec.artifact) if artifact else None
        identity = f"{strategy} {spec.complete()} {used and used.id}"
        return Searcher(identity, partial(Search, strategy=strategy, artifact=used))

    def pbig(self):
        return self.searcher("pbig")

    def ideal_point(self, embedding=True):
        return self.searcher("ideal-point", embedding)


@dataclass(frozen=True)
class Trials:
    folder: Path
    subject: Subject
    targets: int
    person: PersonSpec = PersonSpec()  # noqa: RUF009 (it is frozen)

    @cached_property
    def judge(self):
        return load_judge(self.person.judge, self.person.judge_size)

    @cached_property
    def scales(self):
        return calibrate(self.subject.model, self.judge)

    def task(self, target, answers, choices=2):
        return Task(
            model_version=self.subject.version,
            person=self.person,
            scales=self.scales,
            seed=0,
            target=target,
            answers=answers,
            choices=choices,
        )

    def path(self, searcher, task):
        name = hashlib.sha256((searcher.identity + task.model_dump_json()).encode()).hexdigest()
        return self.folder / f"{name[:24]}.json"

    def run(self, searcher, answers, choices=2):
        """Gives the checkpoints, and each target's result."""
        results = []
        for task in (self.task(target, answers, choices) for target in range(self.targets)):
            if not (path := self.path(searcher, task)).exists():
                result = run_trial(task, self.subject.model, self.judge, searcher.create)
                write_atomically(path, result.model_dump_json().encode())
            results.append(TrialResult.model_validate_json(path.read_bytes()))
        return task.checkpoints, results

    def distances(self, searcher, answers, choices=2):
        """Each target's distance after each checkpoint's number of answers."""
        checkpoints, results = self.run(searcher, answers, choices)
        return dict(zip(checkpoints, np.array([r.distances for r in results]).T, strict=True))


def options(description, targets):
    torch.set_num_threads(1)
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--model", default="dcgan")
    parser.add_argument("--targets", type=int, default=targets)
    parser.add_argument(
        "--trials", type=Path, default=Path("runs/trials"), help="where to keep them"
    )
    return parser
