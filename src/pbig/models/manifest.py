"""`model.json`: all there is to know about a model without loading its weights."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveInt

NAME_PATTERN = r"^[a-z0-9][a-z0-9_-]{0,63}$"


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Attribute(_Frozen):
    """A label that a model is conditioned on, such as hair colour."""

    name: str
    values: tuple[str, ...] = Field(min_length=1)


class ModulatedArchitecture(_Frozen):
    """The networks of `pbig.models.modulated`. Channels are listed from 4×4 upward."""

    kind: Literal["modulated"] = "modulated"
    generator_channels: tuple[PositiveInt, ...]
    discriminator_channels: tuple[PositiveInt, ...]


class DcganArchitecture(_Frozen):
    """The networks of `pbig.models.dcgan`. Channels run from the 4×4 map to the image's own."""

    kind: Literal["dcgan"] = "dcgan"
    generator_channels: tuple[PositiveInt, ...] = Field(min_length=2)
    discriminator_channels: tuple[PositiveInt, ...] | None = None


class Manifest(_Frozen):
    format: Literal[1] = 1
    name: Annotated[str, Field(pattern=NAME_PATTERN)]
    description: str = ""
    credit: str = ""
    architecture: ModulatedArchitecture | DcganArchitecture = Field(discriminator="kind")
    prior: Literal["normal", "uniform"] = "normal"
    noise_dim: PositiveInt
    image_size: PositiveInt
    attributes: tuple[Attribute, ...] = ()
