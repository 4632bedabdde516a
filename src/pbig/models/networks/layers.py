"""The layers of a network that runs them one after another, as its manifest lists them."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveFloat, PositiveInt


class _Layer(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Convolution(_Layer):
    """A linear layer is one whose kernel covers its whole input."""

    kind: Literal["convolution"] = "convolution"
    transposed: bool = False
    inputs: PositiveInt
    outputs: PositiveInt
    kernel: PositiveInt
    stride: PositiveInt = 1
    padding: NonNegativeInt = 0
    output_padding: NonNegativeInt = 0
    bias: bool = False
    reflects: bool = False  # A plain one's padding mirrors its input, in place of zeros.

    def side_after(self, side: int) -> int:
        if self.transposed:
            return (side - 1) * self.stride - 2 * self.padding + self.kernel + self.output_padding
        return (side + 2 * self.padding - self.kernel) // self.stride + 1


class BatchNorm(_Layer):
    kind: Literal["batch_norm"] = "batch_norm"
    channels: PositiveInt
    eps: PositiveFloat = 1e-5


class Activation(_Layer):
    """A sigmoid is stretched to [-1, 1]."""

    kind: Literal["activation"] = "activation"
    function: Literal["ReLU", "LeakyReLU", "ELU", "GELU", "SiLU", "Tanh", "Sigmoid"]
    slope: float = 0

    def __str__(self) -> str:
        return f"{self.function}({self.slope})" if self.slope else self.function


class Upsample(_Layer):
    """Doubles the size."""

    kind: Literal["upsample"] = "upsample"
    mode: Literal["nearest", "bilinear"]


class Reshape(_Layer):
    """Makes a linear layer's output into square maps."""

    kind: Literal["reshape"] = "reshape"
    side: PositiveInt


Layer = Annotated[
    Convolution | BatchNorm | Activation | Upsample | Reshape, Field(discriminator="kind")
]
