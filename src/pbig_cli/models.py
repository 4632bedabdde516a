"""`pbig models` and `pbig sample`."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Literal

import numpy as np
import typer
from pydantic import BaseModel, ValidationError
from rich.console import Console
from rich.table import Table

from pbig.errors import InvalidInputError, explain
from pbig.models.catalog import Catalog, check_name
from pbig.models.folder import read_folder
from pbig.models.images import encode_png
from pbig.runtime.settings import Settings, load_settings
from pbig_cli.embedding import (
    DEFAULT_SAMPLES,
    EmbeddingOption,
    SamplesOption,
    learn_missing_embedding,
    take_embedding,
)
from pbig_cli.options import parse_pairs

app = typer.Typer(
    help="Add and list models, and manage their warm starts and embeddings.",
    no_args_is_help=True,
    rich_markup_mode=None,
)


def open_catalog() -> Catalog:
    return Catalog(load_settings(Settings).home)


@app.command()
def add(
    name: str,
    source: Annotated[
        Path, typer.Argument(help="A model folder, or a DCGAN's state dict.", exists=True)
    ],
    key: Annotated[
        str | None, typer.Option(help="Which generator, if the file has several.")
    ] = None,
    discriminator: Annotated[
        Path | None, typer.Option(help="The DCGAN's discriminator, if apart.", exists=True)
    ] = None,
    prior: Annotated[
        Literal["normal", "uniform"], typer.Option(help="The DCGAN's prior.")
    ] = "normal",
    description: Annotated[str, typer.Option(help="One line for the page.")] = "",
    credit: Annotated[str, typer.Option(help="Whose work it is, and the licence.")] = "",
    stage: Annotated[
        bool, typer.Option("--stage", help="Offer it only after `pbig models promote`.")
    ] = False,
    embedding: EmbeddingOption = True,
    embedding_samples: SamplesOption = DEFAULT_SAMPLES,
) -> None:
    """Check a model and offer it under NAME. Sessions on an earlier version go on."""
    from pbig.models.importing import import_dcgan
    from pbig.models.model import Model

    check_name(name)
    if source.is_dir() and (key or discriminator or description or credit or prior != "normal"):
        raise InvalidInputError("a model folder takes no options: its model.json says it all")
    with TemporaryDirectory() as scratch:
        if not source.is_dir():
            import_dcgan(
                Path(scratch),
                name,
                source,
                key=key,
                discriminator_source=discriminator,
                prior=prior,
                description=description,
                credit=credit,
            )
        folder = read_folder(source if source.is_dir() else Path(scratch))
        Model(folder)
        catalog = open_catalog()
        take_embedding(catalog, folder)
        catalog.add(name, folder, stage)
    print(f"{'Staged' if stage else 'Added'} {name}, version {folder.version}.", flush=True)
    if embedding:
        learn_missing_embedding(catalog, folder.version, embedding_samples)


@app.command("list")
def list_models() -> None:
    """Show the models that new sessions can use."""
    table = Table("Name", "Version", "Size", "Latent", "Attributes", box=None)
    for name, folder in open_catalog().current().items():
        manifest = folder.manifest
        table.add_row(
            name,
            folder.version[:12],
            f"{manifest.image_size}×{manifest.image_size}",
            f"{manifest.noise_dim} {manifest.prior}",
            ", ".join(attribute.name for attribute in manifest.attributes),
        )
    Console(markup=False).print(table)
    for name, release in open_catalog().releases().items():
        if release.staged:
            print(f"{name} has version {release.staged[:12]} staged.")
        elif not release.version:
            print(f"{name} is retired.")


class _LatentFile(BaseModel):
    model_version: str
    latent: list[float]


def sample(
    model: str,
    out: Annotated[Path, typer.Option(help="The folder for the pictures.")] = Path("samples"),
    count: Annotated[int, typer.Option(min=1, max=100_000)] = 16,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    condition: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="Fix an attribute.")
    ] = None,
    latent: Annotated[
        Path | None, typer.Option(help="Draw a downloaded latent or history instead.", exists=True)
    ] = None,
) -> None:
    """Write pictures from a model, one PNG each."""
    from pbig.models.model import Model

    catalog = open_catalog()
    folder = catalog.named(model)
    fixed = parse_pairs(condition, "--condition")
    if latent is None:
        latents = folder.space.given(fixed).sample(count, np.random.default_rng(seed))
    else:
        try:
            saved = _LatentFile.model_validate_json(latent.read_bytes())
        except ValidationError as error:
            raise InvalidInputError(f"{latent}: {explain(error.errors())}") from error
        folder = catalog.version(saved.model_version)
        latents = folder.space.check(np.array([saved.latent], np.float32), "latent", range(1, 2))
        latents = folder.space.given(fixed).snap(latents)
    loaded = Model(folder)
    out.mkdir(parents=True, exist_ok=True)
    for i, row in enumerate(latents):
        (out / f"{i:05}.png").write_bytes(encode_png(loaded.generate(row[None])[0]))
    print(f"Wrote {len(latents)} to {out}.")
