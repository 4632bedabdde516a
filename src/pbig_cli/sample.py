"""`pbig sample`."""

from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer
from pydantic import BaseModel, ValidationError

from pbig.errors import InvalidInputError, explain
from pbig.models.images import encode_png
from pbig_cli.models import open_catalog
from pbig_cli.options import parse_pairs


class _LatentFile(BaseModel):
    model_version: str
    latent: list[float]


def sample(
    model: str,
    out: Annotated[Path, typer.Option(help="The folder for the pictures.")] = Path("samples"),
    count: Annotated[int, typer.Option(min=1, max=100_000)] = 16,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    condition: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE", help="Fix an attribute, text=WORDS, or image=FILE."),
    ] = None,
    latent: Annotated[
        Path | None, typer.Option(help="Draw a downloaded latent or history instead.", exists=True)
    ] = None,
) -> None:
    """Write pictures from a model, one PNG each."""
    from pbig.models.folder_model import FolderModel

    catalog = open_catalog()
    folder = catalog.named(model)
    fixed: dict[str, Any] = parse_pairs(condition, "--condition")
    if latent:
        try:
            saved = _LatentFile.model_validate_json(latent.read_bytes())
        except ValidationError as error:
            raise InvalidInputError(f"{latent}: {explain(error.errors())}") from error
        folder = catalog.version(saved.model_version)
    loaded = FolderModel(folder)
    if loaded.conditioning and loaded.conditioning.key == "image" and "image" in fixed:
        fixed["image"] = Path(fixed["image"]).read_bytes()
    space = loaded.conditioned(fixed)
    if latent:
        latents = space.snap(space.read(saved.latent, "latent"))
    else:
        latents = space.sample(count, np.random.default_rng(seed))
    out.mkdir(parents=True, exist_ok=True)
    for i, row in enumerate(latents):
        (out / f"{i:05}.png").write_bytes(encode_png(loaded.generate(row[None])[0]))
    print(f"Wrote {len(latents)} to {out}.")
