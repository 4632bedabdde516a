"""`pbig models add` and `pbig models list`."""

from dataclasses import fields
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.table import Table

from pbig.models.catalog import Catalog, check_name
from pbig.models.folder import SHEET
from pbig.models.manifest import OutputRange, Prior
from pbig.runtime.files import write_atomically
from pbig.runtime.settings import Settings, load_settings
from pbig_cli.embedding import (
    DEFAULT_SAMPLES,
    EmbeddingOption,
    SamplesOption,
    learn_missing_embedding,
    take_embedding,
)

app = typer.Typer(
    help="Add and list models, and manage their warm starts and embeddings.",
    no_args_is_help=True,
    rich_markup_mode=None,
)


def open_catalog() -> Catalog:
    return Catalog(load_settings(Settings))


def _flag(help: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=help, show_default=False, **more)


@app.command()
def add(
    name: str,
    source: Annotated[str, typer.Argument(help="A file, a folder, or hf://OWNER/NAME.")],
    file: Annotated[str | None, _flag("Which file of a folder or repository.")] = None,
    key: Annotated[str | None, _flag("Which generator, if the file has several.")] = None,
    discriminator: Annotated[
        Path | None, _flag("The discriminator, if it is apart.", exists=True, dir_okay=False)
    ] = None,
    prior: Annotated[Prior | None, _flag("Its noise. A DCGAN's is normal by default.")] = None,
    range: Annotated[OutputRange | None, _flag("Its pictures' values, if unclear.")] = None,
    noise_dim: Annotated[
        int | None, _flag("Its noise's length. For a StyleGAN2, the axes of W to keep.", min=1)
    ] = None,
    labels: Annotated[str | None, _flag("Its labels in order.", metavar="[NAME=]A,B")] = None,
    labels_first: Annotated[
        bool | None, _flag("A DCGAN takes its label before the noise.", "--labels-first")
    ] = None,
    truncation: Annotated[float | None, _flag("A StyleGAN2's ψ: 0.7.", min=0.05, max=2)] = None,
    text_encoder: Annotated[str | None, _flag("The one that a StackGAN++ was trained on.")] = None,
    generator_class: Annotated[
        str | None, _flag("Your own network: module:callable, or a plug-in.", "--class")
    ] = None,
    discriminator_class: Annotated[str | None, _flag("Likewise.")] = None,
    argument: Annotated[
        list[str] | None, _flag("An argument of --class's constructor.", metavar="NAME=VALUE")
    ] = None,
    input: Annotated[
        list[str] | None, _flag("Fix an ONNX graph's further input.", metavar="NAME=VALUE")
    ] = None,
    steps: Annotated[int | None, _flag("A pipeline's denoising steps.", min=1, max=1000)] = None,
    guidance: Annotated[float | None, _flag("A pipeline's guidance scale.", min=0)] = None,
    size: Annotated[int | None, _flag("The side of a pipeline's pictures.", min=8)] = None,
    trust: Annotated[bool, _flag("Let the source run code.", "--trust")] = False,
    code: Annotated[
        Path | None, _flag("The folder of the code that a pickle needs.", exists=True)
    ] = None,
    description: Annotated[str | None, _flag("One line for the page.")] = None,
    credit: Annotated[str | None, _flag("Whose work it is, and the licence.")] = None,
    stage: Annotated[bool, _flag("Offer it only after `pbig models promote`.", "--stage")] = False,
    embedding: EmbeddingOption = True,
    embedding_samples: SamplesOption = DEFAULT_SAMPLES,
) -> None:
    """Check a model and offer it under NAME. Sessions on an earlier version go on."""
    given = dict(locals())
    from pbig.models.importing.add import import_model
    from pbig.models.importing.options import Options

    check_name(name)
    options = Options(**{field.name: given[field.name] for field in fields(Options)})
    with TemporaryDirectory() as scratch:
        folder, origin = import_model(name, source, options, Path(scratch))
        catalog = open_catalog()
        take_embedding(catalog, folder)
        catalog.add(name, folder, stage)
        samples = (folder.path / SHEET).read_bytes()
    folder = catalog.version(folder.version)
    manifest, sheet = folder.manifest, folder.path / SHEET
    write_atomically(sheet, samples)  # A version that was stored already may lack it.
    print(
        f"{origin}: {manifest.image_size}×{manifest.image_size}, from {manifest.noise_dim} "
        f"{manifest.prior} values, {'a' if folder.has_discriminator else 'no'} discriminator.\n"
        f"Look at its samples: {sheet}\n"
        f"{'Staged' if stage else 'Added'} {name}, version {folder.version}.",
        flush=True,
    )
    if embedding:
        learn_missing_embedding(catalog, folder.version, embedding_samples)


@app.command("list")
def list_models() -> None:
    """Show the models that new sessions can use."""
    table = Table("Name", "Version", "Size", "Latent", "Conditions", box=None)
    for name, folder in open_catalog().current().items():
        manifest = folder.manifest
        table.add_row(
            name,
            folder.version[:12],
            f"{manifest.image_size}×{manifest.image_size}",
            f"{manifest.noise_dim} {manifest.prior}",
            ", ".join(
                [
                    *(a.name for a in manifest.attributes),
                    *([c.key] if (c := manifest.conditioning) else []),
                ]
            ),
        )
    Console(markup=False).print(table)
    for name, release in open_catalog().releases().items():
        if release.staged:
            print(f"{name} has version {release.staged[:12]} staged.")
        elif not release.version:
            print(f"{name} is retired.")
