"""Gives a model that was just added its perceptual embedding."""

import sys
from typing import Annotated

import typer

from pbig.errors import PbigError
from pbig.models.catalog import Catalog
from pbig.models.folder import EMBEDDING, ModelFolder
from pbig.models.settings import PretrainedSettings
from pbig.runtime.settings import load_settings
from pbig.training.recipe import EmbeddingRecipe
from pbig_cli.progress import reporting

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

    if (path := folder.path / EMBEDDING).exists():
        try:
            decode_embedding(file := path.read_bytes(), folder.version)
        except PbigError as error:
            print(f"Left out {path}: {error}.", file=sys.stderr)
        else:
            catalog.ship("embedding", folder.version, file)


def learn_missing_embedding(catalog: Catalog, version: str, samples: int) -> None:
    """The model is usable without one, so a failure here is reported and is no error."""
    from pbig.models.model import Model
    from pbig.runtime.compute import best_device
    from pbig.search.embedding import encode_embedding
    from pbig.training.embedding import learn_embedding
    from pbig.training.senses import Senses

    if catalog.shipped("embedding", version):
        return
    try:
        senses = Senses(load_settings(PretrainedSettings).embedding_weights, best_device())
        model = Model(catalog.version(version), best_device())
        with reporting() as report:
            learned = learn_embedding(model, senses, EmbeddingRecipe(samples=samples), report)
    except PbigError as error:
        print(
            f"No embedding was learned: {error}. Searches will go by the latents alone, and need "
            "more answers. Run the same command again to retry.",
            file=sys.stderr,
        )
        return
    catalog.ship("embedding", version, encode_embedding(learned.embedding, version))
    print(f"Learned its embedding, which explains {learned.explained:.0%} of held-out features.")
