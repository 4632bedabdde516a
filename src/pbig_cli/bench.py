"""`pbig bench`: its options. `bench_run` does the work."""

import os
from pathlib import Path
from typing import Annotated

import typer
from pydantic import ValidationError

from pbig.errors import InvalidInputError, explain
from pbig.evaluation.protocol import PAPER_THRESHOLDS, JudgeName, PersonSpec
from pbig.search.registry import BUILT_IN, DEFAULT_STRATEGY, find_strategy
from pbig.search.strategy import StrategySpec
from pbig_cli.options import parse_fields
from pbig_cli.server import Server, UrlOption

_THREADS = min(os.cpu_count() or 1, 4)


def bench(
    model: str,
    out: Annotated[Path | None, typer.Option(help="[default: runs/bench-MODEL]")] = None,
    targets: Annotated[int, typer.Option(min=1, max=10_000)] = 16,
    answers: Annotated[int, typer.Option(min=1, max=10_000)] = 300,
    choices: Annotated[int, typer.Option(min=2, max=9, help="Images in a query.")] = 2,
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
    judge: Annotated[JudgeName, typer.Option(help="How the simulated person sees.")] = "vgg16",
    judge_weights: Annotated[Path | None, typer.Option(help="A local VGG.")] = None,
    person: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE", help="tie, neither, mistakes or judge_size."),
    ] = None,
    paper_thresholds: Annotated[
        bool, typer.Option("--paper-thresholds", help="Use the paper's tie and neither.")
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
    thresholds = PAPER_THRESHOLDS if paper_thresholds else {}
    try:
        who = PersonSpec(**{"judge": judge} | thresholds | parse_fields(person, "--person"))
    except ValidationError as error:
        raise InvalidInputError(explain(error.errors())) from error
    how = method.complete(parse_fields(settings, "--set"))
    if arms and not suite:
        raise InvalidInputError("--arm needs --suite")

    from pbig_cli.bench_run import BenchRun

    run = BenchRun(model, who, judge_weights, out or Path("runs", f"bench-{model}"))
    chosen = run.arms(
        method, how, {"warm-start": warm_start, "embedding": embedding}, suite, arms or []
    )
    benchmark = run.plan(chosen, seed=seed, targets=targets, answers=answers, choices=choices)
    run.search(benchmark, Server(url) if workers else None, threads)
    run.report(benchmark, training_set or neighbours, threshold)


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
