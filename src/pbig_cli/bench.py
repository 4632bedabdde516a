"""`pbig bench`: its options. `bench_run` does the work."""

import json
import os
from pathlib import Path
from typing import Annotated

import typer
from pydantic import ValidationError

from pbig.errors import InvalidInputError, explain
from pbig.evaluation.people import (
    PAPER_THRESHOLDS,
    PEOPLE,
    CalibratedPerson,
    JudgeName,
    Person,
    PersonSpec,
)
from pbig.search.registry import BUILT_IN, DEFAULT_STRATEGY, find_strategy
from pbig.search.strategy import StrategySpec
from pbig_cli.options import parse_fields
from pbig_cli.server import Server, UrlOption
from pbig_cli.startup import loading

_THREADS = min(os.cpu_count() or 1, 4)
# A run's targets, answers and choices, unless they are given. The exact person's are the paper's.
_SIZES, _EXACT_SIZES = (64, 30, 4), (16, 300, 2)
_EXACT_PARAMETERS = {"tie", "neither", "mistakes"}
_MOST_PERSON_BYTES = 100_000


def bench(
    model: str,
    out: Annotated[Path | None, typer.Option(help="[default: runs/bench-MODEL]")] = None,
    targets: Annotated[
        int | None, typer.Option(min=1, max=10_000, help="[default: 64; exact person: 16]")
    ] = None,
    answers: Annotated[
        int | None, typer.Option(min=1, max=10_000, help="[default: 30; exact person: 300]")
    ] = None,
    choices: Annotated[
        int | None,
        typer.Option(min=2, max=9, help="Images in a query. [default: 4; exact person: 2]"),
    ] = None,
    parts: Annotated[
        bool, typer.Option("--parts", help="Let the search ask about parts of the pictures.")
    ] = False,
    real_targets: Annotated[
        Path | None, typer.Option(help="Search for pictures from this folder or zip.", exists=True)
    ] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**53, help="Decides the targets.")] = 0,
    strategy: Annotated[
        str | None, typer.Option(help=f"[default: {DEFAULT_STRATEGY}, or the suite's own]")
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="A setting of the strategy."),
    ] = None,
    warm_start: Annotated[
        str, typer.Option(help="current, none, an id or a file. See docs/benchmarks.md.")
    ] = "current",
    embedding: Annotated[str, typer.Option(help="current, none, an id or a file.")] = "current",
    judge: Annotated[
        JudgeName | None,
        typer.Option(help="How the simulated person sees. [default: vgg16, or a --person file's]"),
    ] = None,
    judge_weights: Annotated[Path | None, typer.Option(help="A local copy of its network.")] = None,
    person: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KIND | FILE | NAME=VALUE",
            help=f"One of {', '.join(PEOPLE)}; the person.json of a study's report; or a "
            "parameter. [default: calibrated]",
        ),
    ] = None,
    paper_thresholds: Annotated[
        bool,
        typer.Option("--paper-thresholds", help="The exact person, with the paper's thresholds."),
    ] = False,
    suite: Annotated[
        str | None, typer.Option(help="Also run a strategy's ablations. `paper` is the paper's.")
    ] = None,
    arms: Annotated[
        list[str] | None, typer.Option("--arm", help="Run only these arms of the suite.")
    ] = None,
    threshold: Annotated[float, typer.Option(min=0, help="The distance that ANS counts to.")] = 0.7,
    neighbours: Annotated[
        int, typer.Option(min=0, help="Samples for the nearest-neighbour baseline.")
    ] = 10_000,
    training_set: Annotated[
        Path | None, typer.Option(help="Take that baseline from this folder or zip.", exists=True)
    ] = None,
    threads: Annotated[
        int, typer.Option(min=1, help="Targets at a time, on this machine.")
    ] = _THREADS,
    workers: Annotated[
        bool, typer.Option("--workers", help="Run the targets as jobs of a running pbig.")
    ] = False,
    url: UrlOption = None,
) -> None:
    """Measure a strategy with a simulated person. Run the same command again to resume."""
    method = _strategy(strategy, suite, warm_start)
    who = read_person(person or [], judge, paper_thresholds, suite)
    sizes = _EXACT_SIZES if isinstance(who, PersonSpec) else _SIZES
    how = method.complete(parse_fields(settings, "--set"))
    if arms and not suite:
        raise InvalidInputError("--arm needs --suite")

    with loading():
        from pbig_cli.bench_run import BenchRun

    run = BenchRun(model, who, judge_weights, out or Path("runs", f"bench-{model}"))
    chosen = run.arms(
        method, how, {"warm-start": warm_start, "embedding": embedding}, suite, arms or []
    )
    benchmark = run.plan(
        chosen,
        real_targets,
        seed=seed,
        targets=targets or sizes[0],
        answers=answers or sizes[1],
        choices=choices or sizes[2],
        parts=parts,
    )
    run.search(benchmark, Server(url) if workers else None, threads)
    run.report(benchmark, training_set or neighbours, threshold)


def read_person(
    options: list[str], judge: JudgeName | None, paper_thresholds: bool, suite: str | None
) -> Person:
    """With no kind named, what belongs to the paper's protocol selects the exact person."""
    kinds = [option for option in options if "=" not in option or Path(option).is_file()]
    if len(kinds) > 1 or not all(kind in PEOPLE or Path(kind).is_file() for kind in kinds):
        raise InvalidInputError(
            f"--person takes NAME=VALUE, and a file that exists or one kind: {', '.join(PEOPLE)}"
        )
    fields = parse_fields([option for option in options if option not in kinds], "--person")
    is_exact = paper_thresholds or suite == "paper" or _EXACT_PARAMETERS & set(fields)
    kind = kinds[0] if kinds else "exact" if is_exact else "calibrated"
    try:
        base = PEOPLE[kind] if kind in PEOPLE else _person_in(Path(kind))
        if paper_thresholds and not isinstance(base, PersonSpec):
            raise InvalidInputError("--paper-thresholds is for the exact person")
        thresholds = PAPER_THRESHOLDS if paper_thresholds else {}
        seeing = {"judge": judge or base.judge}
        person = base.model_validate(base.model_dump() | seeing | thresholds | fields)
    except ValidationError as error:
        raise InvalidInputError(f"--person: {explain(error.errors())}") from error
    if isinstance(person, CalibratedPerson) and person.slope is not None:
        if "agreement" in fields:
            raise InvalidInputError("--person: a slope replaces agreement, so give only one")
        sees_otherwise = (person.judge, person.judge_size) != (base.judge, base.judge_size)
        if sees_otherwise and "slope" not in fields:
            raise InvalidInputError(
                f"--person: the slope in {kind} holds only for the judge {base.judge} at "
                f"{base.judge_size} pixels"
            )
    return person


def _person_in(file: Path) -> CalibratedPerson:
    if file.stat().st_size > _MOST_PERSON_BYTES:
        raise InvalidInputError(f"--person: {file} is too large to be a person.json")
    try:
        fields = json.loads(file.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise InvalidInputError(f"--person: can't read {file} as JSON: {error}") from error
    return CalibratedPerson.model_validate(fields)


def _strategy(name: str | None, suite: str | None, warm_start: str) -> StrategySpec:
    """The strategy that is named, or else the one that has the suite, or else the default."""
    if name is None and suite:
        name = next((spec.name for spec in BUILT_IN.values() if suite in spec.suites), None)
    spec = find_strategy(name or DEFAULT_STRATEGY)
    if suite and suite not in spec.suites:
        raise InvalidInputError(f"--suite: strategy {spec.name} has no suite {suite!r}")
    if warm_start not in ("current", "none") and spec.artifact != "warm-start":
        raise InvalidInputError(f"--warm-start: strategy {spec.name} takes none")
    return spec
