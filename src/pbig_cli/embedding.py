"""Gives a model that was just added its perceptual embedding."""

import sys
from typing import Annotated

import typer

from pbig.errors import PbigError
from pbig.models.catalog import Catalog
from pbig.models.folder import EMBEDDING, ModelFolder
from pbig.models.perception.recipe import EmbeddingRecipe

DEFAULT_SAMPLES = EmbeddingRecipe().samples
EmbeddingOption = Annotated[
    bool, typer.Option(help="Learn a perceptual embedding, so that searches need fewer answers.")
]
SamplesOption = Annotated[
    int, typer.Option(min=128, max=1_000_000, help="Pictures to learn the embedding from.")
]


def take_embedding(catalog: Catalog, folder: ModelFolder) -> None:
    """Ships the one in a model folder, if it has one."""
    from pbig.search.embedding import decode_embedding

    for artifact in folder.learned():
        if artifact.kind == "embedding":
            try:
                decode_embedding(artifact)
            except PbigError as error:
                print(f"Left out {folder.path / EMBEDDING}: {error}.", file=sys.stderr)
            else:
                catalog.ship(artifact)


def _note_other_parts(catalog: Catalog, version: str) -> None:
    named, current = catalog.version(version).parts(), catalog.current_id("embedding", version)
    if named and current and named != catalog.embedded_parts(version, current):
        print(
            "Its embedding wasn't learned with the parts in parts.json. To have searches ask about "
            "them, run `pbig jobs embedding NAME`.",
            file=sys.stderr,
        )


def learn_missing_embedding(catalog: Catalog, version: str, samples: int) -> None:
    """The model is usable without one, so a failure here is reported and is no error."""
    from pbig.models.folder_model import FolderModel
    from pbig.runtime.compute import best_device

    if catalog.learned_release("embedding", version).read().history:
        _note_other_parts(catalog, version)
        return
    try:
        model = FolderModel(catalog.version(version), best_device())
        explained = model.learn_embedding(samples)
    except PbigError as error:
        print(
            f"No embedding was learned: {error}. Searches will go by the latents alone, and need "
            "more answers. Run the same command again to retry.",
            file=sys.stderr,
        )
        return
    catalog.ship(model.learned["embedding"])
    print(f"Learned its embedding, which explains {explained:.0%} of held-out features.")
