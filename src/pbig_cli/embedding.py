"""Gives a model that was just added its perceptual embedding."""

import sys
from typing import Annotated

import typer

from pbig.models.catalog import Catalog
from pbig.models.perception.recipe import DEFAULT_SECONDS, ENOUGH_SAMPLES, recipe_of
from pbig.models.settings import PretrainedSettings
from pbig.runtime.progress import reporting
from pbig.runtime.settings import load_settings

EmbeddingOption = Annotated[
    bool, typer.Option(help="Learn a perceptual embedding, so that searches need fewer answers.")
]
SecondsOption = Annotated[
    float | None,
    typer.Option(
        min=1,
        max=7 * 24 * 3600,
        help=f"The embedding's time budget.  [default: {DEFAULT_SECONDS}, or none with "
        "--embedding-samples]",
    ),
]
SamplesOption = Annotated[
    int | None,
    typer.Option(
        min=128,
        max=1_000_000,
        help=f"The most pictures to learn the embedding from.  [default: {ENOUGH_SAMPLES}]",
        show_default=False,
    ),
]


def warn(text: str) -> None:
    print(text, file=sys.stderr)


def learn_missing_embedding(
    catalog: Catalog, version: str, samples: int | None, seconds: float | None
) -> None:
    from pbig.models.adding import ship_missing_embedding
    from pbig.runtime.compute import best_device

    recipe, settings = (
        recipe_of(samples=samples, seconds=seconds),
        load_settings(PretrainedSettings),
    )
    device = best_device()
    if fitted := ship_missing_embedding(
        catalog, version, recipe, settings, device, reporting(), warn
    ):
        print(f"Learned its embedding: {fitted}.", flush=True)
