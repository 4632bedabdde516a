"""`pbig train`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from pbig.errors import InvalidInputError
from pbig.models.catalog import check_name
from pbig.models.folder import read_folder
from pbig_cli.embedding import (
    DEFAULT_SAMPLES,
    EmbeddingOption,
    SamplesOption,
    learn_missing_embedding,
)
from pbig_cli.models import open_catalog
from pbig_cli.progress import progress_bar


def train(
    source: Annotated[
        Path, typer.Argument(help="A folder or zip of pictures, with an optional metadata.csv.")
    ],
    name: Annotated[str, typer.Option(help="The new model's name.")],
    size: Annotated[int, typer.Option(help="The pictures' side: 32, 64 or 128.")] = 128,
    steps: Annotated[int, typer.Option(min=1, help="Steps in all, warm-up included.")] = 14_000,
    warmup_steps: Annotated[int, typer.Option(min=0, help="Steps as an autoencoder.")] = 1500,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    out: Annotated[
        Path | None, typer.Option(help="The run's folder.  [default: runs/NAME]")
    ] = None,
    description: Annotated[str, typer.Option(help="One line for the page.")] = "",
    credit: Annotated[str, typer.Option(help="Whose pictures they are, and the licence.")] = "",
    threads: Annotated[int | None, typer.Option(min=1, help="CPU threads.")] = None,
    embedding: EmbeddingOption = True,
    embedding_samples: SamplesOption = DEFAULT_SAMPLES,
) -> None:
    """Train a model and add it. Run the same command again to resume."""
    import torch

    from pbig.runtime.compute import best_device
    from pbig.training.dataset import load_dataset
    from pbig.training.gan import IMAGE_SIZES, GanSettings
    from pbig.training.run import Provenance, TrainingRun

    check_name(name)
    if size not in IMAGE_SIZES:
        raise InvalidInputError(f"--size must be one of {', '.join(map(str, IMAGE_SIZES))}")
    if threads:
        torch.set_num_threads(threads)
    out = out or Path("runs", name)
    device = best_device()
    settings = GanSettings(warmup_steps=warmup_steps, seed=seed)
    dataset = load_dataset(source, size)
    for attribute, column in zip(dataset.attributes, dataset.labels.T, strict=True):
        counts = [f"{value!r} {(column == i).sum()}" for i, value in enumerate(attribute.values)]
        print(f"Pictures by {attribute.name}: {', '.join(counts)}")
    run = TrainingRun(out, dataset, settings, device)
    print(f"Training on {device} from step {run.step}. Sample sheets go to {out / 'samples'}.")
    with progress_bar() as bar:
        task = bar.add_task("", total=steps, completed=run.step)
        for losses in run.advance(steps):
            summary = " ".join(f"{key} {value:.2f}" for key, value in losses.items())
            bar.update(task, advance=1, description=summary)

    command = (
        f"pbig train {shlex.quote(source.resolve().name)} --name {name} --size {size} "
        f"--steps {run.step} --warmup-steps {warmup_steps} --seed {seed}"
    )
    folder = read_folder(run.export(Provenance(name, description, credit, command)))
    catalog = open_catalog()
    catalog.add(name, folder)
    print(f"Added {name}, version {folder.version}. Its folder is {folder.path}.", flush=True)
    if embedding:
        learn_missing_embedding(catalog, folder.version, embedding_samples)
