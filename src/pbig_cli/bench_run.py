"""The stages of `pbig bench`, with their progress bars."""

import asyncio
import hashlib
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from rich.console import Console
from rich.table import Table

from pbig.errors import InvalidInputError
from pbig.evaluation.baselines import Baselines
from pbig.evaluation.benchmark import Benchmark
from pbig.evaluation.calibration import calibrate, fit_slope
from pbig.evaluation.judges import load_judge
from pbig.evaluation.people import Person, PersonSpec
from pbig.evaluation.plan import Arm, Plan, suite_arms
from pbig.evaluation.report import draw_curves, render_report
from pbig.evaluation.results import Results
from pbig.models.catalog import Catalog
from pbig.models.folder_model import FolderModel
from pbig.models.migration import migrate_releases
from pbig.models.settings import PretrainedSettings
from pbig.models.weights import require_fit
from pbig.runtime.compute import best_device
from pbig.runtime.progress import progress_bar
from pbig.runtime.settings import load_settings
from pbig.search.learned import ArtifactKind, LearnedArtifact, pinning
from pbig.search.registry import find_strategy
from pbig.search.strategies.paper.settings import PbigSettings
from pbig.search.strategy import StrategySpec
from pbig.store.connect import StoreSettings, open_store
from pbig.training.dataset import Rows, prepare_dataset
from pbig.training.meta_run import MetaRun
from pbig.training.real_targets import real_targets
from pbig.training.recipe import MamlRecipe
from pbig_cli.server import Server
from pbig_cli.trial_runners import run_here, run_on_workers


class BenchRun:
    def __init__(self, name: str, person: Person, weights: Path | None, out: Path) -> None:
        torch.set_num_threads(1)
        self._name, self._person, self._out = name, person, out
        self._settings = load_settings(PretrainedSettings, judge_weights=weights)
        self._catalog = Catalog(self._settings)
        self._model = FolderModel(self._catalog.named(name))
        self._version = self._model.version
        self._judge = load_judge(person.judge, person.judge_size, self._settings.judge_weights)

    def arms(
        self,
        strategy: StrategySpec,
        settings: dict[str, Any],
        wanted: Mapping[ArtifactKind, str],
        suite: str | None,
        only: list[str],
    ) -> list[Arm]:
        """`wanted` is the option for each kind of artifact: current, none, an id or a file."""
        kind, model = strategy.artifact, self._model
        id = self._artifact(kind, wanted[kind]) if kind else None

        def arms_with(id: str | None) -> list[Arm]:
            full = Arm(name="full", strategy=strategy.name, settings=settings, **pinning(kind, id))
            ablations = strategy.suites[suite] if suite else ()
            return suite_arms(
                full, ablations, model.has_discriminator, bool(model.space.attributes)
            )

        known = [arm.name for arm in arms_with(id)]
        if unknown := set(only) - set(known):
            raise InvalidInputError(f"no arm {unknown.pop()!r}; choose from: {', '.join(known)}")
        if suite and kind == "warm-start" and id is None and wanted[kind] == "current":
            id = self._learn_warm_start(PbigSettings.model_validate(settings))
        return [arm for arm in arms_with(id) if arm.name in (only or known)]

    def plan(self, arms: list[Arm], real: Path | None, **protocol: Any) -> Benchmark:
        """`real` is the folder or zip to take the targets from."""
        if protocol["parts"] and not any(map(self._has_parts, arms)):
            raise InvalidInputError(
                "--parts needs a strategy that asks about parts, and an embedding that has some"
            )
        if real:
            pictures = real_targets(
                real, self._model.manifest, protocol["targets"], protocol["seed"], print
            )
            protocol |= {"real_targets": real.resolve().name, "pictures": pictures}
        plan = Plan(
            model=self._name,
            model_version=self._version,
            person=self._person,
            scales=calibrate(self._model, self._judge),
            slope=fit_slope(self._model, self._judge, self._person),
            arms=tuple(arms),
            **protocol,
        )
        return Benchmark(self._out, plan)

    def search(self, benchmark: Benchmark, server: Server | None, threads: int) -> None:
        plan, pending = benchmark.plan, benchmark.pending()
        total = len(plan.arms) * plan.targets * plan.answers
        with progress_bar() as bar:
            done = total - len(pending) * plan.answers
            task = bar.add_task("Simulated answers", total=total, completed=done)
            advance = partial(bar.advance, task)
            if server:
                run_on_workers(pending, server, benchmark.save, advance)
            else:
                run_here(pending, self._settings, threads, benchmark.save, advance)

    def report(self, benchmark: Benchmark, source: int | Path, threshold: float) -> None:
        size = self._model.manifest.image_size
        baselines = Baselines(benchmark.plan, self._model, self._judge)
        with progress_bar() as bar, TemporaryDirectory(dir=self._out) as scratch:
            neighbours = source if isinstance(source, int) else _pictures(source, size, scratch)
            total = neighbours if isinstance(neighbours, int) else len(neighbours)
            task = bar.add_task("Nearest neighbours", total=total)
            results = benchmark.results(
                baselines, neighbours, threshold, lambda n: bar.advance(task, n)
            )
        trials = benchmark.trials()[results.arms[0].name]
        page = render_report(results, trials, baselines.targets, self._model)
        (self._out / "results.json").write_text(results.model_dump_json() + "\n", "utf-8")
        (self._out / "report.html").write_text(page, "utf-8")
        (self._out / "curves.png").write_bytes(draw_curves(results, "png"))
        _print_figures(results)
        print(f"The report is {self._out / 'report.html'}, beside results.json.")

    def _has_parts(self, arm: Arm) -> bool:
        if "parts" not in find_strategy(arm.strategy).abilities or not arm.embedding:
            return False
        return bool(self._catalog.embedded_parts(self._version, arm.embedding))

    def _artifact(self, kind: ArtifactKind, choice: str) -> str | None:
        if choice == "none":
            return None
        if choice == "current":
            asyncio.run(_migrate())
            return self._catalog.current_id(kind, self._version)
        if (path := Path(choice)).is_file():
            artifact = LearnedArtifact(kind, self._version, path.read_bytes())
        else:
            artifact = self._catalog.read(kind, self._version, choice)
        require_fit(artifact)
        return self._catalog.write(artifact)

    def _learn_warm_start(self, settings: PbigSettings) -> str:
        """Learns a warm start for the benchmark alone: no session gets it.

        MAML always learns from the exact person, who sees through this run's judge.
        """
        if not isinstance(person := self._person, PersonSpec):
            person = PersonSpec(judge=person.judge, judge_size=person.judge_size)
        recipe = MamlRecipe(person=person)
        network = settings.model_dump_json(include={"members", "hidden", "attribute_scale"})
        identity = hashlib.sha256((self._version + recipe.model_dump_json() + network).encode())
        folder = self._out / f"maml-{identity.hexdigest()[:12]}"
        with progress_bar() as bar:
            task = bar.add_task("MAML", total=70)

            def report(progress: float, message: str) -> None:
                bar.update(task, completed=100 * progress, description=f"MAML: {message}")

            run = MetaRun(folder, self._model, self._judge, recipe, report)
            return self._catalog.write(run.learn(settings, best_device()))


def _pictures(source: Path, size: int, scratch: str) -> Rows:
    dataset, notes = prepare_dataset(source, size, Path(scratch), "none", labels=False)
    for note in notes:
        print(note)
    return dataset.images


async def _migrate() -> None:
    """An orchestrator does this as it starts, but none may have run since the upgrade."""
    async with open_store(settings := load_settings(StoreSettings)) as store:
        await migrate_releases(store, settings)


def _print_figures(results: Results) -> None:
    title = f"Simulated answers, {results.plan.person.judge} judge, 95% intervals"
    columns = ("Arm", "Identified", "ASD", f"ANS to {results.threshold}", "Never")
    table = Table(*columns, title=title, box=None, pad_edge=False)
    for arm in results.arms:
        identified = arm.identification.share.text(".0%") if arm.identification else ""
        table.add_row(arm.name, identified, arm.asd.text(), arm.ans.text(".0f"), str(arm.never))
    if results.nearest_neighbour:
        table.add_row("nearest neighbour", "", results.nearest_neighbour.text())
    table.add_row("attributes only", "", results.attributes_only.text())
    Console(markup=False).print(table)
