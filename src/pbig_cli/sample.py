"""`pbig sample`."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import typer

from pbig.errors import InvalidInputError, NotFoundError
from pbig.models.catalog import Catalog
from pbig.models.folder import ModelFolder
from pbig.models.images import encode_png
from pbig.runtime.settings import load_settings
from pbig.search.space import Latents, SearchSpace
from pbig_cli.catalog import open_catalog
from pbig_cli.latent_files import LatentFile, explained, read_latents, search_records, select
from pbig_cli.options import parse_pairs
from pbig_cli.startup import loading

if TYPE_CHECKING:
    from pbig.models.model import Model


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
        Path | None,
        typer.Option(
            help="Draw the latents in a file that pbig exported.", exists=True, dir_okay=False
        ),
    ] = None,
    where: Annotated[
        list[str] | None,
        typer.Option(metavar="FIELD=VALUE", help="Only these latents, such as role=result."),
    ] = None,
) -> None:
    """Write pictures from a model, one PNG each."""
    with loading():
        from pbig.models.folder_model import FolderModel
        from pbig.models.memory.plan import MemorySettings
        from pbig.runtime.compute import best_device

    catalog, device = open_catalog(), best_device(load_settings(MemorySettings).device)
    fixed, wanted = parse_pairs(condition, "--condition"), parse_pairs(where, "--where")
    if latent:
        with explained(latent):
            file = read_latents(latent)
            folder = _version_of(file, model, catalog)
        loaded = FolderModel(folder, device)
        with explained(latent):
            if file.is_search:
                file.records = search_records(latent, loaded)
            latents = _chosen(file, wanted, loaded.space)
        if fixed:
            space = _conditioned(loaded, fixed)
            latents = {number: space.snap(row[None])[0] for number, row in latents.items()}
        _write(loaded, latents.items(), out)
    elif wanted:
        raise InvalidInputError("--where chooses among the latents of --latent")
    else:
        loaded = FolderModel(catalog.named(model), device)
        drawn = _conditioned(loaded, fixed).sample(count, np.random.default_rng(seed))
        _write(loaded, enumerate(drawn), out)


def _conditioned(model: "Model", given: dict[str, str]) -> SearchSpace:
    fixed: dict[str, Any] = dict(given)
    if model.conditioning and model.conditioning.key == "image" and "image" in fixed:
        fixed["image"] = Path(fixed["image"]).read_bytes()
    return model.conditioned(fixed)


def _version_of(file: LatentFile, name: str, catalog: Catalog) -> ModelFolder:
    """The version that the file names, which may be an earlier or a retired one."""
    if file.version is None:
        return catalog.named(name)
    release, made_by = catalog.release(name), f"{file.model or 'a model'}, version {file.version}"
    try:
        folder = catalog.version(file.version)
    except (NotFoundError, InvalidInputError):
        raise InvalidInputError(f"it is from {made_by}, which isn't installed here") from None
    if file.version not in (*release.origins, release.staged) and name != file.model:
        owners = [n for n, other in catalog.releases().items() if file.version in other.origins]
        raise InvalidInputError(
            f"it is from {' or '.join(owners) or made_by}, and not from the model {name}"
        )
    return folder


def _chosen(file: LatentFile, wanted: dict[str, str], space: SearchSpace) -> dict[int, Latents]:
    """All are checked before any is drawn."""
    latents = {}
    for number, values in select(file.records, wanted or file.shown):
        if isinstance(values, list) and len(values) != space.dim:
            raise InvalidInputError(
                f"latent {number} has {len(values):,} values, and this model's have {space.dim:,}"
            )
        (row,) = space.read(values, f"latent {number}")
        blocks = (np.sort(row[block]) for _, block in space.blocks())
        if file.version is None and any(b[-1] != 1 or b[:-1].any() for b in blocks):
            raise InvalidInputError(
                f"latent {number} isn't of this model: it doesn't end in the model's attributes"
            )
        latents[number] = row
    if not latents:
        raise InvalidInputError("no latent in it fits --where" if wanted else "it holds no latents")
    return latents


def _write(model: "Model", latents: Iterable[tuple[int, Latents]], out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    written = 0
    for number, row in latents:
        (out / f"{number:05}.png").write_bytes(encode_png(model.generate(row[None])[0]))
        written += 1
    print(f"Wrote {written} to {out}, with model version {model.version}.")
