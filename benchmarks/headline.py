"""Measures `ideal-point` beside version 0.2.0, the paper's method and BoTorch.

comparisons.py defines the rows. Every answer is simulated. Two processes that are given different
rows or methods can share one folder of trials.
"""

import json
import sys
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import peers  # noqa: F401 (it registers BoTorch)
import released
from comparisons import BOTH_JUDGES, METHODS, OURS, RELEASED, ROWS, Arm
from headline_plot import draw
from trials import RESULTS, Subject, Trials, options, print_table, source_hash

from pbig.evaluation.protocol import TrialResult
from pbig.evaluation.results import Interval, progress_bands

SCREENS = (10, 15, 20, 30, 40, 60, 100, 300)  # The tables' columns.
PLOT = Path(__file__).parents[1] / "docs/images/headline.png"

subject = cache(Subject)


@dataclass(frozen=True)
class Measured:
    arm: Arm
    trials: Trials
    checkpoints: list[int]
    runs: list[TrialResult]

    def at(self, measure, screens):
        """Each target's value. `measure` is as for a `Goal`."""
        known = [
            {"distance": run.distances, "identified": run.identified} | run.attributes
            for run in self.runs
        ]
        column = self.checkpoints.index(screens)
        return np.array([values[measure][column] for values in known if measure in values], float)


def measure(row, judge, arm, given):
    """None for an arm that isn't selected and hasn't been run."""
    trials = Trials(
        given.trials,
        subject(given.real_model if row.real else row.model),
        min(filter(None, (row.targets, arm.targets, given.targets))),
        (arm.person or row.person).model_copy(update={"judge": judge}),
        given.bfloat16,
        given.pictures if row.real else None,
    )
    if arm.method == RELEASED:
        searcher = released.searcher(trials.subject, given.trials)
    else:
        searcher = trials.subject.searcher(arm.method)
    began, only_kept = time.process_time(), arm.method not in given.methods
    runs = trials.run(searcher, arm.screens, row.choices, arm.parts, only_kept)
    if (seconds := time.process_time() - began) > 5:
        print(f"{row.model}, {judge}, {arm.label}: {seconds:.0f} s of CPU", file=sys.stderr)
    return runs and Measured(arm, trials, trials.task(0, arm.screens).checkpoints, runs)


def print_figures(arms):
    """A cell has the share of targets that are identified, then the distance."""
    columns = [n for n in SCREENS if any(n in each.checkpoints for each in arms)]
    rows = []
    for each in arms:
        runs, at = each.runs, min(20, each.arm.screens)
        cells = [
            f"{each.at('identified', n).mean():.0%}, {each.at('distance', n).mean():.2f}"
            if n in each.checkpoints
            else ""
            for n in columns
        ]
        right = ", ".join(f"{name} {each.at(name, at).mean():.0%}" for name in runs[0].attributes)
        spread = np.mean([run.spreads for run in runs])
        about_parts = np.mean([sum(run.parts.values()) for run in runs]) / each.arm.screens
        rows.append(
            [each.arm.label, len(runs), *cells, right, f"{spread:.2f}", f"{about_parts:.0%}"]
        )
    print_table(["Screens", "Targets", *columns, "Right at 20", "Spread", "About a part"], rows)


def check(goal, ours, theirs):
    """The goal in words, our figure, the one to reach, their difference, and the verdict."""
    own, style = ours.at(goal.measure, goal.screens), ".2f" if goal.measure == "distance" else ".0%"
    words, bar = f"{goal.measure} at {goal.screens}", np.array(goal.least)
    if goal.their_screens:
        words += f", against {theirs.arm.label} at {goal.their_screens}"
        bar = theirs.at(goal.measure, goal.their_screens)
    lead = (bar - own if goal.measure == "distance" else own - bar).mean()
    return [
        words + (f", within {goal.allowance}" if goal.allowance else ""),
        f"{own.mean():{style}}",
        f"{bar.mean():{style}}",
        Interval.of(own - bar).text(f"+{style}"),
        "missed" if lead < -goal.allowance else "reached" if lead else "level",
    ]


def print_progress(measured):
    """Whether the progress that a person is shown is the chance of identification."""
    ours = {
        f"{name}, {judge}": arms[0].runs
        for (name, judge), arms in measured.items()
        if arms[0].arm.method == OURS and not name.startswith("peers")
    }
    bands = {name: {band.low: band for band in progress_bands(runs)} for name, runs in ours.items()}
    edges = sorted({(band.low, band.high) for row in bands.values() for band in row.values()})

    def cell(band):
        return f"{band.identified:.0%} of {band.count} (shown {band.progress:.0%})" if band else ""

    if edges:
        print("## Estimates that identify their target, by the progress shown\n")
        print_table(
            ["Progress", *(f"{low:.0%} to {high:.0%}" for low, high in edges)],
            [[name, *(cell(row.get(low)) for low, _ in edges)] for name, row in bands.items()],
        )


def save(measured):
    kept = {
        f"{name}, {judge}, {each.arm.label}": {
            "slope": each.trials.slope,
            "checkpoints": each.checkpoints,
            "distances": np.round([run.distances for run in each.runs], 3).tolist(),
            "identified": np.array([run.identified for run in each.runs], int).tolist(),
        }
        for (name, judge), arms in measured.items()
        for each in arms
    }
    (RESULTS / "headline.json").write_text(json.dumps(kept, separators=(",", ":")) + "\n", "utf-8")


def main():
    parser = options(__doc__, targets=None, model=None, bfloat16=True)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument(
        "--methods", nargs="*", choices=METHODS, default=METHODS, help="others show what is kept"
    )
    parser.add_argument(
        "--judges", nargs="+", choices=BOTH_JUDGES, help="only these, of each row's"
    )
    parser.add_argument("--pictures", type=Path, help="the targets of the row `real`")
    parser.add_argument("--real-model", default="faces", help="the model of that row")
    parser.add_argument("--plot", type=Path, nargs="?", const=PLOT, help="draws `peers-faces`")
    parser.add_argument("--save", action="store_true", help="writes results/headline.json")
    given = parser.parse_args()
    if "real" in given.rows and not given.pictures:
        parser.error("the row `real` needs --pictures")
    for method in set(METHODS) - {RELEASED}:
        source_hash(method)

    measured, goals = {}, []
    for name in given.rows:
        row = ROWS[name]
        for judge in (judge for judge in row.judges if judge in (given.judges or row.judges)):
            arms = [each for arm in row.arms if (each := measure(row, judge, arm, given))]
            if not arms:
                continue
            measured[name, judge] = arms
            slope, dtype = arms[0].trials.slope, str(arms[0].trials.dtype).removeprefix("torch.")
            print(f"## {name}: simulated, {judge} judge in {dtype}", end="")
            print(f", β = {slope}\n" if slope else "\n")
            print_figures(arms)
            if len(arms) == len(row.arms):
                goals += [[name, judge, *check(goal, *arms[:2])] for goal in row.goals]
    print_progress(measured)
    if goals:
        print("## Figures to reach\n")
        print_table(["Row", "Judge", "Figure", "Ours", "To reach", "Difference", ""], goals)
    if given.plot:
        if ("peers-faces", "vgg16") not in measured:
            parser.error("--plot needs results of the row `peers-faces`")
        draw(measured["peers-faces", "vgg16"], given.plot)
    if given.save:
        save(measured)


if __name__ == "__main__":
    main()
