"""The model folder: `model.json`, safetensors weights and a `README.md` model card."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import ValidationError

from pbig.artifacts.cache import LocalCopy
from pbig.artifacts.layout import MODEL_MANIFEST, MODEL_PARTS
from pbig.errors import FaultError, InvalidInputError, explain
from pbig.models.manifest import Manifest
from pbig.runtime.files import write_atomically
from pbig.search.learned import ARTIFACT_KINDS, LearnedArtifact
from pbig.search.parts import PARTS, Parts
from pbig.search.space import SearchSpace

MANIFEST, PARTS_FILE = MODEL_MANIFEST, MODEL_PARTS
GENERATOR = "generator.safetensors"
DISCRIMINATOR = "discriminator.safetensors"
CARD = "README.md"
EMBEDDING = "embedding.safetensors"
CAPTIONS = "captions.json"
SHEET = "samples.png"
ONNX_GENERATOR = "generator.onnx"
CONDITIONER = "conditioner.safetensors"
TEXT_ENCODER, TOKENIZER = "text-encoder.onnx", "tokenizer.json"
GENERATOR_CODE, DISCRIMINATOR_CODE = "generator.py", "discriminator.py"
CODE = "code.zip"
PIPELINE = "pipeline--"  # Begins the name of each file of a diffusers pipeline.
# In the order in which they are hashed, so add to the end.
VERSIONED = (
    *(MANIFEST, GENERATOR, DISCRIMINATOR, ONNX_GENERATOR, CONDITIONER),
    *(TEXT_ENCODER, TOKENIZER, GENERATOR_CODE, DISCRIMINATOR_CODE, CODE),
)
FILES = (*VERSIONED, CARD, SHEET, PARTS_FILE)
# The memory that it was measured to take, by the type of device.
FOOTPRINTS = {"any": "memory.json", "cpu": "memory-cpu.json", "cuda": "memory-cuda.json"}
_HASHED = ".hashed"  # The hash that a large folder last had, and its files' sizes and times then.
_LARGE = 64 << 20
_SOME_PARTS = '[{"name": "hair", "boxes": [[0, 0, 1, 0.4]]}]'


@dataclass(frozen=True)
class ModelFolder:
    path: Path
    manifest: Manifest
    version: str
    stored: bool = False  # Then `version` is the name that it was stored under, until verified.
    without_discriminator: bool = False
    copy: LocalCopy | None = field(default=None, compare=False)  # Keeps it in the disk cache.

    @property
    def has_discriminator(self) -> bool:
        return not self.without_discriminator and (self.path / DISCRIMINATOR).exists()

    def verify(self) -> None:
        """Refuses a stored folder whose files are no longer those of its version."""
        if self.stored and _remembered_hash(self.path) != self.version:
            raise FaultError(
                f"{self.path} is damaged: restore it, or delete it and add the model again"
            )

    def learned(self) -> list[LearnedArtifact]:
        """The warm start and embedding that lie in the folder. They are no part of the version."""
        paths = {kind: self.path / f"{kind}.safetensors" for kind in ARTIFACT_KINDS}
        return [
            LearnedArtifact(kind, self.version, path.read_bytes())
            for kind, path in paths.items()
            if path.exists()
        ]

    def parts(self) -> Parts:
        """The parts that the folder names. They are no part of the version."""
        path = self.path / PARTS_FILE
        try:
            return PARTS.validate_python(json.loads(path.read_bytes()))  # UTF-8 or 16, BOM or not.
        except FileNotFoundError:
            return ()
        except ValidationError as error:
            raise InvalidInputError(
                f"{path}: {explain(error.errors()[:1])}. It must be a list such as {_SOME_PARTS}"
            ) from error
        except (ValueError, RecursionError, OSError) as error:
            raise InvalidInputError(f"{path} can't be read as JSON in UTF-8: {error}") from error

    @property
    def space(self) -> SearchSpace:
        return self.manifest.space


def model_files(names: Iterable[str], known: Sequence[str] = FILES) -> list[str]:
    """Those of a folder's names that belong to a model: the `known` ones, then its pipeline's."""
    present = set(names)
    return [n for n in known if n in present] + sorted(n for n in present if n.startswith(PIPELINE))


def read_folder(path: Path, stored_as: str | None = None) -> ModelFolder:
    """Reads the manifest, and hashes it with the weights to get the version.

    A folder that was `stored_as` a version isn't hashed until it is verified.
    """
    _require(path, MANIFEST)
    try:
        manifest = Manifest.model_validate_json((path / MANIFEST).read_bytes())
    except ValidationError as error:
        raise InvalidInputError(f"{path / MANIFEST}: {explain(error.errors())}") from error
    weights = {"onnx": ONNX_GENERATOR, "diffusers": f"{PIPELINE}model_index.json"}
    _require(path, weights.get(manifest.architecture.kind, GENERATOR))
    if manifest.conditioning and manifest.conditioning.kind != "prompt":
        _require(path, CONDITIONER)
        if manifest.conditioning.kind == "text":
            _require(path, TEXT_ENCODER, TOKENIZER)
    return ModelFolder(path, manifest, stored_as or _hash(path), stored=bool(stored_as))


def versioned_files(path: Path) -> list[Path]:
    return [path / name for name in model_files((file.name for file in path.iterdir()), VERSIONED)]


def _hash(path: Path) -> str:
    digest = hashlib.sha256()
    for name in (file.name for file in versioned_files(path)):
        with (path / name).open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
        if name not in VERSIONED:
            digest.update(name.encode())
    return digest.hexdigest()[:32]


def _remembered_hash(path: Path) -> str:
    """A large folder is hashed once for all processes, and again after a write to any file."""
    stats = {file.name: file.stat() for file in versioned_files(path)}
    if sum(stat.st_size for stat in stats.values()) < _LARGE:
        return _hash(path)
    state = json.dumps({n: [s.st_size, s.st_mtime_ns, s.st_ctime_ns] for n, s in stats.items()})
    with suppress(OSError, ValueError):
        found, then = (path / _HASHED).read_text().splitlines()
        if then == state:
            return found
    found = _hash(path)
    with suppress(OSError):  # The folder may be read-only here.
        write_atomically(path / _HASHED, f"{found}\n{state}".encode())
    return found


def _require(path: Path, *names: str) -> None:
    for name in names:
        if not (path / name).is_file():
            raise InvalidInputError(f"{path} is not a model folder: it has no {name}")
