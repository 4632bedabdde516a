"""The steps after an import that `pbig models add` and a worker share, and what they tell."""

from collections.abc import Callable
from contextlib import AbstractContextManager

import torch

from pbig.artifacts import layout
from pbig.errors import PbigError
from pbig.models.catalog import Catalog
from pbig.models.description import latent_of, sampling_of
from pbig.models.folder import EMBEDDING, SHEET, ModelFolder
from pbig.models.folder_model import FolderModel
from pbig.models.perception.learning import FittedEmbedding, learn_with_resnet
from pbig.models.perception.recipe import EmbeddingRecipe
from pbig.models.settings import PretrainedSettings
from pbig.runtime.progress import Report
from pbig.search.embedding import decode_embedding


def keep_extras(catalog: Catalog, folder: ModelFolder, warn: Callable[[str], None]) -> None:
    """Stores what is no part of a stored version's hash: its samples, and any embedding."""
    if not catalog.artifacts.exists(key := _sheet(folder)):
        catalog.artifacts.write(key, (folder.path / SHEET).read_bytes())
    for artifact in folder.learned():
        if artifact.kind == "embedding":
            try:
                decode_embedding(artifact)
            except PbigError as error:
                warn(f"Left out its {EMBEDDING}: {error}.")
            else:
                catalog.ship(artifact)


def ship_missing_embedding(
    catalog: Catalog,
    version: str,
    recipe: EmbeddingRecipe,
    settings: PretrainedSettings,
    device: torch.device,
    reporting: AbstractContextManager[Report],
    warn: Callable[[str], None],
) -> FittedEmbedding | None:
    """Learns one for a version that never had one.

    The model is usable without, so a failure here is a warning and no error.
    """
    folder = catalog.version(version)
    if catalog.learned_release("embedding", version).read().history:
        named, current = folder.parts(), catalog.current_id("embedding", version)
        if named and current and named != catalog.embedded_parts(version, current):
            warn(
                "Its embedding wasn't learned with the parts in parts.json. To have searches ask "
                "about them, run `pbig jobs embedding NAME`."
            )
        return None
    try:
        with reporting as report:
            fitted = learn_with_resnet(FolderModel(folder, device), settings, recipe, report)
    except PbigError as error:
        warn(
            f"No embedding was learned: {error}. Searches will go by the latents alone, and need "
            "more answers. To retry, run this command again or `pbig jobs embedding NAME`, which "
            "gets more time with `--set seconds=N`."
        )
        return None
    catalog.ship(fitted.artifact(version))
    return fitted


def summary(catalog: Catalog, name: str, folder: ModelFolder, origin: str, stage: bool) -> str:
    manifest = folder.manifest
    details = sampling_of(manifest) or f"{'a' if folder.has_discriminator else 'no'} discriminator"
    return (
        f"{origin}: {manifest.image_size}×{manifest.image_size}, from {latent_of(manifest)}, "
        f"{details}.\n"
        f"Look at its samples: {catalog.artifacts.where(_sheet(folder))}\n"
        f"{'Staged' if stage else 'Added'} {name}, version {folder.version}."
    )


def next_step(name: str, folder: ModelFolder, stage: bool) -> str:
    promote = f"Offer it with `pbig models warm {name}` and `pbig models promote {name}`. " * stage
    prompted = folder.space.prompted
    condition = ', condition={"text": "a red barn"}' * prompted
    return (
        f"{promote}To search, open the page of `pbig up` and choose {name}"
        f"{', then type a prompt' * prompted}.\n"
        f'In Python: pbig.Search(pbig.Model.load("{name}"){condition})'
    )


def _sheet(folder: ModelFolder) -> str:
    return f"{layout.model(folder.version).key}/{SHEET}"
