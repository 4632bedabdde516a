"""What a model was measured to take. The file lies in its folder, outside the version's hash."""

from contextlib import suppress
from typing import Literal, NamedTuple, Self

from pydantic import BaseModel, NonNegativeInt, PositiveInt, ValidationError

from pbig.models.folder import FOOTPRINTS, ModelFolder
from pbig.runtime.memory import MIB

# On a CPU, a batch that takes more than this is no quicker for each picture.
BATCH_BYTES = 256 * MIB
LARGEST_BATCH = 64


class Footprint(BaseModel):
    """Bytes. Each peak is for one latent, and comes on top of the weights.

    A gradient's peak is None where there is no such gradient, or too little room to measure it.
    """

    format: Literal[1] = 1
    version: str
    weights: NonNegativeInt  # Without the discriminator's.
    discriminator: NonNegativeInt
    loading: NonNegativeInt  # The most main memory while it loads, with the weights.
    picture: PositiveInt
    descent: PositiveInt | None  # A picture's gradient, as a projection takes it.
    gradient: PositiveInt | None  # The discriminator's gradient.

    @classmethod
    def parse(cls, data: bytes, version: str) -> Self | None:
        """None for a file that is damaged or another version's, since it can be measured again."""
        with suppress(ValidationError):
            if (footprint := cls.model_validate_json(data)).version == version:
                return footprint
        return None

    def dump(self) -> bytes:
        return self.model_dump_json(indent=2).encode() + b"\n"


class Batches(NamedTuple):
    """How many latents may go through a model at once."""

    pictures: int
    gradients: int
    descents: int  # 0 if not even one fits.


def is_opaque(folder: ModelFolder) -> bool:
    """Whether its networks are not ours, so that only running them shows what they do."""
    return folder.manifest.architecture.kind in ("onnx", "custom", "diffusers")


def footprint_file(folder: ModelFolder, device: str) -> str:
    """Our own networks take the same on any type of device."""
    return FOOTPRINTS[device if is_opaque(folder) else "any"]


def footprint_in(folder: ModelFolder, device: str) -> Footprint | None:
    path = folder.path / footprint_file(folder, device)
    return Footprint.parse(path.read_bytes(), folder.version) if path.exists() else None


def batch_within(nbytes: int, each: int) -> int:
    """A power of two, and at least one."""
    return 1 << min(max(nbytes // each, 1), LARGEST_BATCH).bit_length() - 1


def modest_batches(folder: ModelFolder, device: str) -> Batches:
    """For a process that isn't held to a limit. An unmeasured model goes by its pictures' size."""
    footprint = footprint_in(folder, device) or footprint_in(folder, "cpu")
    picture = footprint.picture if footprint else 1024 * folder.manifest.image_size**2
    gradient = (footprint and footprint.gradient) or 8 * picture
    nbytes = BATCH_BYTES * (8 if device == "cuda" else 1)
    gradients = batch_within(nbytes, gradient)
    return Batches(batch_within(nbytes, picture), gradients, gradients)
