"""`pbig train`."""

import re
import shlex
import shutil
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from pydantic import ValidationError

from pbig.artifacts import layout
from pbig.artifacts.store import open_artifacts
from pbig.errors import InvalidInputError, explain
from pbig.models.catalog import check_name
from pbig.models.folder import CAPTIONS
from pbig.models.perception.recipe import DEFAULT_SECONDS
from pbig.models.settings import PretrainedSettings
from pbig.runtime.progress import reporting
from pbig.runtime.settings import load_settings
from pbig.training.recipe import DEFAULT_TEXT_ENCODER, TrainingRecipe, Wanted
from pbig_cli.captions import how_to_suggest
from pbig_cli.catalog import open_catalog
from pbig_cli.embedding import (
    EmbeddingOption,
    SamplesOption,
    SecondsOption,
    learn_missing_embedding,
)
from pbig_cli.jobs import submit
from pbig_cli.server import Server, UrlOption
from pbig_cli.startup import loading

if TYPE_CHECKING:
    from pbig.training.dataset import Dataset


def train(
    source: Annotated[
        Path, typer.Argument(help="A folder or zip of pictures, with an optional metadata.csv.")
    ],
    name: Annotated[
        str | None, typer.Option(help="The new model's name.  [default: SOURCE's]")
    ] = None,
    network: Annotated[
        Literal["gan", "vae"], typer.Option(help="A VAE is quicker, and blurs.")
    ] = "gan",
    condition: Annotated[
        Wanted, typer.Option(help="What a person can give beside labels. auto goes by the columns.")
    ] = "auto",
    labels: Annotated[bool, typer.Option(help="Take columns or subfolders as labels.")] = True,
    label_column: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Take only this column as a label. Repeat it for more."),
    ] = None,
    text_column: Annotated[
        str | None, typer.Option(metavar="NAME", help="The captions.  [default: text]")
    ] = None,
    picture_column: Annotated[
        str | None, typer.Option(metavar="NAME", help="The pictures' paths.  [default: file_name]")
    ] = None,
    source_column: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The paired pictures' paths.  [default: *_file_name]"),
    ] = None,
    text_encoder: Annotated[
        str, typer.Option(help="A hub repository or folder with a sentence encoder in ONNX.")
    ] = DEFAULT_TEXT_ENCODER,
    size: Annotated[int, typer.Option(help="The pictures' side: 32, 64 or 128.")] = 128,
    steps: Annotated[int, typer.Option(min=1, help="Steps in all, warm-up included.")] = 14_000,
    warmup_steps: Annotated[int, typer.Option(min=0, help="A GAN's steps as a VAE.")] = 1500,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    out: Annotated[
        Path | None, typer.Option(help="The run's folder.  [default: runs/NAME]")
    ] = None,
    description: Annotated[str, typer.Option(help="One line for the page.")] = "",
    credit: Annotated[str, typer.Option(help="Whose pictures they are, and the licence.")] = "",
    threads: Annotated[int | None, typer.Option(min=1, help="CPU threads.")] = None,
    embedding: EmbeddingOption = True,
    embedding_seconds: SecondsOption = None,
    embedding_samples: SamplesOption = None,
    worker: Annotated[
        bool, typer.Option("--worker", help="Train on a worker that shares the artifacts.")
    ] = False,
    url: UrlOption = None,
) -> None:
    """Train a model and add it. Run the same command again to resume."""
    with loading():
        import torch

        from pbig.training.columns import ColumnChoice
        from pbig.training.dataset import prepare_dataset
        from pbig.training.gan import IMAGE_SIZES

    name = name or re.sub("[^a-z0-9_]+", "-", source.resolve().stem.lower()).strip("-_")[:64]
    check_name(name)
    if size not in IMAGE_SIZES:
        raise InvalidInputError(f"--size must be one of {', '.join(map(str, IMAGE_SIZES))}")
    if label_column and not labels:
        raise InvalidInputError("give --label-column or --no-labels, not both")
    choice = ColumnChoice(label_column or (), text_column, picture_column, source_column)
    columns: list[tuple[str, str | None]] = [("label", column) for column in choice.labels]
    columns += [("text", text_column), ("picture", picture_column), ("source", source_column)]
    command = (
        f"pbig train {shlex.quote(source.resolve().name)} --name {name} --network {network} "
        f"--condition {condition}{'' if labels else ' --no-labels'} --size {size} --steps {steps} "
        f"--warmup-steps {warmup_steps} --seed {seed}"
    ) + "".join(f" --{role}-column {shlex.quote(column)}" for role, column in columns if column)
    try:
        recipe = TrainingRecipe(
            name=name,
            network=network,
            steps=steps,
            warmup_steps=warmup_steps,
            seed=seed,
            description=description,
            credit=credit,
            command=command,
        )
    except ValidationError as error:
        raise InvalidInputError(explain(error.errors())) from error
    if threads:
        torch.set_num_threads(threads)
    settings, out = load_settings(PretrainedSettings), out or Path("runs", name)
    if worker:
        Server(url).call("GET", "/v1/jobs?limit=1")  # Fails now, and not after the decoding.
    artifacts = open_artifacts(settings)
    parent = artifacts.local_path(layout.DATASETS) if worker else out / "data"
    with reporting() as report:
        dataset, notes = prepare_dataset(
            source, size, parent, condition, labels, text_encoder, report, choice
        )
    _describe(dataset, notes)
    if worker:
        artifacts.publish(layout.dataset(dataset.id), (parent / dataset.id).iterdir())
        job: dict[str, object] = {"kind": "train", "dataset": dataset.id}
        if embedding:
            seconds = embedding_seconds or (None if embedding_samples else DEFAULT_SECONDS)
            job |= {"embedding_samples": embedding_samples, "embedding_seconds": seconds}
        submit(recipe.model_dump() | job, True, url)
    else:
        try:
            version = _train_here(dataset, recipe, out, settings)
        finally:
            shutil.rmtree(parent / dataset.id)
        if embedding:
            learn_missing_embedding(open_catalog(), version, embedding_samples, embedding_seconds)
    if CAPTIONS in dataset.files:
        print(how_to_suggest(name))


def _describe(dataset: "Dataset", notes: list[str]) -> None:
    going_by = f", conditioned on {dataset.condition}" if dataset.condition else ""
    print(f"{len(dataset.images):,} pictures{going_by}.", *notes, sep="\n")
    for attribute, column in zip(dataset.attributes, dataset.labels.T, strict=True):
        counts = [f"{value!r} {(column == i).sum()}" for i, value in enumerate(attribute.values)]
        print(f"Pictures by {attribute.name}: {', '.join(counts)}")


def _train_here(
    dataset: "Dataset", recipe: TrainingRecipe, out: Path, settings: PretrainedSettings
) -> str:
    from pbig.runtime.compute import best_device
    from pbig.training.run import TrainingRun

    run = TrainingRun(out, dataset, recipe, device := best_device())
    print(
        f"Training on {device} from step {run.step}. Sample sheets go to {out / 'samples'}.",
        flush=True,
    )
    with reporting(recipe.steps, run.step) as report:
        run.train(report)
    print(measured := run.measure(settings.embedding_weights))
    folder = run.export(measured)
    open_catalog().add(recipe.name, folder)
    print(
        f"Added {recipe.name}, version {folder.version}. Its folder is {folder.path}.", flush=True
    )
    return folder.version
