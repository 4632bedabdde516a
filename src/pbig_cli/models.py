"""`pbig models` and `pbig sample`."""

from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from pydantic import BaseModel, ValidationError
from rich.console import Console
from rich.table import Table

from pbig.errors import InvalidInputError, explain
from pbig.models.catalog import Catalog
from pbig.models.folder import read_folder
from pbig.models.images import encode_png
from pbig.runtime.settings import Settings, load_settings

app = typer.Typer(help="Add and list models.", no_args_is_help=True, rich_markup_mode=None)


def open_catalog() -> Catalog:
    return Catalog(load_settings(Settings).home)


def parse_pairs(pairs: list[str] | None, option: str) -> dict[str, str]:
    if any("=" not in pair for pair in pairs or []):
        raise InvalidInputError(f"{option} takes NAME=VALUE")
    return dict(pair.split("=", 1) for pair in pairs or [])


@app.command()
def add(
    name: str, source: Annotated[Path, typer.Argument(help="A model folder.", exists=True)]
) -> None:
    """Check a model and offer it under NAME. Sessions on an earlier version go on."""
    from pbig.models.model import Model

    folder = read_folder(source)
    Model(folder)
    open_catalog().add(name, folder)
    print(f"Added {name}, version {folder.version}.")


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
