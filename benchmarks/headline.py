"""Distance against answers for ideal-point, pbig, BoTorch and hill climbing: the README's plot."""

import json
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from peers import BOTORCH, HILL_CLIMBING
from trials import RESULTS, Subject, Trials, options

from pbig.evaluation.results import Interval
from pbig.evaluation.trial import target_latent
from pbig.models.images import contact_sheet

COLOURS = {
    "ideal-point": "#4f46c8",
    "pbig": "#d9730d",
    "BoTorch": "#1b8a6b",
    "hill climbing": "#77757f",
}
STRIP_TARGETS, STRIP_ANSWERS = 12, (25, 100, 300)


def draw(curves, trials, checkpoints, runs, path):
    figure = Figure(figsize=(9, 8), layout="constrained")
    plot, strip = figure.subplots(2, height_ratios=(1.5, 1))
    for name, curve in curves.items():
        answers, means = list(curve), [distances.mean() for distances in curve.values()]
        plot.plot(answers, means, color=COLOURS[name], lw=2.2, label=name)
    plot.set(xlim=(0, 300), xlabel="Simulated answers", ylabel="Relative distance to the target")
    plot.set_title(f"Mean over {trials.targets} targets, VGG16 judge", loc="left", fontsize=11)
    plot.spines[["top", "right"]].set_visible(False)
    plot.grid(axis="y", alpha=0.25)
    plot.legend(frameon=False)

    model, runs = trials.subject.model, runs[:STRIP_TARGETS]
    rows = [[run.estimates[checkpoints.index(n)] for run in runs] for n in STRIP_ANSWERS]
    rows.append([target_latent(model.space, 0, target) for target in range(len(runs))])
    pictures = model.generate(np.concatenate(rows).astype(np.float32))
    strip.imshow(contact_sheet(pictures, len(runs)), extent=(0, len(runs), len(rows), 0))
    strip.set_yticks(
        np.arange(len(rows)) + 0.5, [*(f"{n} answers" for n in STRIP_ANSWERS), "Target"]
    )
    strip.set_title(
        f"ideal-point's estimates of the first {len(runs)} targets", loc="left", fontsize=11
    )
    strip.set(xticks=[], frame_on=False)
    strip.tick_params(length=0)
    figure.savefig(path, dpi=110)


def print_progress(checkpoints, runs):
    """Whether the progress that a person is shown follows their true distance."""
    values = np.array([[progress.value for progress in run.progress] for run in runs])
    distances = np.array([run.distances for run in runs])
    gained = 1 - distances / distances[:, :1]
    print(f"progress against gain: r = {np.corrcoef(values.flat, gained.flat)[0, 1]:.2f}")
    for state in ("searching", "settled", "stuck"):
        gains = [
            run.distances[i] - run.distances[checkpoints.index(answers + 50)]
            for run in runs
            for i, answers in enumerate(checkpoints)
            if answers + 50 in checkpoints and run.progress[i].state == state
        ]
        if gains:
            print(f"  {state}: 50 more answers gain {np.mean(gains):.3f} ({len(gains)} points)")


def main():
    parser = options(__doc__, targets=32)
    parser.add_argument("--plot", type=Path, default=Path("docs/images/headline.png"))
    given = parser.parse_args()
    subject = Subject(given.model)
    trials = Trials(given.trials, subject, given.targets)
    curves = {
        "ideal-point": trials.distances(subject.ideal_point(), 300),
        "pbig": trials.distances(subject.pbig(), 300),
        # Its steps take most of a second by then, and grow with the cube of the answers.
        "BoTorch": trials.distances(subject.searcher(BOTORCH.name), 100),
        "hill climbing": trials.distances(subject.searcher(HILL_CLIMBING.name), 300),
    }
    answered = np.array(
        [r.verdicts.get("neither", 0) < 270 for r in trials.run(subject.ideal_point(), 300)[1]]
    )
    print(f"{answered.sum()} targets got another answer than 'neither' at least one time in ten")
    for name, curve in curves.items():
        points = [n for n in (25, 50, 100, 300) if n in curve]
        print(name, *(f"{n}: {Interval.of(curve[n]).text('.2f')}" for n in points), sep="  ")
        print(
            "  on those targets",
            *(f"{n}: {curve[n][answered].mean():.3f}" for n in points),
            sep="  ",
        )
    ours = curves["ideal-point"]
    for n in (100, 300):
        goal = curves["pbig"][n].mean()
        needed = next((m for m, distances in ours.items() if distances.mean() <= goal), None)
        change = Interval.of(ours[n] - curves["pbig"][n]).text("+.3f")
        print(
            f"pbig's mean at {n} answers takes ideal-point {needed}; the change at {n} is {change}"
        )

    checkpoints, runs = trials.run(subject.ideal_point(), 300)
    print_progress(checkpoints, runs)
    draw(curves, trials, checkpoints, runs, given.plot)
    kept = {
        name: {n: d.round(3).tolist() for n, d in curve.items()} for name, curve in curves.items()
    }
    (RESULTS / "headline.json").write_text(json.dumps(kept) + "\n", "utf-8")


if __name__ == "__main__":
    main()
