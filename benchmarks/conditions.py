"""Whether held-out conditions steer a model's pictures, and how many answers they save.

Steering: a picture is drawn for each held-out condition. The judge sets it beside the real picture
that has that condition, and beside the others that don't. A model that ignores it scores 50%.

Saving: targets are drawn with held-out conditions, and sought with and without being told them.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from trials import Subject, Trials, options

from pbig.evaluation.judges import relative_distances
from pbig.evaluation.people import PersonSpec
from pbig.evaluation.results import Interval
from pbig.evaluation.targets import Target
from pbig.evaluation.trial import run_trial
from pbig.models.images import contact_sheet, encode_png
from pbig.search.space import rounded
from pbig.training.dataset import prepare_dataset
from pbig.training.listing import Files, list_pictures

ANSWERS, MOST, SHOWN = 60, 192, 14


def held_out(model, folder):
    """The real pictures, and the space that each one's condition leaves."""
    manifest, listing = model.manifest, list_pictures(Files(folder))
    with TemporaryDirectory() as scratch:
        dataset, _ = prepare_dataset(folder, manifest.image_size, Path(scratch), "none", False)
        rows = np.random.default_rng(0).permutation(len(listing.pictures))[:MOST]
        pictures = dataset.images[rows]
    spaces, names = [], []
    for row, picture in zip(rows, pictures, strict=True):
        space = model.space.given(
            {a.name: listing.columns[a.name][row] for a in manifest.attributes}
        )
        if manifest.conditioning:
            is_text = manifest.conditioning.kind == "text"
            space = space.coded(model.encode(listing.columns["text"][row] if is_text else picture))
            names += [listing.columns["text"][row]] if is_text else []
        spaces.append(space)
    if names:
        print("the sheet's texts:", "; ".join(names[:SHOWN]))
    return pictures, spaces


def main():
    parser = options(__doc__, targets=24)
    parser.add_argument("held_out", type=Path, help="a folder from data_sets.py")
    parser.add_argument("--sheet", type=Path, help="real pictures, above two drawn for each")
    given = parser.parse_args()
    subject, rng = Subject(given.model), np.random.default_rng(0)
    model, trials = subject.model, Trials(given.trials, subject, 1, PersonSpec(judge_size=64))
    real, spaces = held_out(model, given.held_out)
    latents = [
        rounded(np.concatenate([space.sample(1, rng) for space in spaces])) for _ in range(2)
    ]
    drawn = model.generate(latents[0])
    if given.sheet:
        rows = [real[:SHOWN], drawn[:SHOWN], model.generate(latents[1][:SHOWN])]
        given.sheet.write_bytes(encode_png(contact_sheet(np.concatenate(rows), SHOWN)))

    distances = relative_distances(trials.judge.see(drawn), trials.judge.see(real), trials.scales)
    differs = np.array([[a != b for b in spaces] for a in spaces])
    wins = ((distances > distances.diagonal()[None]) & differs).sum(0) / differs.sum(0)
    print(f"steering, {len(real)} conditions: {Interval.of(100 * wins).text('.0f')}%")

    curves = []
    for told in (False, True):
        tasks = [
            trials.task(i, ANSWERS).model_copy(update={"told_attributes": told})
            for i in range(given.targets)
        ]
        create = subject.searcher().create
        runs = [
            run_trial(task, model, trials.judge, create, target=Target.drawn(model, latent))
            for task, latent in zip(tasks, latents[0], strict=False)
        ]
        curves.append(np.array([run.distances for run in runs]))
    checkpoints, (untold, told) = tasks[0].checkpoints, curves
    for name, curve in (("untold", untold), ("told", told)):
        print(
            name, *(f"{n}: {mean:.2f}" for n, mean in zip(checkpoints, curve.mean(0), strict=True))
        )
    needed = next(
        (
            n
            for n, mean in zip(checkpoints, told.mean(0), strict=True)
            if mean <= untold[:, -1].mean()
        ),
        None,
    )
    print(f"the mean at {ANSWERS} answers untold takes {needed} told")
    print(f"the change at {ANSWERS}: {Interval.of(told[:, -1] - untold[:, -1]).text('+.2f')}")


if __name__ == "__main__":
    main()
