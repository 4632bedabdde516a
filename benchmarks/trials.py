"""Runs simulated searches for the scripts here, and keeps each result so that a run resumes."""

import argparse
import ast
import hashlib
import importlib
import inspect
import pkgutil
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache, partial
from pathlib import Path

import torch

from pbig.evaluation.calibration import calibrate, fit_slope
from pbig.evaluation.identification import LineUp
from pbig.evaluation.judges import load_judge
from pbig.evaluation.people import Person, PersonSpec
from pbig.evaluation.protocol import Task, TrialResult
from pbig.evaluation.trial import run_trial
from pbig.models.model import Model
from pbig.runtime.compute import keep_freed_memory
from pbig.runtime.files import write_atomically
from pbig.search import embedding
from pbig.search.parts import parts_of
from pbig.search.registry import BUILT_IN, find_strategy
from pbig.search.search import Search
from pbig.training.real_targets import real_targets

RESULTS = Path(__file__).parent / "results"
PROTOCOL = 1  # Raise it when a judge or a person changes, so that kept results are run again.

_judge, _scales, _slope = cache(load_judge), cache(calibrate), cache(fit_slope)
_line_up = lru_cache(1)(LineUp)


@dataclass(frozen=True)
class Searcher:
    identity: str  # All that decides its behaviour, for the names of its kept results.
    create: object  # `Search`, with a strategy and its settings filled in.


@cache
def source_hash(strategy):
    """A hash of a strategy's own code, less comments and docstrings.

    The code is imported now, so that an edit during a run can't be mistaken for what ran.
    """
    spec = find_strategy(strategy)
    modules = [inspect.getmodule(spec.create)]
    if strategy in BUILT_IN:
        package = importlib.import_module(inspect.getmodule(spec.settings).__package__)
        found = pkgutil.walk_packages(package.__path__, f"{package.__name__}.")
        modules = [package, *(importlib.import_module(module.name) for module in found)]
        modules += [embedding] if spec.artifact == "embedding" else []
    trees = [ast.parse(inspect.getsource(module)) for module in modules]
    for node in (node for tree in trees for node in ast.walk(tree)):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(
            node
        ):
            del node.body[0]
    return hashlib.sha256("".join(map(ast.unparse, trees)).encode()).hexdigest()[:12]


class Subject:
    """A model with its current warm start and embedding."""

    def __init__(self, name):
        self.model = Model.load(name, device="cpu")
        self.version = self.model.version

    def searcher(self, strategy="ideal-point"):
        spec = find_strategy(strategy)
        used = self.model.learned.get(spec.artifact)
        identity = f"{strategy} {source_hash(strategy)} {spec.complete()} {used and used.id}"
        return Searcher(identity, partial(Search, strategy=strategy, artifact=used))

    def require_parts(self):
        if not parts_of(self.model.learned.get("embedding")):
            raise SystemExit(f"{self.model.name} needs a current embedding that has parts")


@dataclass(frozen=True)
class Trials:
    """One person's searches for the first targets of seed 0."""

    folder: Path
    subject: Subject
    targets: int
    person: Person = PersonSpec()  # noqa: RUF009 (it is frozen)
    bfloat16: bool = False  # For a VGG judge.
    pictures: Path | None = None  # Real ones, to take the targets from.

    @cached_property
    def dtype(self):
        return torch.bfloat16 if self.bfloat16 and "vgg" in self.person.judge else torch.float32

    @cached_property
    def judge(self):
        return _judge(self.person.judge, self.person.judge_size, dtype=self.dtype)

    @property
    def scales(self):
        return _scales(self.subject.model, self.judge)

    @property
    def slope(self):
        return _slope(self.subject.model, self.judge, self.person)

    @cached_property
    def _real(self):
        return real_targets(self.pictures, self.subject.model.manifest, self.targets, 0)

    def task(self, target, answers, choices=2, parts=False):
        return Task(
            model_version=self.subject.version,
            person=self.person,
            scales=self.scales,
            slope=self.slope,
            seed=0,
            target=target,
            real=self.pictures and self._real[target],
            answers=answers,
            choices=choices,
            parts=parts,
        )

    def run(self, searcher, answers, choices=2, parts=False, only_kept=False):
        """Each target's result. With `only_kept` nothing is run, and any gap gives None."""
        results = []
        for target in range(self.targets):
            task = self.task(target, answers, choices, parts)
            if only_kept and not self._path(searcher, task).exists():
                return None
            results.append(self.result(searcher, task))
        return results

    def result(self, searcher, task):
        if not (path := self._path(searcher, task)).exists():
            if task.parts:
                self.subject.require_parts()
            model, judge = self.subject.model, self.judge
            result = run_trial(task, model, judge, searcher.create, line_up=_line_up(model, judge))
            write_atomically(path, result.model_dump_json().encode())
        return TrialResult.model_validate_json(path.read_bytes())

    def _path(self, searcher, task):
        identity = f"{PROTOCOL} {self.dtype} {searcher.identity} {task.model_dump_json()}"
        return self.folder / f"{hashlib.sha256(identity.encode()).hexdigest()[:24]}.json"


def options(description, targets, model="dcgan", bfloat16=False):
    """The scripts' common options. `model` is a default, or None to have no such option."""
    torch.set_num_threads(1)
    keep_freed_memory()
    parser = argparse.ArgumentParser(description=description)
    if model:
        parser.add_argument("--model", default=model)
    parser.add_argument("--targets", type=int, default=targets)
    parser.add_argument(
        "--trials", type=Path, default=Path("runs/trials"), help="where to keep them"
    )
    if bfloat16:
        parser.add_argument(
            "--bfloat16", action="store_true", help="for VGG: twice as fast with AVX512-BF16"
        )
    return parser


def print_table(header, rows):
    """In Markdown."""
    for cells in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(map(str, cells)), "|")
    print(flush=True)
