"""`model.json`: all there is to know about a model without loading its weights."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveInt, model_validator

from pbig.models.diffusion.architecture import DiffusersArchitecture
from pbig.models.networks.layers import Layer
from pbig.search.space import Attribute, SearchSpace

NAME_PATTERN = r"^[a-z0-9][a-z0-9_-]{0,63}$"

Prior = Literal["normal", "uniform"]
OutputRange = Literal["-1,1", "0,1", "0,255", "logits"]
# A sentence; its embedding, where we lack the encoder; a sketch or photo; a paired picture; a
# text-to-image pipeline's prompt.
ConditionKind = Literal["text", "vector", "edges", "image", "prompt"]


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class ModulatedArchitecture(_Frozen):
    """The networks that `pbig train` fits. Channels are listed from 4×4 upward."""

    kind: Literal["modulated"] = "modulated"
    generator_channels: tuple[PositiveInt, ...]
    discriminator_channels: tuple[PositiveInt, ...]


class DcganArchitecture(_Frozen):
    """Each network is given by its layers, or in the layout of PyTorch's example by its channels.

    Channels run from the 4×4 map to the image's own.
    """

    kind: Literal["dcgan"] = "dcgan"
    generator_layers: tuple[Layer, ...] = ()
    discriminator_layers: tuple[Layer, ...] = ()
    generator_channels: tuple[PositiveInt, ...] = ()
    discriminator_channels: tuple[PositiveInt, ...] | None = None
    # How a label joins the noise. Without an embedding it is one-hot.
    label_embedding: PositiveInt | None = None
    label_joins: Literal["after", "before", "times"] = "after"
    # A label as the discriminator's last input channels: one-hot, or one learned plane.
    discriminator_labels: Literal["planes", "embedding"] | None = None

    @model_validator(mode="after")
    def _has_a_generator(self) -> Self:
        if not self.generator_layers and len(self.generator_channels) < 2:
            raise ValueError("it needs generator_layers, or at least two generator_channels")
        return self


class StackGanArchitecture(_Frozen):
    kind: Literal["stackgan++"] = "stackgan++"
    width: PositiveInt
    stages: int = Field(ge=1, le=3)
    residual_blocks: NonNegativeInt
    discriminator_width: PositiveInt | None = None


class StyleGan2Architecture(_Frozen):
    """Channels are listed from 4×4 upward."""

    kind: Literal["stylegan2"] = "stylegan2"
    style_dim: PositiveInt
    generator_channels: tuple[PositiveInt, ...] = Field(min_length=2)
    discriminator_channels: tuple[PositiveInt, ...] | None = None
    truncation: float
    colours: Literal[1, 3, 4] = 3


class OnnxArchitecture(_Frozen):
    kind: Literal["onnx"] = "onnx"
    output_range: OutputRange
    noise_input: str | None = None  # By default, the first that isn't an integer.
    # Further inputs, each with one value for all its places, or with one picture's values.
    fixed_inputs: dict[str, tuple[int | float, ...]] = {}


class CustomArchitecture(_Frozen):
    """Each network is a `module:callable`.

    A module named `MODULE.py` is a file in the folder, and `code.zip/PATH.py` is one in that zip.
    """

    kind: Literal["custom"] = "custom"
    generator: str
    discriminator: str | None = None
    output_range: OutputRange
    # The constructors' arguments, as they were typed.
    generator_arguments: dict[str, str] = {}
    discriminator_arguments: dict[str, str] = {}
    noise_as_image: bool = False  # The generator takes [n, noise_dim, 1, 1].
    fixed_noise: bool = False  # The networks draw noise of their own, which is held fixed.


Architecture = (
    ModulatedArchitecture
    | DcganArchitecture
    | StackGanArchitecture
    | StyleGan2Architecture
    | OnnxArchitecture
    | CustomArchitecture
    | DiffusersArchitecture
)


class Conditioning(_Frozen):
    """The condition that a person can give beside labels.

    It becomes a *code*: the noise's last values.
    """

    kind: ConditionKind
    code_dim: PositiveInt
    vector_dim: PositiveInt | None = None  # Of a sentence's embedding.

    @property
    def key(self) -> str:
        """The condition's name in a session's condition."""
        return {"edges": "image", "prompt": "text"}.get(self.kind, self.kind)


class Manifest(_Frozen):
    format: Literal[1] = 1
    name: Annotated[str, Field(pattern=NAME_PATTERN)]
    description: str = ""
    credit: str = ""
    architecture: Architecture = Field(discriminator="kind")
    prior: Prior = "normal"
    noise_dim: PositiveInt
    image_size: PositiveInt
    attributes: tuple[Attribute, ...] = ()
    conditioning: Conditioning | None = None

    @property
    def code_dim(self) -> int:
        return self.conditioning.code_dim if self.conditioning else 0

    @property
    def space(self) -> SearchSpace:
        built, prompted = (
            self.architecture,
            self.conditioning and self.conditioning.kind == "prompt",
        )
        return SearchSpace(
            prior=self.prior,
            noise_dim=self.noise_dim - (self.code_dim if prompted else 0),
            attributes=self.attributes,
            code_dim=self.code_dim,
            prompted=bool(prompted),
            frequencies=built.frequencies if built.kind == "diffusers" else 0,
        )

    @property
    def runs_code(self) -> bool:
        """Whether loading the model runs Python code that its folder holds or names."""
        built = self.architecture
        return built.runs_code if built.kind == "diffusers" else built.kind == "custom"

    @property
    def label_sizes(self) -> list[int]:
        return [len(attribute.values) for attribute in self.attributes]
