"""The model folder: `model.json`, safetensors weights and a `README.md` model card."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from pbig.errors import InvalidInputError, explain
from pbig.models.manifest import Manifest
from pbig.search.space import SearchSpace

MANIFEST = "model.json"
GENERATOR = "generator.safetensors"
DISCRIMINATOR = "discriminator.safetensors"
CARD = "README.md"
EMBEDDING = "embedding.safetensors"
FILES = (MANIFEST, GENERATOR, DISCRIMINATOR, CARD)


@dataclass(frozen=True)
class ModelFolder:
    path: Path
    manifest: Manifest
    version: str

    @property
    def has_discriminator(self) -> bool:
        return (self.path / DISCRIMINATOR).exists()

    @property
    def space(self) -> SearchSpace:
        manifest = self.manifest
        return SearchSpace(
            prior=manifest.prior, noise_dim=manifest.noise_dim, attributes=manifest.attributes
        )


def read_folder(path: Path) -> ModelFolder:
    """Reads the manifest, and hashes it with the weights to get the version."""
    for name in (MANIFEST, GENERATOR):
        if not (path / name).is_file():
            raise InvalidInputError(f"{path} is not a model folder: it has no {name}")
    try:
        manifest = Manifest.model_validate_json((path / MANIFEST).read_bytes())
    except ValidationError as error:
        raise InvalidInputError(f"{path / MANIFEST}: {explain(error.errors())}") from error
    digest = hashlib.sha256()
    for name in (MANIFEST, GENERATOR, DISCRIMINATOR):
        if (path / name).exists():
            with (path / name).open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return ModelFolder(path, manifest, digest.hexdigest()[:32])
