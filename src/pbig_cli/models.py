"""`pbig models add` and `pbig models list`."""

import sys
from dataclasses import fields
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.console import Console
from rich.table import Table

from pbig.artifacts.store import open_artifacts
from pbig.errors import InvalidInputError
from pbig.models.catalog import Catalog, check_name
from pbig.models.description import conditions_of, sampling_of
from pbig.models.manifest import OutputRange, Prior
from pbig.models.perception.recipe import EmbeddingRecipe, recipe_of
from pbig.models.perception.record import samples_of
from pbig.runtime.progress import reporting
from pbig.runtime.settings import Settings, load_settings
from pbig.search.space import SearchSpace
from pbig_cli import captions, published, releases
from pbig_cli.catalog import open_catalog
from pbig_cli.embedding import (
    EmbeddingOption,
    SamplesOption,
    SecondsOption,
    learn_missing_embedding,
    warn,
)
from pbig_cli.server import Server, UrlOption
from pbig_cli.startup import loading

if TYPE_CHECKING:
    from pbig.models.importing.options import Options

app = typer.Typer(
    help="Add and list models, and manage what jobs have learned for them.",
    no_args_is_help=True,
    rich_markup_mode=None,
)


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
        Path | None, _flag("The folder of the code that a pickle or a class needs.", exists=True)
    ] = None,
    description: Annotated[str | None, _flag("One line for the page.")] = None,
    credit: Annotated[str | None, _flag("Whose work it is, and the licence.")] = None,
    stage: Annotated[bool, _flag("Offer it only after `pbig models promote`.", "--stage")] = False,
    embedding: EmbeddingOption = True,
    embedding_seconds: SecondsOption = None,
    embedding_samples: SamplesOption = None,
    worker: Annotated[
        bool, _flag("Import on a worker that shares the artifacts.", "--worker")
    ] = False,
    url: UrlOption = None,
) -> None:
    """Check a model and offer it under NAME. Sessions on an earlier version go on."""
    given = dict(locals())
    check_name(name)
    recipe = recipe_of(samples=embedding_samples, seconds=embedding_seconds)
    if url and not worker:
        raise InvalidInputError("--url is for --worker")
    with loading():
        from pbig.models.importing.options import Options

    options = Options(**{field.name: given[field.name] for field in fields(Options)})
    if worker:
        _add_on_worker(name, source, options, stage, recipe if embedding else None, url)
    else:
        _add_here(name, source, options, stage, recipe if embedding else None)


def _add_here(
    name: str, source: str, options: "Options", stage: bool, recipe: EmbeddingRecipe | None
) -> None:
    with loading():
        from pbig.models import adding
        from pbig.models.importing.add import import_model

    with TemporaryDirectory() as scratch:
        folder, origin = import_model(name, source, options, Path(scratch))
        catalog = open_catalog()
        catalog.store(folder)
        adding.keep_extras(catalog, folder, warn)
        catalog.add(name, folder, stage)
        print(adding.summary(catalog, name, folder, origin, stage), flush=True)
    if recipe and not folder.space.is_large:
        learn_missing_embedding(catalog, folder.version, recipe.samples, recipe.seconds)
    print(adding.next_step(name, folder, stage), file=sys.stderr)


def _add_on_worker(
    name: str,
    source: str,
    options: "Options",
    stage: bool,
    recipe: EmbeddingRecipe | None,
    url: str | None,
) -> None:
    from pbig.jobs import sources
    from pbig.models.importing.bundle import bundle
    from pbig_cli import jobs

    server, artifacts = Server(url), open_artifacts(load_settings(Settings))
    server.call("GET", "/v1/jobs?limit=1")  # Fails now, and not after the upload.
    with TemporaryDirectory() as scratch:
        packed = bundle(source, options, Path(scratch))
        order = sources.Order(
            name=name, source=packed.source, options=packed.options, stage=stage, embedding=recipe
        )
        with reporting() as report:
            id = sources.upload(artifacts, order, packed.files, report)
    job = server.call("POST", "/v1/jobs", {"kind": "import", "source": id})["id"]
    print(job, flush=True)
    ended = jobs.follow(server, job)
    sources.remove(artifacts, id)  # Its worker does this too, unless it died.
    jobs.conclude(ended)


@app.command("list")
def list_models() -> None:
    """Show the models that new sessions can use."""
    catalog = open_catalog()
    table = Table("Name", "Version", "Size", "Latent", "Conditions", "Embedding", box=None)
    for column in table.columns[:3]:
        column.no_wrap = True
    for name, version in catalog.offered().items():
        manifest = catalog.manifest(version)
        sampling, space = sampling_of(manifest), manifest.space
        table.add_row(
            name,
            version[:12],
            f"{manifest.image_size}×{manifest.image_size}",
            f"diffusion, {sampling}" if sampling else f"{space.noise_dim} {space.prior}",
            ", ".join(conditions_of(manifest)),
            _embedding_of(catalog, version, space),
        )
    Console(markup=False).print(table)
    for name, release in catalog.releases().items():
        if release.staged:
            print(f"{name} has version {release.staged[:12]} staged.")
        elif not release.version:
            print(f"{name} is retired.")


for command in (
    *(releases.warm, releases.promote, releases.revert, releases.retire, captions.captions),
    *(published.warm_starts, published.embeddings, published.interviewers),
    *(published.caption_generators, published.rollback, published.reinstate),
):
    app.command()(command)


def _embedding_of(catalog: Catalog, version: str, space: SearchSpace) -> str:
    if not (id := catalog.current_id("embedding", version)):
        return "not needed" if space.is_large else "none"
    samples = samples_of(catalog.read("embedding", version, id))
    return f"{samples:,} samples" if samples else "yes"
