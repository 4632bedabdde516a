"""Runs simulated searches for the scripts here, and keeps each result so that a run resumes."""

import argparse
import asyncio
import hashlib
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import torch

from pbig.evaluation.judges import load_judge
from pbig.evaluation.protocol import PersonSpec, Task, TrialResult
from pbig.evaluation.trial import calibrate, run_trial
from pbig.jobs.published import read_history
from pbig.models.catalog import Catalog
from pbig.models.model import Model
from pbig.models.weights import read_embedding, read_warm_start
from pbig.runtime.files import write_atomically
from pbig.runtime.settings import Settings, load_settings
from pbig.search.settings import IdealPointSettings, PbigSettings
from pbig.search.strategy import Foreknowledge, create_strategy
from pbig.store.connect import StoreSettings, open_store

RESULTS = Path(__file__).parent / "results"


@dataclass(frozen=True)
class Searcher:
    identity: str  # All that decides its behaviour, for the names of its kept results.
    create: object  # Takes a space and a seed.


class Subject:
    """A model with its current warm start and embedding."""

    def __init__(self, name):
        catalog = Catalog(load_settings(Settings).home)
        self.model = Model(catalog.named(name))
        self.version = version = self.model.folder.version

        async def current(aid):
            async with open_store(load_settings(StoreSettings)) as store:
                return (
                    await read_history(store, aid, version, catalog.shipped(aid, version))
                ).current

        self._aids = {aid: asyncio.run(current(aid)) for aid in ("warm-start", "embedding")}
        self._known = Foreknowledge(
            read_warm_start(catalog, self._aids["warm-start"], version),
            read_embedding(catalog, self._aids["embedding"], version),
        )

    def pbig(self):
        return self._searcher(PbigSettings(), self._known, "warm-start")

    def ideal_point(self, embedding=True, **settings):
        known = self._known if embedding else Foreknowledge()
        return self._searcher(IdealPointSettings(**settings), known, embedding and "embedding")

    def _searcher(self, settings, known, aid):
        identity = f"{settings.model_dump_json()} {self._aids.get(aid)}"
        return Searcher(identity, partial(create_strategy, settings, known=known))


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
